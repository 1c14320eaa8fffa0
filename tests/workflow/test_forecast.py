"""What `condt plan` and `condt status` say of a grid's cost. No test here reads a clock."""

import logging
import re
import shutil
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.running import forecast, summary
from condt.running.costs import Cost, in_words, together
from condt.running.hardware import Gpu
from condt.running.jobs import job
from condt.running.status import status_of
from condt.running.storage import estimate
from condt.running.time_left import time_left
from condt.running.timing import ModelPace, SimulatorPace, cost_of, time_model
from condt.spec.plan import make_plan
from condt.spec.result import Result
from support import synthetic
from tests.workflow.driving import CONDT, REPOSITORY, call, write

logger = logging.getLogger("condt.training.log")


@pytest.fixture(autouse=True)
def folder(tmp_path, caplog):
    caplog.set_level(logging.INFO, "condt")
    with chdir(tmp_path):
        yield tmp_path


def fixed_model(run):
    return ModelPace(pretrain=0.01 * run.settings.pretrains, train=0.1, act=0.001, act_each=0.0005)


def fixed_simulator(env):
    return SimulatorPace(make=0.02, reset=0.01, step=0.0005)


def test_a_runs_cost_worked_by_hand():
    (run,) = make_plan({"suite": "paper", "tasks": "hopper-medium", "methods": "condt"}).runs[:1]
    # 100 + 6 × 10 episodes at once, and 10 at each of 4 earlier snapshots: 200, in 5 batches.
    evaluate = 160 * 0.02 + 200 * 0.01 + 500 * (5 * 0.001 + 200 * 0.001)
    cost = cost_of(run, fixed_model(run), fixed_simulator(None), 500)
    assert cost == pytest.approx(Cost(1000, 10_000, evaluate))
    assert cost.after(run, "pretrain", 25_000) == pytest.approx(Cost(750, 10_000, evaluate))
    assert cost.after(run, "train", 25_000) == pytest.approx(Cost(0, 7500, evaluate))


def test_more_cores_do_not_shorten_one_run():
    assert (together([10, 10, 10, 10], 2), together([30, 2, 2], 8)) == (20, 30)
    assert [*map(in_words, (45, 600, 9000, 4e6))] == [
        "45 s",
        "10 minutes",
        "2.5 hours",
        "1,111 hours",
    ]


def test_the_hours_add_up_data_training_and_evaluation(monkeypatch):
    monkeypatch.setattr(forecast, "time_model", fixed_model)
    monkeypatch.setattr(forecast, "time_simulator", fixed_simulator)
    monkeypatch.setattr(forecast, "usable_cpus", lambda: 2)
    plan = make_plan({"suite": "replica", "tasks": "relocate", "methods": "dt,iql", "seeds": 4})
    # A million steps of data; 4 × 5,000 s of training; 4 × 46 s of evaluation.
    assert forecast.hours(plan, cores=8).split("\n") == [
        "about 2.9 hours, 2 at a time, besides downloads and the report. "
        "Baseline rules are not timed.",
        "    One at a time: 8 minutes to draw data, 5.6 hours to train and 3 minutes to evaluate",
    ]


def test_the_command_times_real_models_names_a_missing_file_and_writes_nothing(folder):
    task = f"lost: {{env: hopper, source: {{kind: file, path: lost.hdf5, sha256: {'a' * 64}}}}}"
    write(folder / "config/tasks/lost.yaml", task)
    options = ["--suite=smoke", "--tasks=lost,pong", "--methods=condt", "--seeds=900"]
    output = call(folder, *CONDT, "plan", *options)
    assert "1800 are still to do" in output and "WARNING: data/lost.hdf5 does not exist" in output
    assert re.search(r"Time +about [1-9].*\n.* [1-9]\d* \w+ to train and [1-9]", output)
    assert len(output.splitlines()) < 24
    assert [path.name for path in folder.iterdir()] == ["config"]


def test_a_small_disk_and_an_unusable_gpu_are_named(folder, monkeypatch):
    task = "huge: {env: pong, source: {kind: collected, episodes: 1e9}}"
    write(folder / "config/tasks/huge.yaml", task)
    gpu = Gpu(handle="0", uuid="GPU-0", name="Tesla V100", total=1, free=1, shared=True)
    monkeypatch.setattr(summary, "visible_gpus", lambda: [gpu])
    monkeypatch.setattr(summary, "torch_has_cuda", lambda: False)
    output = CliRunner().invoke(app, ["plan", "--tasks=huge"]).output
    assert "torch cannot use 1 × Tesla V100" in output and "Make room" in output
    assert "Time" not in output


def left(plan):
    return time_left([status_of(run, plan.request) for run in plan.runs], plan.request)


def test_the_time_left_follows_a_running_jobs_pace():
    plan = make_plan({"suite": "paper", "tasks": "pen", "methods": "dt,dt-prod", "seeds": 2})
    assert "unknown" in left(plan)
    plan.request.store(plan.runs[0].store_key).mkdir(parents=True)
    with job(plan.request.log(plan.runs[0].training_key, "train")):
        logger.info("train step 20000/50000: action loss 0.2000, 10.0 steps/s, 3000 s left")
        # 3,000 s and 5,000 s, and twice two thirds of 5,000 s, with two tokens in place of three.
        assert left(plan).startswith("Time left: about 4.1 hours, 1 at a time")
        assert left(plan).endswith("besides evaluation.")


def test_the_time_left_follows_finished_runs(monkeypatch):
    monkeypatch.setattr("condt.running.time_left.usable_cpus", lambda: 1)
    part = {"suite": "study", "tasks": "hopper", "methods": "condt"}
    part["results_dir"] = REPOSITORY / "results"
    assert left(make_plan(part)) == ""
    spent = 0
    for path in (REPOSITORY / "results" / f"{r.result_key}.json" for r in make_plan(part).runs):
        spent += sum(map(float, re.findall(r'"seconds": ?([\d.]+)', path.read_text())))
    assert in_words(20 * spent) in left(make_plan(part | {"seeds": 105}))


TUNED = """
extends: smoke
tasks: [hopper-tiny]
methods: [dt]
tune: {grid: {training.rate: [0.001, 0.002, 0.003]}, seeds: [100, 101]}
"""


def test_the_tunings_runs_are_counted_and_wait_with_the_final_one(folder):
    write(folder / "config/suites/tuned.yaml", TUNED)
    output = CliRunner().invoke(app, ["status", "--suite=tuned"]).output
    assert re.search(r"all tasks[ .]+7\n", output)
    assert "Tuning of dt on hopper-tiny: 0 of 3 points done; its final runs await it" in output
    plan = make_plan({"suite": "tuned"})
    assert "7 (6 for tuning), of which 7" in summary.summarise(plan, estimate(plan))

    for run in plan.tuning.runs:
        made = synthetic.result(run, 60 if run.settings.training.rate == 0.002 else 50)
        Result.model_validate(made).save(plan.request.result(run.result_key))
    output = CliRunner().invoke(app, ["status", "--suite=tuned"]).output
    assert "Tuning of dt on hopper-tiny: chose training.rate=0.002\n" in output


def test_a_method_that_only_acts_anew_is_timed_and_needs_no_room_of_its_own(folder):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")
    part = {"suite": "smoke", "tasks": "hopper"}
    alone, both = (make_plan(part | {"methods": names}) for names in ("dt", "dt,held-return"))
    assert estimate(alone).store == estimate(both).store
    pace = time_model(both.runs[1])
    assert pace.act + pace.act_each > 0
