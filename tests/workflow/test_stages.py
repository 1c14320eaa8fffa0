"""Stages that meet each other, a full disk or a cut-off file, and the status that they leave."""

import logging
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import chdir, suppress

import numpy as np
import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.errors import InputError
from condt.jobs import stages
from condt.jobs.attempts import job
from condt.jobs.frozen import drop_stale_files
from condt.jobs.status import State, status_of
from condt.jobs.summary import closing_words
from condt.runs.plan import make_plan
from tests.workflow.driving import SNAKEMAKE, call, measurements, wait_until, write

PART = {"suite": "smoke", "tasks": "hopper", "methods": "dt", "seeds": 7}
logger = logging.getLogger("condt.training.metrics")


def do(stage, plan, index):
    run = plan.runs[index]
    return stage(run, plan.tasks[run.task], plan.request)


@pytest.fixture(scope="module")
def one_done(tmp_path_factory):
    plan = make_plan(PART | {"results_dir": tmp_path_factory.mktemp("done")})
    do(stages.train, plan, 0)
    do(stages.evaluate, plan, 0)
    return plan.request.results_dir


@pytest.fixture
def plan(one_done, tmp_path, caplog):
    """Seven runs, of which the first is finished."""
    caplog.set_level(logging.INFO, "condt")
    shutil.copytree(one_done, tmp_path / "results")
    with chdir(tmp_path):
        yield make_plan(PART)


def test_status_tells_every_state_apart(plan):
    def attempt(index):
        return job(plan.request.log(plan.runs[index].training_key, "train"))

    with suppress(KeyboardInterrupt), attempt(1):
        logger.info("any words", extra={"progress": {"phase": "train", "step": 5, "speed": 9}})
        raise KeyboardInterrupt
    with suppress(InputError), attempt(2):
        raise InputError("The first line.\nThe second.")
    with suppress(InputError), attempt(3):
        raise InputError("A fault that has since been mended.")
    with suppress(ZeroDivisionError), attempt(4):
        raise ZeroDivisionError("a bug")
    do(stages.train, plan, 5)
    with attempt(3):
        logger.info("Error: in a message, these words mean nothing")
        logger.info("train step 40/800: action loss 0.1234, 55.0 steps/s, 14 s left")
        options = [f"--{key}={value}" for key, value in PART.items()]
        lines = CliRunner().invoke(app, ["status", *options]).output.splitlines()
    assert [re.sub(r" \(log: .*\.train\.log\)", "", line) for line in lines[2:-2]] == [
        "             finished  diverged  running  interrupted  failed  waiting",
        "hopper-tiny         1         .        1            1       2        2",
        "all tasks           1         .        1            1       2        2",
        "",
        "running      hopper-tiny / dt / seed 3: "
        "train step 40/800: action loss 0.1234, 55.0 steps/s, 14 s left",
        "interrupted  hopper-tiny / dt / seed 1: train step 5",
        "failed       hopper-tiny / dt / seed 2: The first line.",
        "failed       hopper-tiny / dt / seed 4: ZeroDivisionError('a bug')",
    ]
    assert lines[-1].startswith("Time left: about")


def test_status_reads_the_real_trainers_lines(plan, monkeypatch):
    seen = []

    def look(checkpoint, path):
        seen.append(status_of(plan.runs[1], plan.request))

    monkeypatch.setattr("condt.training.checkpoint.Checkpoint.save", look)
    do(stages.train, plan, 1)
    assert seen[0].state == State.RUNNING
    assert re.fullmatch(r"train step 6/6: action loss \S+, \S+ steps/s, 0 s left", seen[0].detail)


def test_a_dataset_that_failed_fails_its_runs(tmp_path):
    task = f"lost: {{env: hopper, source: {{kind: file, path: lost.hdf5, sha256: {'a' * 64}}}}}"
    write(tmp_path / "config/tasks/lost.yaml", task)
    with chdir(tmp_path):
        plan = make_plan(PART | {"tasks": "lost"})
        with pytest.raises(InputError):
            stages.build_store("lost", plan.tasks["lost"], plan.request)
        assert closing_words(plan).count("lost.hdf5 does not exist") == 7


@pytest.mark.parametrize("stage", [stages.train, stages.evaluate])
def test_a_second_process_waits_and_then_finds_the_work_done(plan, caplog, stage):
    """https://github.com/snakemake/snakemake-executor-plugin-slurm/issues/459"""
    run, folders = plan.runs[1], plan.request
    key = run.training_key if stage is stages.train else run.result_key
    output = folders.checkpoint(key) if stage is stages.train else folders.result(key)
    with ThreadPoolExecutor() as pool:
        with job(folders.log(key, stage.__name__)):
            second = pool.submit(do, stage, plan, 1)
            wait_until(lambda: "Waiting for another process" in caplog.text or second.done())
            assert not wait([second], timeout=1).done
            assert folders.log(key, stage.__name__).read_text().count("Started") == 1
            write(output, "the first one's")
        assert second.result().read_text() == "the first one's"


