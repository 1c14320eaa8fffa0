import re

import pytest
from pytest import approx

from condt.config.tasks import Task
from condt.errors import InputError
from support.synthetic import diverge, edit, write

WORKED = {
    ("hopper-medium", "dt"): [40, 50, 60],
    ("hopper-medium", "condt"): [61, 70, 79],
    ("walker2d-medium", "dt"): [20, 30, 40],
    ("walker2d-medium", "condt"): [36, 28, 20],
}
GRID = {"tasks": "hopper-medium,walker2d-medium", "methods": "dt,condt", "seeds": 3}


def worked(run):
    return WORKED[run.task, run.method][run.seed]


def by_cell(files):
    return {(row["task"], row["method"]): row for row in files["scores.csv"]}


def test_tables_match_worked_values(tmp_path, read):
    """https://github.com/kzl/decision-transformer/issues/21
    https://github.com/beanie00/Decision-ConvFormer/issues/5
    """
    files = read(write(tmp_path, worked, **GRID))
    first = files["runs.csv"][0]
    assert list(first)[:5] == ["task", "method", "seed", "raw_return", "normalized_score"]
    assert float(first["raw_return"]) == approx(-20.272305 + 0.4 * 3254.572305)
    assert (first["normalized_score"], first["data_kind"]) == ("40", "official")
    for line in [
        "| hopper-medium | 3 | 40.0 | 50.0 ± 10.0 | **70.0 ± 9.0** |",
        "| walker2d-medium | 3 | 40.0 | 30.0 ± 10.0 | 28.0 ± 8.0 |",
        "| Average of 2 tasks |  | 40.0 | 40.0 ± 7.1 | 49.0 ± 6.0 |",
        # Gains of 21, 20, 19 and of 16, -2, -20: t(0.996, 2.01) × √(1 / 3 + 324 / 3) / 2 = 57.2.
        "| Average of 2 tasks | +9.0 [−48.2, +66.2] |",
        "| hopper-medium | 3 | 1282 | 1607 ± 325 | **2258 ± 293** |",
        "| hopper-medium | +20.0 [too few seeds] |",
        "hopper −20.27 and 3234.30",
    ]:
        assert line in files["scores.md"]
    condt = files["aggregates.csv"][1]
    assert float(condt["iqm"]) == approx((28 + 36 + 61 + 70) / 4)
    assert float(condt["improvement"]) == approx((9 / 9 + 3.5 / 9) / 2)


def test_averages_cover_the_runs_that_have_a_partner(tmp_path, read):
    def partial(run):
        lacking = run.method == "condt" and (run.task == "walker2d-medium" or run.seed == 2)
        return None if lacking else worked(run)

    files = read(write(tmp_path, partial, **GRID))
    assert by_cell(files)["Average", "dt"]["normalized_mean"] == "45"
    assert "65.5 ± 6.4 (n=2)" in files["scores.md"]
    assert [(r["mean"], r["tasks"]) for r in files["aggregates.csv"]] == [
        ("45", "hopper-medium"),
        ("65.5", "hopper-medium"),
    ]
    assert len(files["problems.csv"]) == 4
    assert "| walker2d-medium | ConDT | seeds 0, 1, 2 | missing |" in files["scores.md"]
    assert "4 missing" in files["scores.tex"]


@pytest.mark.parametrize(
    ("rotated", "scopes"),
    [
        ("hopper pen pong", ["All tasks", "Adroit", "Atari", "Gym"]),
        ("pen pong", ["Adroit", "Atari", "Gym"]),
        ("pen", ["Adroit", "Atari", "Gym"]),
    ],
)
def test_no_aggregate_of_all_tasks_leaves_out_a_domain_that_has_its_own(
    tmp_path, read, rotated, scopes
):
    def score(run):
        return 50 if run.method == "dt" or run.env in rotated.split() else None

    tasks = "hopper-medium,pen-mixture,pong-dqn"
    files = read(write(tmp_path, score, tasks=tasks, methods="dt,dt-rot", seeds=2))
    assert {row["scope"] for row in files["aggregates.csv"]} == {*scopes}


@pytest.mark.parametrize(
    ("dt", "rot", "condt", "cells"),
    [
        ([10, 12], [50, 51], [90, 92], "| 11.0 ± 1.4 | 50.5 ± 0.7 | **91.0 ± 1.4** |"),
        ([10, 12], [93, 88], [90, 92], "| 11.0 ± 1.4 | **90.5 ± 3.5** | **91.0 ± 1.4** |"),
        ([10, 12], [50, None], [90, 92], "| 11.0 ± 1.4 | 50.0† (n=1) | **91.0 ± 1.4** |"),
        ([88, 93], [93, 88], [90, 92], "| 90.5 ± 3.5 | 90.5 ± 3.5 | 91.0 ± 1.4 |"),
        ([10, None], [50, None], [90, None], "| 10.0 | 50.0 | 90.0 |"),
    ],
    ids=["one wins", "two win", "one pair", "all tie", "one seed"],
)
def test_bold_needs_a_method_that_the_test_puts_behind(tmp_path, read, dt, rot, condt, cells):
    scores = {"dt": dt, "dt-rot": rot, "condt": condt}
    part = {"tasks": "hopper-medium", "methods": [*scores], "seeds": 2}
    files = read(write(tmp_path, lambda run: scores[run.method][run.seed], **part))
    assert cells in files["scores.md"]
    assert ("† Too few pairs" in files["scores.md"]) == ("†" in cells)
    assert ("textbf" in files["scores.tex"]) == ("**" in cells)
    assert by_cell(files)["hopper-medium", "dt-rot"]["untested"] == str(None in rot)


