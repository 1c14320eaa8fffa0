"""The table of scores that ends a workflow."""

import pytest

from condt.jobs.summary import score_table
from condt.report.analysis.grid import Grid
from condt.report.build import tabulate
from support.synthetic import configure, write

SOURCE = f"{{kind: file, path: a.hdf5, sha256: {'a' * 64}}}"


@pytest.mark.parametrize(("mean", "cell"), [(0.03, "0.0300 ± 0.0042"), (-300, "-300.0 ± 42.4")])
def test_a_raw_return_has_three_figures(tmp_path, monkeypatch, mean, cell):
    """https://github.com/openai/baselines/pull/1062"""
    monkeypatch.chdir(tmp_path)
    configure(
        tmp_path, "tasks/a.yaml", f"a: {{env: {{id: A-v0, step_limit: 5}}, source: {SOURCE}}}"
    )
    plan = write(
        tmp_path, lambda run: mean * (0.9, 1.1)[run.seed], tasks="a", methods="dt", seeds=2
    )
    plan.report_dir.mkdir(parents=True)
    texts = tabulate(Grid.load(plan))[1]
    for name in ("scores.csv", "claims.csv"):
        (plan.report_dir / name).write_text(texts[name], encoding="utf-8")
    assert cell in score_table(plan)
