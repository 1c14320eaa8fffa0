"""When the workflow uses MPS and compiled losses, on simulated GPUs."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from condt.jobs import mps
from condt.jobs.fast_paths import allows_compiling, prepared_gpus
from condt.jobs.hardware import visible_gpus
from condt.runs.plan import make_plan
from tests.workflow.conftest import UUIDS, rows_of
from tests.workflow.driving import REPOSITORY, SNAKEMAKE, call, wait_until, write


@pytest.fixture
def prepared(tmp_path, selftest):
    def prepared(**config):
        plan = make_plan({"suite": "smoke", "tasks": "hopper", "results_dir": tmp_path} | config)
        return prepared_gpus(visible_gpus(), plan.runs, plan.request)

    return prepared


@pytest.fixture
def calls(tmp_path):
    """What the stand-in for MPS was told to do."""
    (tmp_path / "mps-calls").touch()
    return lambda: (tmp_path / "mps-calls").read_text().splitlines()


def test_each_workflow_has_a_daemon_of_its_own_for_its_gpus(install, prepared, calls, monkeypatch):
    install(16, 16, 16, 16)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    before = dict(os.environ)
    folders = set()
    for _ in range(2):
        with prepared():
            assert mps.is_running()
            # A daemon renumbers its GPUs, so "2,3" would now name none.
            assert os.environ["CUDA_VISIBLE_DEVICES"] == f"{UUIDS[2]},{UUIDS[3]}"
            folders.add(Path(os.environ[mps.PIPES]))
    assert calls() == [f"start {UUIDS[2]},{UUIDS[3]}", "quit"] * 2
    assert len(folders) == 2 and not any(folder.exists() for folder in folders)
    assert os.environ == before


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_the_daemon_ends_with_a_workflow_that_is_killed(install, calls, tmp_path, ending):
    install(16)
    script = (
        "import os, pathlib; from condt.jobs import mps\n"
        "daemon = mps.private_daemon(['GPU-0'], pathlib.Path(os.environ['TMPDIR']))\n"
        "daemon.__enter__(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as held:
        held.stdout.readline()
        assert calls() == ["start GPU-0"]
        os.killpg(held.pid, ending)
    wait_until(lambda: not list(tmp_path.glob("condt-mps-*")), seconds=30)
    assert calls() == ["start GPU-0", "quit"]


@pytest.mark.parametrize("outcome", [None, "hangs", {"graphs": False}])
def test_jobs_go_on_without_a_daemon_that_fails_its_test(
    install, prepared, selftest, calls, capsys, outcome
):
    install(16)
    with prepared():  # passing once says nothing of the next daemon
        pass
    selftest.through_mps = outcome
    with prepared():
        assert calls()[2:] == [f"start {UUIDS[0]}", "quit"] and mps.PIPES not in os.environ
    assert "MPS failed its test" in capsys.readouterr().err


@pytest.mark.parametrize("program", [None, "#!/bin/sh\nexit 1", "#!/bin/sh\nexec sleep 5"])
def test_jobs_go_on_if_mps_is_missing_or_broken(
    install, prepared, tmp_path, monkeypatch, capsys, program
):
    install(16)
    monkeypatch.setattr(mps, "ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(mps, "CONTROL", str(tmp_path / "control"))
    if program:
        write(tmp_path / "control", program)
        (tmp_path / "control").chmod(0o755)
    with prepared():
        assert mps.PIPES not in os.environ
    assert "take turns" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("machine", "config"),
    [
        ({}, {"mps": "false"}),
        ({}, {"methods": "dt"}),  # one run
        ({"mode": "Exclusive_Process"}, {}),
        ({"capability": "6.1"}, {}),
    ],
)
def test_no_daemon_starts_where_it_is_unwanted_or_unsafe(install, prepared, calls, machine, config):
    install(16, **machine)
    with prepared(**config):
        assert not calls()


@pytest.mark.parametrize("outcome", [{"graphs": True}, {"graphs": False}, None])
def test_a_running_daemon_is_used_if_it_works_and_never_stopped(
    install, prepared, selftest, calls, outcome
):
    install(16)
    subprocess.run([mps.CONTROL, "-d"])
    selftest.through_mps = outcome
    with prepared():
        assert mps.is_running() == (outcome == {"graphs": True})
    assert calls() == ["start "]


def test_a_running_daemon_that_serves_only_some_gpus_is_not_used(install, prepared):
    install(15, 16)
    subprocess.run([mps.CONTROL, "-d"], env=os.environ | {"CUDA_VISIBLE_DEVICES": UUIDS[1]})
    with prepared():
        assert not mps.is_running()


def test_the_files_of_a_dead_daemon_do_not_pass_for_one(install, prepared, calls, tmp_path):
    install(16)
    write(tmp_path / "nvidia-mps/control", "")
    with prepared():
        assert calls() == [f"start {UUIDS[0]}"]


def test_the_selftest_runs_on_gpus_that_hold_it(install, prepared, selftest):
    install(text=rows_of(("A100", 80, 70), ("A100", 80, 1), ("T400", 2, 2), ("T4", 16, 16)))
    with prepared():
        assert set(selftest.seen) == {UUIDS[0], UUIDS[3]}


@pytest.fixture
def compiles(install, selftest, tmp_path):
    install(16)
    selftest.compiled = {"graphs": True, "compile_from": {"hopper": 60_000}}

    def compiles(task="hopper-medium", method="dt", workflow=True, **config):
        """Whether a job compiles, by default in a workflow of about an hour's training."""
        request = {"suite": "paper", "tasks": task, "methods": method, "results_dir": tmp_path}
        plan = make_plan(request | {"seeds": 40, "mps": False} | config)
        with prepared_gpus(visible_gpus(), plan.runs, plan.request) if workflow else nullcontext():
            return allows_compiling(plan.runs[0], visible_gpus()[0], plan.request)

    return compiles