def test_a_file_that_changed_after_the_plan_is_not_trained_on(tmp_path):
    def save(seed):
        arrays = np.random.default_rng(seed).random((3, 40, 11))
        ends = np.arange(40) % 10 == 9
        columns = {"actions": arrays[1, :, :3], "rewards": arrays[2, :, 0], "terminals": ends}
        np.savez("mine.npz", observations=arrays[0], **columns)

    task = "mine: {env: hopper, source: {kind: file, path: mine.npz}}"
    write(tmp_path / "config/tasks/mine.yaml", task)
    with chdir(tmp_path):
        save(0)
        plan = make_plan(PART | {"tasks": "mine", "data_dir": "."})
        save(1)
        with pytest.raises(InputError, match="data of mine has changed"):
            do(stages.train, plan, 0)
        assert not plan.request.trained(plan.runs[0]).exists()


def test_a_store_is_built_once_however_many_want_it(tmp_path):
    plan = make_plan(PART | {"results_dir": tmp_path})
    ((name, task),) = plan.tasks.items()
    with ThreadPoolExecutor() as pool:
        stores = pool.map(lambda _: stages.build_store(name, task, plan.request), range(3))
        assert [*set(stores)] == [*(tmp_path / "cache/stores").iterdir()]


def test_the_saved_state_goes_when_the_checkpoint_is_written(plan, monkeypatch):
    monkeypatch.setenv("CONDT_SAVE_SECONDS", "0")
    state = plan.request.training_state(plan.runs[1].training_key)
    do(stages.train, plan, 1)
    assert not any(state.parent.iterdir())


def test_only_a_dead_snakemakes_locks_are_dropped(tmp_path):
    lock = tmp_path / ".snakemake/locks/0.output.lock"
    with chdir(tmp_path):
        with drop_stale_files():
            write(lock, "results/one.json")
            drop_stale_files().close()
            assert lock.exists()
        drop_stale_files().close()
        assert not lock.exists()


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_cut_off_file_never_passes_for_finished(plan, share):
    run, folders = plan.runs[0], plan.request
    result, checkpoint = folders.result(run.result_key), folders.checkpoint(run.training_key)
    for path in (result, checkpoint):
        os.truncate(path, int(share * path.stat().st_size) - (share > 0.9))
    assert re.match(r"failed .* not a whole result\. Delete it", closing_words(plan))
    result.unlink()
    with pytest.raises(InputError, match=r"is damaged.*Delete it"):
        do(stages.evaluate, plan, 0)
    assert not result.exists()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("spare", [0, 4096])
def test_a_full_disk_stops_every_stage_plainly_and_costs_nothing(plan, small_disk, spare):
    do(stages.train, plan, 1)
    shutil.copytree("results", small_disk / "results")
    cramped = make_plan(PART | {"tasks": "hopper,pen", "results_dir": small_disk / "results"})
    before = measurements(small_disk / "results")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - spare))
    work = [(stages.evaluate, 1), (stages.train, 2), (stages.train, 7)]  # the last needs a store
    for stage, index in work:
        with pytest.raises(InputError, match=r"No space left on device\. Make room"):
            do(stage, cramped, index)
    assert measurements(small_disk / "results") == before
    assert not list(small_disk.rglob("*.scratch"))

    (small_disk / "filler").unlink()
    for either in (plan, cramped):
        for stage, index in (*work[:2], (stages.evaluate, 2)):
            do(stage, either, index)
    assert measurements(small_disk / "results") == measurements(plan.request.results_dir)


@pytest.mark.slow
def test_the_workflow_keeps_what_another_process_finished_after_its_plan(plan, tmp_path):
    """Snakemake deletes an ordinary output before its job starts."""
    late = plan.request.result(plan.runs[0].result_key)
    late.rename("elsewhere.json")
    snakefile = f'include: "{SNAKEMAKE[-1]}"\nonstart: os.rename("elsewhere.json", "{late}")\n'
    write(tmp_path / "Snakefile", snakefile)
    before = (tmp_path / "elsewhere.json").read_bytes()
    output = call(tmp_path, *SNAKEMAKE[:3], "-c1", late, "--config", "suite=smoke")
    assert "Evaluating" in output
    assert late.read_bytes() == before


@pytest.mark.slow
def test_a_diverged_run_is_named_and_the_grid_goes_on(tmp_path):
    suite = "extends: smoke\noverrides: {dt: {training: {rate: 1.0e+30}}}"
    write(tmp_path / "config/suites/wild.yaml", suite)
    config = ["--config", "suite=wild", "tasks=hopper", "methods=dt,condt"]
    output = call(tmp_path, *SNAKEMAKE, "-c2", "all", *config)
    assert "hopper-tiny / dt / seed 0 diverged" in output
    assert "\ndiverged     hopper-tiny / dt / seed 0\n" in output
    results = measurements(tmp_path / "results").values()
    scored = {result["run"]["method"]: bool(result["evaluation"]) for result in results}
    assert scored == {"dt": False, "condt": True}
    assert "diverged" in (tmp_path / "reports/wild/index.html").read_text()