def test_an_exported_table_has_no_empty_row_or_column(tmp_path, read):
    def score(run):
        done = run.task == "hopper-medium" and run.method == "dt" and run.seed < 2
        return worked(run) if done else None

    text = read(write(tmp_path, score, **GRID))["scores.md"]
    counts = re.findall(r"^\| (\w+)-medium \| ([\d–]+) \|", text, re.M)
    assert counts == [("hopper", "2")] * 2  # normalized, then raw
    assert text.count("| Task | Seeds | Data | DT |\n") == 2


def test_one_lone_pair_does_not_bold_every_average(tmp_path, read):
    def score(run):
        return None if run.task == "walker2d-medium" and run.seed else worked(run)

    text = read(write(tmp_path, score, **GRID))["scores.md"]
    assert "| Average of 2 tasks |  | 40.0 | 35.0 | 53.0 |" in text
    assert "| 50.0 ± 10.0 | **70.0 ± 9.0** |" in text


def test_a_method_for_some_tasks_does_not_shrink_the_average(tmp_path, read):
    cells = by_cell(read(write(tmp_path, tasks="pong,qbert", methods="dt,dt-scaled", seeds=2)))
    assert cells["Average", "dt"]["tasks"] == "2"
    assert ("qbert-dqn", "dt-scaled") in cells and ("Average", "dt-scaled") not in cells


def library(stage, name):
    return lambda data: data[stage]["machine"]["versions"].update({name: "0.1"})


@pytest.mark.parametrize(
    ("change", "problem", "counts"),
    [
        (diverge, "diverged", False),
        (lambda data: data["revisions"].update(training=0), "stale", False),
        (lambda data: data["run"]["settings"]["training"].update(steps=70_000), "stale", False),
        (lambda data: data["data"].update(digest="f" * 64), "mixed version", False),
        (library("evaluation", "mujoco"), "mixed version", False),
        (library("training", "torch"), "mixed version", True),
    ],
)
def test_an_odd_run_is_named(tmp_path, read, change, problem, counts):
    plan = write(tmp_path, worked, **GRID)
    edit(plan, "hopper-medium", "dt", 0, change)
    files = read(plan)
    [named] = files["problems.csv"]
    assert list(named.values())[:4] == ["hopper-medium", "dt", "0", problem]
    assert by_cell(files)["hopper-medium", "dt"]["normalized_mean"] == ("50" if counts else "55")
    assert problem in files["scores.tex"]


@pytest.mark.parametrize(
    ("task", "package", "outcomes"),
    [
        ("hopper-medium", "ale-py", []),
        ("pen-mixture", "mujoco", ["left out"]),
        ("pong-dqn", "mujoco", []),
        ("pong-dqn", "ale-py", ["left out"]),
    ],
)
def test_a_task_is_judged_by_its_own_simulator(tmp_path, read, task, package, outcomes):
    plan = write(tmp_path, tasks=task, methods="dt", seeds=3)
    edit(plan, task, "dt", 0, library("evaluation", package))
    assert [row["outcome"] for row in read(plan)["problems.csv"]] == outcomes


def test_a_run_whose_actions_diverged_says_so(tmp_path, read):
    plan = write(tmp_path, worked, **GRID)
    edit(plan, "hopper-medium", "dt", 0, lambda data: data.update(evaluation=None))
    edit(plan, "hopper-medium", "dt", 1, diverge)
    assert [(row["problem"], row["detail"]) for row in read(plan)["problems.csv"]] == [
        ("diverged", "an action stopped being finite"),
        ("diverged", "a loss or a weight stopped being finite"),
    ]


def test_changed_data_is_labelled_and_is_not_the_papers(tmp_path, read, monkeypatch):
    monkeypatch.setattr(Task, "changes", lambda task: ["delayed rewards"])
    files = read(write(tmp_path, worked, **GRID))
    assert "| hopper-medium (delayed rewards) | 3 |" in files["scores.md"]
    for name in ("runs.csv", "scores.csv"):
        assert {row["data_changes"] for row in files[name]} == {"delayed rewards"}
    assert files["claims.csv"][0]["scope"].startswith("changed data (delayed rewards), not the")
    assert not files["published.csv"]


def coded(training, evaluation):
    def change(data):
        data["training"]["machine"]["code"] = training
        data["evaluation"]["machine"]["code"] = evaluation

    return change