def test_a_run_is_compiled_if_its_kind_passed_and_it_has_enough_steps(compiles, selftest):
    assert compiles() and compiles("walker2d-medium", "condt")
    assert not compiles(settings={"training": {"steps": 59_999}})
    assert len(selftest.seen) == 2  # the short test, and the compiler's for vectors
    assert not compiles("breakout-dqn")


@pytest.mark.parametrize("outcome", [None, "hangs"])
def test_a_compiler_that_crashes_or_hangs_is_tested_once(compiles, selftest, outcome):
    selftest.compiled = outcome
    assert not compiles() and not compiles()
    assert len(selftest.seen) == 2


def test_the_compiler_is_not_tested_where_it_cannot_pay(compiles, install, selftest, monkeypatch):
    monkeypatch.chdir(REPOSITORY / "examples")
    assert not compiles(method="film")
    assert not compiles(seeds=5)  # nine minutes of training
    assert not compiles(workflow=False)
    with monkeypatch.context() as patch:
        patch.setenv("TORCH_COMPILE_DISABLE", "1")
        assert not compiles()
    install(3)
    assert not compiles()
    assert len(selftest.seen) == 1


def test_the_compiler_is_not_tested_where_graphs_fail(compiles, selftest, capsys):
    selftest.outcome = {"graphs": False}
    assert not compiles()
    assert len(selftest.seen) == 1
    assert "CUDA graphs failed" in capsys.readouterr().err


PASSING_SELFTEST = """
import os, sys
if "selftest" in sys.orig_argv:
    with open(sys.orig_argv[-1].removeprefix("--save="), "w") as file:
        file.write('{"graphs": true}')
    os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs CUDA to fail")
def test_the_workflows_jobs_find_its_daemon(install, calls, tmp_path):
    install(16, 16, 16, 16)
    write(tmp_path / "site/sitecustomize.py", PASSING_SELFTEST)
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "2", "PYTHONPATH": str(tmp_path / "site")}
    config = ["--config", "suite=smoke", "tasks=hopper", "methods=dt", "seeds=2"]
    call(tmp_path, *SNAKEMAKE, "-c1", "all", *config, env=variables, fails=True)  # at the GPU
    logs = [log.read_text() for log in tmp_path.rglob("*.train.log")]
    assert [f"GPU {UUIDS[2]}" in log and "MPS is on" in log for log in logs] == [True, True]
    assert calls() == [f"start {UUIDS[2]}", "quit"]
