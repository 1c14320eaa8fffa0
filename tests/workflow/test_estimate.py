"""What `condt plan` and `condt status` say of a grid's cost. No test here reads a clock."""

import logging
import re
import shutil
from collections import defaultdict
from contextlib import chdir
from statistics import median

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from typer.testing import CliRunner

from condt import cli
from condt.cli import app
from condt.jobs import summary
from condt.jobs.attempts import job
from condt.jobs.estimate import CPU, GPU, Device, in_words, seconds, storage, time_left
from condt.jobs.hardware import Gpu
from condt.jobs.status import status_of
from condt.runs.plan import make_plan
from condt.runs.result import Result
from support import synthetic
from tests.workflow.driving import CONDT, REPOSITORY, call, write

logger = logging.getLogger("condt.training.metrics")


@pytest.fixture(autouse=True)
def folder(tmp_path, caplog):
    caplog.set_level(logging.INFO, "condt")
    with chdir(tmp_path):
        yield tmp_path


def left(plan, gpus=0, jobs=1):
    statuses = [status_of(run, plan.request) for run in plan.runs]
    return sum(time.seconds for time in time_left(plan, statuses, gpus, jobs).values())


def test_the_arithmetic_of_an_atari_step_is_what_torch_counts():
    (run,) = make_plan({"suite": "paper", "tasks": "qbert", "methods": "dt", "seeds": 1}).runs
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        frames = torch.zeros(128 * 30, 4, 84, 84)
        for shape in ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)):
            frames = torch.nn.Conv2d(*shape)(frames)
        block = torch.nn.TransformerEncoderLayer(128, 8, 512, batch_first=True)
        torch.nn.TransformerEncoder(block, 6)(torch.zeros(128, 90, 128))
    step = seconds(run, Device(flops=1, overhead=0)).train / run.settings.training.steps
    assert step == pytest.approx(3 * counter.get_total_flops(), rel=0.05)


def test_the_estimate_is_within_a_factor_of_two_of_the_committed_runs():
    ratios = defaultdict(list)
    for path in REPOSITORY.glob("results/*/dt/seed0-*.json"):
        result = Result.load(path)
        machine = result.training.machine
        if result.evaluation and machine.device.startswith("CPU") and machine.precision == "fp32":
            kind = result.run.environment.domain, result.run.settings.model.width
            spent = result.training.seconds + result.evaluation.seconds
            ratios[kind].append(spent / sum(seconds(result.run, CPU)))
    assert {domain for domain, _ in ratios} >= {"gym", "adroit", "atari"}
    assert all(0.5 < median(values) < 2 for values in ratios.values()), ratios


def test_gpus_and_cores_shorten_a_grid_but_not_one_run():
    grid = make_plan({"suite": "paper", "tasks": "atari"})
    assert left(grid, gpus=1, jobs=8) == pytest.approx(4 * left(grid, gpus=4, jobs=32))
    assert left(grid, gpus=4, jobs=8) > 1.05 * left(grid, gpus=4, jobs=32)
    assert left(grid, gpus=4, jobs=2) == pytest.approx(left(grid, gpus=2, jobs=2))
    assert left(grid, jobs=1) == pytest.approx(8 * left(grid, jobs=8))
    one = make_plan({"suite": "paper", "tasks": "pong", "methods": "dt", "seeds": 1})
    assert left(one, gpus=4, jobs=8) == pytest.approx(sum(seconds(one.runs[0], GPU)))


@pytest.mark.parametrize(
    ("tasks", "methods", "jobs", "steps_a_second"),
    [("walker2d-medium", "dt", 1, 948), ("breakout", "dt", 1, 121), ("gym", None, 14, 2100)],
)
def test_a_gpus_estimate_gives_the_speeds_that_an_h100_had(tasks, methods, jobs, steps_a_second):
    settings = {"training.steps": 10**7}
    if methods != "dt":
        settings["contrast.schedule"] = "joint"
    plan = make_plan({"suite": "paper", "tasks": tasks, "methods": methods, "settings": settings})
    speed = 10**7 * len(plan.runs) / left(plan, gpus=1, jobs=jobs)
    assert speed == pytest.approx(steps_a_second, rel=0.03)


