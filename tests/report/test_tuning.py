import pytest

from condt.report import layout
from condt.report.analysis.grid import Grid
from condt.report.page.scores import score_tables
from condt.runs.plan import make_plan
from support.synthetic import configure, diverge, edit, write

SUITE = """
extends: paper
tasks: [pen-mixture]
methods: [dt, condt]
seeds: 2
tune:
  grid: {training.rate: [1.0e-4, 1.0e-3, 1.0e-2], contrast.beta: [0, 0.1]}
  seeds: [100, 101]
"""
BY_RATE = {"dt": {1e-4: 10, 1e-3: 30, 1e-2: 20}, "condt": {1e-4: 40, 1e-3: 50, 1e-2: 60}}


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configure(tmp_path, "suites/mine.yaml", SUITE)


def score(run):
    """Seeds lie 1 to each side of a mean that names the point."""
    mean = BY_RATE[run.base_method][run.settings.training.rate] - 50 * run.settings.beta
    return mean + (-1) ** run.seed


def test_the_grid_the_choices_and_the_edge_are_shown(tmp_path, read):
    files = read(plan := write(tmp_path, score, suite="mine"))
    keys = ("method", "training.rate", "contrast.beta", "score", "at_edge")
    rows = files["tuning.csv"]
    assert len(rows) == 3 + 6
    assert [[row[key] for key in keys] for row in rows if row["status"] == "chosen"] == [
        ["dt", "0.001", "", "30", ""],
        ["condt", "0.01", "0", "60", "training.rate"],
    ]
    for line in (
        "| pen-mixture | 0.001, 0.1 | **30.0** | 45.0 |",
        "| pen-mixture | ConDT | 0.01 | 0 | at the edge in lr |",
        "For ConDT, a tuned value lies on the edge of the grid.",
    ):
        assert line in files["scores.md"]
    finals = [(row["seed"], row["learning_rate"]) for row in files["runs.csv"]]
    assert finals == [("0", "0.001"), ("1", "0.001"), ("0", "0.01"), ("1", "0.01")]
    assert not files["problems.csv"]
    [(table, _)] = score_tables(Grid.load(plan))
    details = table.rows[0][2].settings
    assert (details["lr"], details["contrast.beta"]) == ("0.01", "0")


def test_an_unfinished_tuning_chooses_nothing(tmp_path, read):
    def partly(run):
        return None if run.method == "dt@training.rate=0.01" else score(run)

    files = read(write(tmp_path, partly, suite="mine"))
    assert [row["status"] for row in files["tuning.csv"][:3]] == ["tried", "tried", "unfinished"]
    assert "| pen-mixture | DT | – | – | unfinished |" in files["scores.md"]
    assert {(row["method"], row["detail"]) for row in files["problems.csv"]} == {
        ("dt", "its settings await the tuning")
    }


def test_a_diverged_point_is_named_and_outdates_the_report(tmp_path, read):
    before = write(tmp_path, score, suite="mine")
    stamp = layout.stamp(before)
    edit(before, "pen-mixture", "dt@training.rate=0.0001", 100, diverge)
    after = make_plan(before.request.model_dump())
    row = read(after)["tuning.csv"][0]
    assert (row["status"], row["score"]) == ("diverged", "")
    assert layout.stamp(after) != stamp
