"""Kills at seeded random moments, after each of which the same command is typed again."""

import os
import random
import signal
import subprocess
import time
from contextlib import chdir, contextmanager, suppress

import h5py
import numpy as np
import psutil
import pytest

from condt.files import is_locked
from condt.jobs import stages
from condt.runs.plan import make_plan
from tests.workflow.driving import SNAKEMAKE, measurements, wait_until, write

SUITE = """
extends: smoke
tasks: [collected, imported]
methods: [condt]
settings:
  contrast: {pretrain_steps: 200}
  training: {steps: 300}
  evaluation: {episodes: 20, step_limit: 60}
"""
TASKS = """
collected: {env: hopper, source: {kind: collected, episodes: 24, step_limit: 100}}
imported: {env: hopper, source: {kind: file, path: episodes.hdf5}}
"""
STAGES = ["collection", "import", "training", "evaluation"]


def kill_the_job(workflow):
    """As the kernel does when memory runs out. Snakemake sees a failure."""
    for child in psutil.Process(workflow.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "condt.jobs.server" in child.parent().cmdline():
                child.kill()
    workflow.terminate()


WAYS = {
    "kill -9 of everything": lambda workflow: os.killpg(workflow.pid, signal.SIGKILL),
    "kill -9 of Snakemake alone": lambda workflow: workflow.kill(),
    "Ctrl-C": lambda workflow: os.killpg(workflow.pid, signal.SIGINT),
    "pre-emption": lambda workflow: os.killpg(workflow.pid, signal.SIGTERM),
    "kill -9 of the job": kill_the_job,
}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "config/suites/killed.yaml", SUITE)
    write(tmp_path / "config/tasks/killed.yaml", TASKS)
    (tmp_path / "data").mkdir()
    rng, rows = np.random.default_rng(0), 150_000
    with h5py.File(tmp_path / "data/episodes.hdf5", "w") as file:
        file["observations"] = rng.normal(size=(rows, 11))
        file["actions"] = rng.uniform(-1, 1, (rows, 3))
        file["rewards"] = rng.random(rows)
        file["terminals"] = np.arange(rows) % 3 == 2  # many episodes, so that it takes a while
        file["timeouts"] = np.zeros(rows, bool)
    with chdir(tmp_path):
        yield tmp_path


def survivors(workflow):
    """The living processes of its group."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getpgid(process.pid) == workflow.pid and process.status() != "zombie":
                found.append(process)
    return found


def under_way(results, since):
    """The stages that are at their own work, past the start of Python."""
    cache, found = results / "cache", set()
    for stage, task in (("collection", "collected"), ("import", "imported")):
        if any(map(is_locked, cache.glob(f"stores/.{task}-*.scratch/lock"))):
            found.add(stage)
    with suppress(FileNotFoundError):
        if any(path.stat().st_mtime > since for path in cache.glob("unfinished/*/*/seed*")):
            found.add("training")
    for log in cache.glob("logs/*/*/*.evaluate.log"):
        if is_locked(log) and log.read_text().endswith("Playing episodes\n"):
            found.add("evaluation")
    return found


def finished(results):
    """A file that was made again has another inode, or other timings inside."""
    patterns = ("*/*/*.json", "cache/checkpoints/*/*/seed*", "cache/stores/[!.]*/manifest.yaml")
    paths = [path for pattern in patterns for path in results.glob(pattern)]
    return {(path, path.stat().st_ino, path.read_bytes()) for path in paths}


@contextmanager
def launcher(output):
    """Whatever it starts is dead afterwards, orphans included."""
    started = []

    def launch(command):
        variables = os.environ | {"CONDT_SAVE_SECONDS": "0.05"}
        with output.open("a") as file:
            options = {"stdout": file, "stderr": file, "env": variables, "process_group": 0}
            # A shell's background jobs inherit deafness to Ctrl-C.
            options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            started.append(subprocess.Popen(command, **options))
        return started[-1]

    try:
        yield launch
    finally:
        for process in started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish_despite(kills, command, results, rng, launch):
    """Type the command until it ends by itself, taking each kill that lands out of `kills`."""
    done = set()
    while True:
        since, workflow = time.time(), launch(command)

        def due(since=since):
            stages_now = under_way(results, since)
            return next((kill for kill in kills if kill[0] in stages_now), None)

        kill = wait_until(lambda workflow=workflow: workflow.poll() is not None or due())
        if kill is not True:
            time.sleep(rng.uniform(0, 0.3))
            done |= finished(results)
            if kill[0] in under_way(results, since):
                kills.remove(kill)
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                WAYS[kill[1]](workflow)
        code = workflow.wait()
        wait_until(lambda workflow=workflow: not survivors(workflow), seconds=20)
        assert done <= finished(results), kill
        done = finished(results)
        if kill is True:
            return code


@pytest.mark.slow
@pytest.mark.parametrize("count", [pytest.param(4, marks=pytest.mark.ci), 20])
def test_kills_lose_nothing_and_change_nothing(folder, count):
    plan = make_plan({"suite": "killed", "results_dir": "undisturbed"})
    for run in plan.runs:
        stages.train(run, plan.tasks[run.task], plan.request)
        stages.evaluate(run, plan.tasks[run.task], plan.request)
    expected = measurements(folder / "undisturbed")
    assert len(expected) == len(plan.runs)

    # Twenty give every stage every way of dying.
    kills = [(STAGES[index % 4], list(WAYS)[index % 5]) for index in range(count)]
    rng = random.Random(count)
    rng.shuffle(kills)
    with launcher(folder / "output") as launch:
        for attempt in range(10):  # a grid may end before all have landed
            results = folder / f"results{attempt}"
            config = [
                "--config",
                "suite=killed",
                f"results_dir={results}",
                f"reports_dir={results}",
            ]
            command = [*SNAKEMAKE, "--cores", "1", "all", *config]
            code = finish_despite(kills, command, results, rng, launch)
            assert code == 0, (folder / "output").read_text()[-3000:]
            assert measurements(results) == expected
            assert not [*results.rglob("*.scratch"), *results.glob("cache/unfinished/*/*/*")]
            if not kills:
                break
    assert not kills
    logs = folder.glob("results*/cache/logs/*/*/*.train.log")
    assert any("Resuming after" in log.read_text() for log in logs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "outputs"),
    [("dataset", 1), pytest.param("train", 2, marks=pytest.mark.ci), ("evaluate", 3)],
)
def test_pre_emption_as_a_job_ends_keeps_its_output(tmp_path, monkeypatch, stage, outputs):
    """Snakemake deletes the output of a job that failed, even one that is whole."""
    pre_empt = "atexit.register(os.killpg, 0, signal.SIGTERM)"
    hook = f"if sys.orig_argv[2:4] == ['job', '{stage}']: {pre_empt}"
    write(tmp_path / "hook/sitecustomize.py", f"import atexit, os, signal, sys\n{hook}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hook"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    config = ["--config", "suite=smoke", "tasks=hopper", "methods=dt", "seeds=1"]
    with launcher(tmp_path / "output") as launch:
        launch([*SNAKEMAKE, "--cores", "1", "all", *config]).wait()
    assert len(finished(tmp_path / "results")) == outputs