@pytest.mark.parametrize(
    ("options", "machine"),
    [
        ("--gpus=4 --cores=32", "4 × H100, fed by 32 cores"),
        ("--gpus=0 --cores=9", "CPU, 9 cores"),
        ("--cores=999", "CPU, 999 cores (no GPU is visible)"),
    ],
)
def test_the_plan_describes_the_machine_that_was_asked_for(options, machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = CliRunner().invoke(app, ["plan", "--suite=smoke", *options.split()]).output
    assert f"Device   {machine}\n" in output


def test_times_in_words():
    words = ["45 s", "10 minutes", "2.5 hours", "1,111 hours"]
    assert [*map(in_words, (45, 600, 9000, 4e6))] == words


def test_the_plan_gives_the_hours_of_each_domain_and_task():
    output = CliRunner().invoke(app, ["plan", "--suite=paper", "--gpus=1", "--cores=8"]).output
    rows = re.findall(r"^ +(\S+) +(\d+) runs +([\d.]+) (hours|minutes)$", output, re.MULTILINE)
    hours = {name: float(time) / (60 if unit == "minutes" else 1) for name, _, time, unit in rows}
    assert len(hours) == 3 + 16 and rows[0][:2] == ("gym", "270")
    games = sum(time for name, time in hours.items() if name.endswith("-dqn"))
    assert hours["atari"] == pytest.approx(games, abs=0.6)
    total = int(re.search(r"Time +about (\d+) hours", output)[1])
    assert total == pytest.approx(hours["gym"] + hours["adroit"] + hours["atari"], abs=1.5)


def test_the_command_names_a_missing_file_and_writes_nothing(folder):
    task = f"lost: {{env: hopper, source: {{kind: file, path: lost.hdf5, sha256: {'a' * 64}}}}}"
    write(folder / "config/tasks/lost.yaml", task)
    options = ["--suite=smoke", "--tasks=lost,pong", "--methods=condt", "--seeds=900"]
    output = call(folder, *CONDT, "plan", *options)
    assert "1800 are still to do" in output and "WARNING: data/lost.hdf5 does not exist" in output
    assert len(output.splitlines()) < 24
    assert [path.name for path in folder.iterdir()] == ["config"]


def test_a_small_disk_and_an_unusable_gpu_are_named(folder, monkeypatch):
    task = "huge: {env: pong, source: {kind: collected, episodes: 1e9}}"
    write(folder / "config/tasks/huge.yaml", task)
    gpu = Gpu(uuid="GPU-0", name="Tesla V100", total=1, free=1, shared=True)
    monkeypatch.setattr(cli, "visible_gpus", lambda: [gpu])
    monkeypatch.setattr(cli, "torch_has_cuda", lambda: False)
    output = CliRunner().invoke(app, ["plan", "--tasks=huge"]).output
    assert "torch cannot use Tesla V100" in output and "Make room" in output


def test_the_time_left_follows_a_running_jobs_speed():
    plan = make_plan({"suite": "paper", "tasks": "pen", "methods": "dt", "seeds": 2})
    plan.request.store(plan.runs[0].store_key).mkdir(parents=True)
    with job(plan.request.log(plan.runs[0].training_key, "train")):
        logger.info("", extra={"progress": {"phase": "train", "step": 20_000, "speed": 10}})
        evaluations = 2 * seconds(plan.runs[0], CPU).evaluate
        assert left(plan) == pytest.approx(3000 + 5000 + evaluations)


def test_the_time_left_follows_the_runs_that_were_trained_here(folder):
    part = {"suite": "replica", "tasks": "pen-mixture-replica", "methods": "dt"}
    plan = make_plan(part | {"seeds": 11})
    first, estimated = plan.runs[0], sum(seconds(plan.runs[0], CPU))
    plan.request.store(first.store_key).mkdir(parents=True)
    text = (REPOSITORY / plan.request.result(first.result_key)).read_text()
    write(plan.request.result(first.result_key), text)
    assert left(plan) == pytest.approx(10 * estimated)
    write(plan.request.trained(first), "")
    spent = sum(map(float, re.findall(r'"seconds": ?([\d.]+)', text)))
    assert left(plan) == pytest.approx(10 * spent, rel=0.01)
    assert spent != pytest.approx(estimated, rel=0.02)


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
    assert "7 (6 for tuning), of which 7" in summary.summarise(plan, storage(plan), [])

    for run in plan.tuning.runs:
        made = synthetic.result(run, 60 if run.settings.training.rate == 0.002 else 50)
        Result.model_validate(made).save(plan.request.result(run.result_key))
    output = CliRunner().invoke(app, ["status", "--suite=tuned"]).output
    assert "Tuning of dt on hopper-tiny: chose lr=0.002\n" in output


def test_an_inference_only_method_costs_only_its_evaluation(folder):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")
    part = {"suite": "smoke", "tasks": "hopper"}
    alone, both = (make_plan(part | {"methods": names}) for names in ("dt", "dt,held-return"))
    assert storage(alone).store == storage(both).store
    assert left(both) - left(alone) == pytest.approx(seconds(both.runs[1], CPU).evaluate)
