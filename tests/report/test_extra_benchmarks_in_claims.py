"""The tasks beyond the paper's change none of its verdicts, and no user's program."""

import pytest

from condt.config import catalogue
from condt.extend.check.subject import runs_to_check
from condt.jobs.estimate import _downloads
from condt.report.analysis.grid import Grid
from condt.report.analysis.verdicts import judge
from condt.report.analysis.wording import ABSENT
from condt.report.build import report_files
from condt.report.page.scores import _data_cell
from condt.report.plotting import GUIDE
from condt.report.topics import returns, scores
from support.synthetic import configure, noisy, write

CARTPOLE = "{id: CartPole-v1, step_limit: 500, random_return: 0, expert_return: 500}"
MINE = f"{{env: {CARTPOLE}, source: {{kind: file, path: a.hdf5, sha256: {'a' * 64}}}}}"
EXTRA = "hopper-random,ant-medium,door-human,antmaze-large-play,asterix-dqn,pooyan-dqn"


def grid(folder, **config):
    return Grid.load(write(folder, noisy(condt=15), methods="dt,dt-rot,condt", seeds=2, **config))


def test_they_enter_none_of_the_papers_claims(tmp_path):
    verdicts = judge(grid(tmp_path, tasks=f"hopper-medium,{EXTRA}"))
    assert {task for one in verdicts for found in one.evidence for task in found.tasks} == {
        "hopper-medium"
    }


@pytest.mark.slow
@pytest.mark.ci
def test_they_get_a_report_even_without_reference_scores(tmp_path):
    files = report_files(
        Grid.load(write(tmp_path, lambda run: 50, tasks=EXTRA, methods="dt,condt", seeds=2))
    )
    assert "AntMaze: normalized score" in files["scores.md"]
    assert "pooyan-dqn" in files["tables/raw-atari.tex"]
    assert "another ROM" in files["index.html"]


def test_a_users_task_named_like_a_newer_environment_keeps_its_claim_and_check(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    configure(tmp_path, "tasks/mine.yaml", f"ant: {MINE}")
    claim = "{name: mine, better: condt, than: dt, tasks: ant}"
    configure(tmp_path, "suites/mine.yaml", f"{{extends: paper, tasks: [ant], claims: [{claim}]}}")
    configure(tmp_path, "methods/own.yaml", "only: [ant]")
    assert judge(grid(tmp_path, suite="mine"))[-1].evidence[0].tasks == ["ant"]
    assert str(runs_to_check("own", "mine")["vectors"].env) == "CartPole-v1"


def test_any_games_download_has_an_estimate(tmp_path):
    source = catalogue.Catalogue.load().tasks["asterix-dqn"].source
    assert len(_downloads(source, "asterix", tmp_path)) == 50


def test_antmazes_data_has_no_score(tmp_path):
    """Each step at the goal is an episode, so a file's mean return is near 1 however it fared."""
    both = grid(tmp_path, tasks="antmaze-large-play,ant-medium")
    tables = {table.name: table for table in scores.tables(both, scores.numbers(both))}
    for kind in ("normalized", "raw"):
        assert tables[f"{kind}-antmaze"].cells["Data"][0] == ABSENT
        assert tables[f"{kind}-gym"].cells["Data"][0] != ABSENT
    assert _data_cell(both, "antmaze-large-play") == ABSENT
    dotted = [
        sum(line.get_linestyle() == GUIDE["linestyle"] for line in axes.lines)
        for axes in returns.bars(both).figure.axes
    ]
    assert sorted(dotted) == [0, 1]
