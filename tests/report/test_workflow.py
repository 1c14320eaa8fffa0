"""When Snakemake draws the report again."""

import os

import pytest

from condt.report.build import write_report
from support.synthetic import edit, write
from tests.workflow.driving import planned_jobs, snakemake

PART = {"tasks": "hopper-tiny", "methods": "dt"}
CONFIG = [f"{key}={value}" for key, value in PART.items()]


@pytest.mark.slow
@pytest.mark.ci
def test_a_result_that_is_replaced_with_an_old_date_or_deleted_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_report(plan := write(tmp_path, suite="smoke", **PART))
    assert "Nothing to be done" in snakemake(tmp_path, "all", "-n", config=CONFIG)

    path = edit(
        plan, "hopper-tiny", "dt", 0, lambda d: d["evaluation"]["final"].update(returns=[7, 7])
    )
    os.utime(path, (1e9, 1e9))
    snakemake(tmp_path, "all", config=CONFIG)
    assert "hopper-tiny,dt,0,7," in (plan.report_dir / "runs.csv").read_text()

    path.unlink()
    assert planned_jobs(tmp_path, *CONFIG) == {"dataset": 1, "train": 1, "evaluate": 1, "report": 1}