@pytest.mark.parametrize(
    ("training", "evaluation", "own"),
    [
        ("new", "new", "new"),
        (None, None, "not recorded"),
        ("old + new", "new", "old + new"),
        ("old", "new", "old + new"),
    ],
)
def test_the_code_is_listed_and_is_no_problem(tmp_path, read, training, evaluation, own):
    plan = write(tmp_path, worked, **GRID)
    for run in plan.runs:
        edit(plan, run.task, run.method, run.seed, coded("old", "old"))
    edit(plan, "hopper-medium", "dt", 0, coded(training, evaluation))
    files = read(plan)
    assert [row["code"] for row in files["runs.csv"][:2]] == [own, "old"]
    assert not files["problems.csv"]


def test_a_result_under_another_identity_is_no_problem_of_this_report(tmp_path, read):
    write(tmp_path, worked, **GRID, lr=1e-3)
    plan = write(tmp_path, worked, **GRID)
    assert not read(plan)["problems.csv"]
    plan.request.result(plan.runs[0].result_key).unlink()
    assert [row["problem"] for row in read(plan)["problems.csv"]] == ["missing"]


def test_a_broken_file_is_refused_by_name(tmp_path, read):
    plan = write(tmp_path, worked, **GRID)
    path = edit(plan, "hopper-medium", "dt", 1, dict.clear)
    with pytest.raises(InputError, match=path.name):
        read(plan)


def test_published_scores_stand_only_beside_the_same_data(tmp_path, read):
    plan = write(
        tmp_path, lambda run: 50, tasks="hopper-medium,pen,qbert", methods="dt,condt", seeds=1
    )
    files = read(plan)
    found = {(r["task"], r["method"], r["published_mean"]): r for r in files["published.csv"]}
    assert set(found) == {
        *(("hopper-medium", "dt", "67.6"), ("hopper-medium", "dt", "65.1")),
        *(
            ("qbert-dqn", "dt", "3770"),
            ("qbert-dqn", "dt", "15.4"),
            ("qbert-dqn", "dt", "3763"),
            ("qbert-dqn", "condt", "6432"),
        ),
    }
    assert float(found["qbert-dqn", "dt", "3770"]["our_mean"]) == approx((163.9 + 13455) / 2)
    assert found["qbert-dqn", "dt", "15.4"]["our_mean"] == "50"
    assert "| ≈ 3770 | raw | 1 | ConDT poster (approximate) |" in files["scores.md"]
    assert "DT paper, Table 2 (second-hand)" in files["scores.md"]


def test_ataris_clipped_data_and_second_protocol_are_labelled(tmp_path, read):
    """https://github.com/takuseno/d4rl-atari/issues/13"""
    files = read(write(tmp_path, lambda run: 50, tasks="qbert", methods="dt", seeds=1))
    assert files["runs.csv"][0]["data_rewards"] == "clipped"
    assert "| Task | Seeds | DT |" in files["scores.md"]
    assert "| Task | Seeds | Data (clipped) | DT |" in files["scores.md"]
    assert "| qbert-dqn | headline | 14000 | 6809 |" in files["scores.md"]
    assert "| qbert-dqn | consistent | 538.2 | 5480 |" in files["scores.md"]


def test_capped_runs_are_labelled(tmp_path, read):
    files = read(write(tmp_path, suite="smoke", tasks="pong", methods="dt"))
    assert files["runs.csv"][0]["capped_at"] == "12"
    assert "capped (pong-tiny at 12 steps)" in files["scores.tex"]
    assert "on data collected from bundled policies" in files["scores.tex"]


def test_cost_is_counted_and_no_clock_changes_it(tmp_path, read):
    """A layer of width 128 has 12 × 128² weights, and DT has three tokens a step to ConDT's two."""
    plan = write(tmp_path, tasks="halfcheetah-medium", methods="dt,condt", seeds=1)
    dt, condt = before = read(plan)["costs.csv"]
    weights = 3 * 12 * 128**2
    assert float(dt["training_flops"]) == approx(6 * weights * 100_000 * 64 * 20 * 3, rel=0.02)
    assert float(condt["flops_relative_to_baseline"]) == approx(2 / 3, rel=0.02)
    edit(plan, "halfcheetah-medium", "condt", 0, lambda d: d["training"].update(seconds=9000))
    assert read(plan)["costs.csv"] == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("methods", ["dt,condt,dt-mlp", "condt"])
def test_runs_that_all_fail_alike_give_no_verdict_and_no_stray_nan(tmp_path, read, methods):
    plan = write(tmp_path, lambda run: 0, tasks="pong,hopper-medium", methods=methods)
    for seed in plan.seeds:
        edit(plan, "pong-dqn", "condt", seed, diverge)
    files = read(plan)
    assert {row["verdict"] for row in files["claims.csv"][:7]} <= {"inconclusive", "not tested"}
    assert not re.search(r"\b(nan|inf)\b", str(files))
