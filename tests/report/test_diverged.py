"""A mean of the runs that did not diverge wins nothing."""

import pytest

from condt.report.analysis.grid import Grid
from condt.report.page.summary import summarise
from support.synthetic import configure, diverge, edit, write
from tests.report.reading import caption, drawn

HOPPER, WALKER = "hopper-medium", "walker2d-medium"
MEANS = {"dt": 30, "dt-rot": 40, "dt-mlp": 45, "condt": 60}
GRID = {"tasks": f"{HOPPER},{WALKER}", "methods": "dt,dt-rot,condt", "seeds": 5}


def grid(folder, method, seeds=range(3), **config):
    """`method` diverges in hopper. The seeds add 0 to 4 points, so 2 on average."""
    plan = write(folder, lambda run: MEANS[run.base_method] + run.seed, **GRID | config)
    for seed in seeds:
        edit(plan, HOPPER, method, seed, diverge)
    return plan


def bold(files, task):
    return [
        r["method"] for r in files["scores.csv"] if (r["task"], r["among_best"]) == (task, "True")
    ]


def gains(files, task, method):
    [row] = (r for r in files["scores.csv"] if (r["task"], r["method"]) == (task, method))
    return {key: value for key, value in row.items() if "gain" in key and value}


def test_the_best_of_the_other_methods_is_bold_and_only_they_gain(tmp_path, read):
    files = read(grid(tmp_path, "condt"))
    for task in (HOPPER, "Average"):
        assert bold(files, task) == ["dt-rot"]
        assert not gains(files, task, "condt")
        assert gains(files, task, "dt-rot")["paired_gain"] == "10"
    assert bold(files, WALKER) == ["condt"] and gains(files, WALKER, "condt")["paired_gain"] == "30"
    assert "| **42.0 ± 1.6** | 63.5 ± 0.7 (n=2, 3 diverged) |" in files["scores.md"]
    assert {r["task"] for r in files["published.csv"]} == {HOPPER, WALKER}


def test_an_average_does_not_hide_a_task_on_which_every_run_diverged(tmp_path, read):
    plan = grid(tmp_path, "condt", range(5), methods="dt,condt")
    files = read(plan)
    assert bold(files, "Average") == ["dt"]
    assert "| Average of 2 tasks |  | 40.0 | 32.0 ± 1.1 | – |" in files["scores.md"]
    assert "| 32.0 ± 1.6 | – (5 diverged) |" in files["scores.md"]
    assert not drawn(plan, "gains")
    assert not files["robustness.csv"] and "authors" not in files["claims.csv"][0]["evidence"]


def test_nothing_is_measured_against_a_baseline_that_diverged(tmp_path, read):
    files = read(grid(tmp_path, "dt"))
    assert not any(gains(files, t, m) for t in (HOPPER, "Average") for m in ("dt", "condt"))
    assert {row["improvement"] for row in files["aggregates.csv"]} == {""}
    assert {row["task"] for row in files["published.csv"]} == {WALKER}


def test_aggregates_leave_the_method_out_and_keep_every_seed_of_the_others(tmp_path, read):
    rows = read(grid(tmp_path, "condt"))["aggregates.csv"]
    assert {row["method"]: row["mean"] for row in rows} == {"dt": "32", "dt-rot": "42"}


@pytest.mark.parametrize("seeds", [3, 10], ids=["too few pairs", "enough pairs"])
def test_a_verdict_gives_no_effect_in_its_favour(tmp_path, read, seeds):
    plan = write(tmp_path, lambda run: MEANS[run.method], **GRID | {"seeds": seeds})
    edit(plan, HOPPER, "condt", 0, diverge)
    files = read(plan)
    claim = files["claims.csv"][0]
    assert (claim["verdict"], claim["effect"], claim["ratio"]) == ("inconclusive", "", "")
    assert "+30" not in claim["evidence"] + files["tables/claims.tex"]


def test_the_first_screen_says_that_a_score_omits_diverged_runs(tmp_path):
    plan = grid(tmp_path, "condt", tasks=HOPPER, methods="condt")
    assert (
        f"Some runs diverged (3 runs of ConDT on {HOPPER})." in summarise(Grid.load(plan)).caveats
    )


def test_figures_draw_no_bar_or_gain_for_it_and_name_it(tmp_path):
    plan = grid(tmp_path, "condt")
    hopper, walker = drawn(plan, "returns").axes
    assert [bar.get_height() > 0 for bar in hopper.patches] == [True, True, False]
    assert [bar.get_height() > 0 for bar in walker.patches] == [True, True, True]
    assert [label.get_text() for label in drawn(plan, "gains").axes[0].get_yticklabels()] == [
        "DT+Rot"
    ]
    assert f"3 runs of ConDT on {HOPPER}" in caption(plan, "curves")
    assert "omits diverged runs" in caption(plan, "gains")


@pytest.mark.parametrize("method", ["dt", "condt", "dt-mlp"])
def test_the_audit_needs_every_run_of_its_three_methods(tmp_path, read, method):
    assert not read(grid(tmp_path, method, [0], methods="dt,condt,dt-mlp"))["audit.csv"]


def test_a_sweep_marks_the_value_and_does_not_draw_it(tmp_path, read):
    configure(tmp_path, "suites/mine.yaml", "extends: paper\nvary: {training.rate: [0.01, 0.1]}")
    plan = grid(tmp_path, "dt@training.rate=0.1", suite="mine", tasks=HOPPER, methods="dt")
    files = read(plan)
    assert "| 32.0 ± 1.6 | 33.5 ± 0.7 (n=2, 3 diverged) |" in files["scores.md"]
    assert [row["diverged"] for row in files["sweeps.csv"]] == ["0", "3"]
    means = drawn(plan, "sweep-lr").axes[0].lines[0].get_xydata()
    assert means.tolist() == [[0, 32]]
