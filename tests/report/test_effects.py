"""A claim has one effect, from the same runs everywhere."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from condt.report.analysis.grid import Grid
from condt.report.build import tabulate
from condt.report.page.html import page
from support.synthetic import ADROIT_REPLICAS, GYM_REPLICAS, noisy, write
from tests.report.reading import drawn, notes

FULL = (5, 5, 5)


def part_done(folder, seeds):
    """Three Adroit tasks, with this many seeds of each method on each."""

    def score(run):
        done = seeds[run.method][["pen", "hammer", "relocate"].index(run.env)]
        return noisy(condt=4)(run) if run.seed < done else None

    return write(folder, score, suite="replica", tasks=ADROIT_REPLICAS, methods=[*seeds])


@pytest.mark.parametrize(
    ("seeds", "tasks", "enough"),
    [
        ({"dt": FULL, "dt-prod": (1, 0, 0), "condt": FULL}, 3, True),
        ({"dt": FULL, "dt-prod": (1, 1, 1), "condt": FULL}, 3, True),
        ({"dt": FULL, "dt-prod": (1, 1, 1), "condt": (5, 5, 0)}, 2, True),
        ({"dt": (5, 4, 1), "condt": (4, 5, 2)}, 2, True),
        ({"dt": (2, 1, 1), "condt": (2, 1, 2)}, 3, False),
        ({"dt": (3, 0, 0), "condt": (3, 0, 0)}, 1, False),
        ({"dt": FULL, "dt-prod": (4, 3, 1), "condt": FULL}, 3, True),
    ],
)
def test_the_verdict_the_tables_and_the_figure_agree(tmp_path, read, seeds, tasks, enough):
    files = read(plan := part_done(tmp_path, seeds))
    claim = files["claims.csv"][2]
    effect, low, high = (float(claim[key] or "nan") for key in ("effect", "low", "high"))
    assert claim["tasks"] == str(tasks)

    [text] = re.findall(r"^ConDT − DT in normalized points is (.*?\])", claim["evidence"])
    assert ("too few seeds" not in text) == enough
    row = f"Average of {tasks} tasks" if tasks > 1 else "pen-mixture-replica"
    assert re.search(rf"\| {row} .* {re.escape(text)} \|\n", files["scores.md"])

    averages = [row for row in files["scores.csv"] if row["task"] == "Average"]
    means = {row["method"]: float(row["normalized_mean"]) for row in averages}
    assert means["condt"] - means["dt"] == approx(effect)
    assert {row["method"]: float(row["mean"]) for row in files["aggregates.csv"]} == approx(means)

    [axes] = drawn(plan, "gains").axes
    *_, line, point = (np.ravel(artist.get_xdata()) for artist in axes.lines)
    assert point == approx([effect])
    assert line == approx([low, high], nan_ok=True) and np.isnan(low) != enough
    assert (axes.lines[-1].get_mfc() == "white") != enough


def test_a_gain_has_the_interval_of_a_paired_t_test_at_the_verdicts_level(tmp_path, read):
    scores = {"dt": [40, 52, 61, 45, 58], "condt": [50, 60, 72, 54, 70]}
    plan = write(tmp_path, lambda r: scores[r.method][r.seed], tasks="pen", methods=[*scores])
    low, high = stats.ttest_rel(scores["condt"], scores["dt"]).confidence_interval(0.992)
    assert f"| pen-mixture | +10.0 [{low:+.1f}, {high:+.1f}] |" in read(plan)["scores.md"]


@pytest.mark.parametrize(
    ("gains", "verdict", "has_interval"),
    [
        ([[-3, 12], [-1, 0], [1, 2]], "inconclusive", False),  # the interval would be ±190
        ([[-3, 3], [-1, 5], [1, 7]], "inconclusive", True),
        ([[90, 92], [90, 90.1], [90, 90.1]], "supported", True),
    ],
    ids=["one noisy task", "even noise", "a gain beyond any noise"],
)
def test_two_seeds_give_no_absurd_interval(tmp_path, read, gains, verdict, has_interval):
    def score(run):
        gain = gains[["hopper", "halfcheetah", "walker2d"].index(run.env)][run.seed]
        return 50 + gain * (run.method == "condt")

    files = read(
        write(tmp_path, score, suite="replica", tasks=GYM_REPLICAS, methods="dt,condt", seeds=2)
    )
    claim = files["claims.csv"][0]
    *_, row = re.findall(r"\| Average of 3 tasks .*", files["scores.md"])
    assert claim["verdict"] == verdict
    assert bool(claim["low"]) == bool(claim["ratio_low"]) == has_interval
    assert ("too few seeds" in row) == ("too few seeds" in claim["evidence"]) != has_interval


def test_the_page_names_each_comparisons_tasks_and_says_why_an_average_is_absent(tmp_path):
    seeds = {"dt": FULL, "dt-prod": (4, 3, 1), "condt-no-prod": (2, 2, 2), "condt": FULL}
    grid = Grid.load(plan := part_done(tmp_path, seeds))
    text = page(grid, *tabulate(grid), {})
    assert "ConDT − DT+Prod is measured on pen-mixture-replica, hammer-mixture-replica." in text
    assert re.search("w/o Prod is measured on [^.]*relocate", text)
    assert "too few runs on one of its tasks has none" in text
    assert "too few runs" in notes(plan, "gains")


def test_an_unfinished_method_narrows_no_other_table(tmp_path, read):
    alone = read(part_done(tmp_path, {"dt": FULL, "condt": FULL}))
    beside = read(part_done(tmp_path, {"dt": FULL, "dt-prod": (1, 0, 0), "condt": FULL}))
    for name in ("aggregates.csv", "embeddings.csv", "costs.csv"):
        assert beside[name] == alone[name], name


def test_two_methods_on_an_extra_task_cost_the_others_no_average(tmp_path, read):
    seeds = {"dt": FULL, "dt-rot": (5, 5, 0), "dt-prod": (5, 5, 0), "condt": (5, 5, 2)}
    plan = part_done(tmp_path, seeds)
    files = read(plan)
    averages = {row["method"]: row for row in files["scores.csv"] if row["task"] == "Average"}
    assert {method: row["tasks"] for method, row in averages.items()} == dict.fromkeys(seeds, "2")
    runs = Grid.load(plan).runs.query("env != 'relocate'")
    means = runs.groupby("method")["normalized_score"].mean()
    assert float(averages["condt"]["paired_gain"]) == approx(means["condt"] - means["dt"])
    assert files["claims.csv"][2]["tasks"] == "3"  # a verdict uses every pair

    named = "An average in Adroit covers only pen-mixture-replica and hammer-mixture-replica."
    for table in ("normalized-adroit", "gain-adroit", "aggregates", "embeddings", "costs"):
        assert named in files[f"tables/{table}.tex"], table
    assert all(named in notes(plan, figure) for figure in ("gains", "aggregates", "profiles"))


def test_a_verdict_on_part_of_a_domain_names_its_tasks(tmp_path, read):
    named = "It covers only pen-mixture-replica and hammer-mixture-replica."
    plan = part_done(tmp_path, {"dt": FULL, "condt": (5, 5, 0)})
    grid = Grid.load(plan)
    header, _, _ = page(grid, *tabulate(grid), {}).partition("</header>")
    assert named in header and named in read(plan)["tables/claims.tex"]
    whole = read(part_done(tmp_path, {"dt": FULL, "condt": FULL}))
    assert "covers only" not in whole["tables/claims.tex"] + whole["scores.md"]


def test_the_first_screen_names_every_claim_that_it_counts(tmp_path):
    grid = Grid.load(write(tmp_path, noisy(dt_rot=-20, condt_rcrl=20), tasks="pen"))
    header, _, _ = page(grid, *tabulate(grid), {}).partition("</header>")
    named = re.findall(r'class="word \w+">(\w+)</span></a> <span>(\d)\.', header)
    assert [number for _, number in named] == [*"35678"]
    assert f"{[word for word, _ in named].count('contradicted')} contradicted" in header
