"""Every method gets the same grid, and its final runs take the point that scored best."""

import re
from pathlib import Path

import pytest

from condt.errors import InputError
from condt.runs.plan import make_plan, plan_run
from condt.runs.result import Result
from support import synthetic
from tests.workflow.driving import REPOSITORY, write

GRID = "{lr: [3.0e-4, 1.0e-3, 3.0e-3], model.dropout: [0, 0.1]}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "config/methods/own.yaml", "{label: Own, settings: {training.rate: 0.5}}")


def planned(tune=f"grid: {GRID}, seeds: [100, 101]", rest="", **config):
    suite = "extends: smoke\ntasks: [hopper-tiny, hopper-collected, pong-tiny]\nmethods: [dt]\n"
    write(Path("config/suites/mine.yaml"), f"{suite}tune: {{{tune}}}\n{rest}")
    return make_plan({"suite": "mine"} | config)


def finish(plan, score):
    """`score` gives None for a run that diverges."""
    for run in plan.tuning.runs:
        made = synthetic.result(run, score(run) or 0)
        made |= {"evaluation": None} if score(run) is None else {}
        Result.model_validate(made).save(plan.request.result(run.result_key))


def point(run):
    return run.settings.training.rate, run.settings.model.dropout


def test_every_method_gets_every_point_on_the_tunings_seeds_alone():
    plan = planned(tasks="hopper-tiny")
    assert sorted((run.base_method, *point(run), run.seed) for run in plan.tuning.runs) == [
        (method, rate, dropout, seed)
        for method in ("dt", "own")
        for rate in (3e-4, 1e-3, 3e-3)
        for dropout in (0, 0.1)
        for seed in (100, 101)
    ]
    assert all(run.provisional for run in plan.runs)
    for run in plan.tuning.runs[::5]:
        assert plan_run({"suite": "mine"}, run.task, run.method, run.seed)[1] == run
    with pytest.raises(InputError, match="await its tuning"):
        plan_run({"suite": "mine"}, "hopper-tiny", "dt", 0)


def test_the_best_mean_wins_over_the_methods_own_file_and_an_edge_is_named():
    def score(run):
        if point(run) == (3e-4, 0.1):  # the best single run, but the other diverges
            return 99 if run.seed == 100 else None
        return 50 if point(run) == {"dt": (1e-3, 0), "own": (3e-3, 0)}[run.base_method] else 10

    finish(before := planned(tasks="hopper-tiny"), score)
    plan = planned(tasks="hopper-tiny")
    assert {run.method: point(run) for run in plan.runs} == {"dt": (1e-3, 0), "own": (3e-3, 0)}
    assert {run.result_key for run in plan.runs} < {run.result_key for run in before.possible_runs}
    [warning] = plan.warnings
    assert "own on hopper-tiny, lr=0.003 won at the grid's edge" in warning


def test_nothing_is_chosen_until_the_whole_grid_is_done():
    finish(plan := planned(tasks="hopper-tiny"), lambda run: 1)
    plan.request.result(plan.tuning.runs[-1].result_key).unlink()
    assert [run.provisional for run in planned(tasks="hopper-tiny").runs] == [False, True]


@pytest.mark.parametrize(("package", "refused"), [("mujoco", True), ("torch", False)])
def test_no_point_is_chosen_across_versions_of_a_simulator(package, refused):
    def older(result):
        result["evaluation"]["machine"]["versions"][package] = "0.1"

    finish(plan := planned(tasks="hopper-tiny", methods="dt"), lambda run: 1)
    paths = [synthetic.edit(plan, r.task, r.method, r.seed, older) for r in plan.tuning.runs[1:]]
    if refused:
        with pytest.raises(InputError, match="cannot compare") as error:
            planned(tasks="hopper-tiny", methods="dt")
        assert re.findall(r"  (.+json): mujoco is 0.1", str(error.value)) == [*map(str, paths)]
    else:
        assert not planned(tasks="hopper-tiny", methods="dt").awaits_tuning


def test_listed_tasks_choose_for_their_domain_whatever_part_is_asked_for():
    tune = "grid: {lr: [0.1, 0.2]}, seeds: [9], tasks: [hopper-tiny, pong]"
    finish(planned(tune), lambda run: 9 if (run.env == "pong") == (point(run)[0] == 0.1) else 1)
    rates = {run.task: point(run)[0] for run in planned(tune, methods="dt").runs}
    assert rates == {"hopper-tiny": 0.2, "hopper-collected": 0.2, "pong-tiny": 0.1}
    part = planned(tune, tasks="hopper-collected", methods="dt")
    assert [point(run)[0] for run in part.runs] == [0.2]
    assert part.all_tasks.keys() == {"hopper-collected", "hopper-tiny"}


def test_a_setting_that_a_method_lacks_costs_it_no_runs_and_is_said():
    plan = planned("grid: {contrast.temperature: [0.1, 1]}, seeds: [9]", methods="dt,condt")
    assert {run.base_method for run in plan.tuning.runs} == {"condt"}
    assert "changes nothing for dt on hopper-tiny" in plan.warnings[0]


@pytest.mark.parametrize(
    ("tune", "words"),
    [
        (f"grid: {GRID}, seeds: 2", "tunes on seed 0"),
        ("grid: {lr: [1, 2], model.dropout: [0.3]}, seeds: [9]", "dropout has one value"),
        ("grid: {training.step: [1, 2]}, seeds: [9]", "Did you mean 'steps'"),
        ("grid: {lr: [1, 2], training.rate: [3]}, seeds: [9]", "same setting"),
        ("grid: {contrast.beta: [1, 2]}, seeds: [9]", "changes none of its runs"),
        (
            "grid: {lr: [1, 2]}, seeds: [9], tasks: gym",
            "no task under 'tune' to choose for dt on po",
        ),
    ],
)
def test_a_tuning_that_would_mislead_is_refused(tune, words):
    with pytest.raises(InputError, match=words):
        planned(tune)


def test_it_chooses_the_rates_that_the_study_carries_from_the_same_results():
    trials = make_plan({"suite": "d4rl-sample-rates", "results_dir": REPOSITORY / "results"})
    tune = "grid: {lr: [7.0e-4, 2.0e-3, 6.0e-3]}, seeds: [100], "
    tune += f"tasks: {[*trials.tasks]}, settings: {{training.snapshots: 1, evaluation.sweep: []}}"
    write(Path("config/suites/mine.yaml"), f"extends: d4rl-sample\ntune: {{{tune}}}")
    config = {"methods": "dt,dt-rot,condt-no-prod,condt,dt-mlp"}
    done = {(run.task, run.training_id): run for run in trials.runs if run.base_method != "own"}
    for run in (plan := make_plan({"suite": "mine"} | config)).tuning.runs:
        result = Result.load(trials.request.result(done[run.task, run.training_id].result_key))
        result.model_copy(update={"run": run}).save(plan.request.result(run.result_key))
    assert (
        make_plan({"suite": "mine"} | config).runs
        == make_plan({"suite": "d4rl-sample"} | config).runs
    )


def test_a_setting_that_the_choosing_tasks_cannot_judge_is_named():
    tune = "grid: {lr: [1, 2], contrast.beta: [1, 2]}, seeds: [9], tasks: hopper-tiny"
    joint = "overrides: {hopper-collected: {contrast.schedule: joint}}"
    [warning] = planned(tune, joint, methods="condt", tasks="gym").warnings
    assert warning.startswith("contrast.beta stays untuned for condt")
