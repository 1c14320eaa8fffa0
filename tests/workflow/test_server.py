"""Jobs that are forked from one process, beside those that start by themselves."""

import os
import signal
import subprocess
import sys
from contextlib import chdir

import psutil
import pytest

from condt.extend.rule import INVOCATION
from condt.files import is_locked
from condt.jobs.client import SERVER
from condt.jobs.frozen import freeze, frozen_folder
from condt.jobs.server import serving
from condt.runs.plan import make_plan
from tests.workflow.driving import CONDT, call, measurements, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.ci]


def server():
    (found,) = (p for p in psutil.Process().children() if "condt.jobs.server" in p.cmdline())
    return found


@pytest.fixture(scope="module")
def served():
    with serving():
        yield server()


@pytest.fixture(autouse=True)
def restore_the_invocation(monkeypatch):
    monkeypatch.setenv(INVOCATION, "")
    monkeypatch.setenv("PYTHONPATH", os.getenv("PYTHONPATH", ""))


def planned(folder, **config):
    """The command for a job of a workflow of one run."""
    folder.mkdir(exist_ok=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("atexit.register", lambda *_, **__: None)
        plan = make_plan({"suite": "smoke", "tasks": "hopper", "methods": "condt"} | config)
        freeze(plan)
        return [sys.executable, frozen_folder(), "job"]


def endless_job(folder):
    """Its client and its fork, once it holds its log."""
    command = [*planned(folder, settings="{training.steps: 1e8}"), "train"]
    client = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: any(map(is_locked, folder.glob("results/cache/logs/*/*/*.train.log"))))
    return client, wait_until(lambda: [p for p in server().children() if p.cwd() == str(folder)])[0]


def test_no_job_outlives_the_server_and_cuda_does_not_start_in_it(tmp_path, monkeypatch):
    """Every question to CUDA goes through one of these, and a fork cannot use it afterwards."""
    spy = "import torch\nfor name in ('is_available', 'device_count', '_lazy_init'):\n"
    spy += "    setattr(torch.cuda, name, lambda: os._exit(1))\n"
    spy += "from condt.jobs import server\nfor command in server.SERVED:\n"
    spy += "    server._preload(command)\nassert 'condt.envs.atari' in sys.modules"
    call(tmp_path, sys.executable, "-c", f"import os, sys\n{spy}")
    with serving():
        (client, job), parent = endless_job(tmp_path), server()
    assert not job.is_running() and not parent.is_running()
    assert client.wait() and SERVER not in os.environ


def test_a_forked_job_gives_what_one_by_hand_does(served, tmp_path):
    job = planned(tmp_path, results_dir="forked")
    for stage in ("train", "evaluate"):
        call(tmp_path, *job, stage)
    assert any("libtorch" in region.path for region in served.memory_maps())
    for stage in ("train", "evaluate"):
        call(
            tmp_path, *CONDT, stage, "hopper", "condt", "0", "--suite=smoke", "--results-dir=alone"
        )
    assert measurements(tmp_path / "forked") == measurements(tmp_path / "alone") != {}


def test_a_job_runs_by_itself_if_the_server_is_gone(tmp_path, monkeypatch):
    monkeypatch.setenv(SERVER, str(tmp_path / "no server is here"))
    call(tmp_path, *planned(tmp_path), "dataset")
    assert len(list(tmp_path.glob("results/cache/stores/*/manifest.yaml"))) == 1


def test_a_job_has_its_clients_environment_and_error(served, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDT_SAVE_SECONDS", "soon")
    output = call(tmp_path, *planned(tmp_path), "train", fails=True)
    assert output.endswith("Error: Set CONDT_SAVE_SECONDS to a number of seconds, not 'soon'.\n")


def test_a_crash_is_one_jobs_alone(served, tmp_path):
    (client, job), (other_client, other) = (endless_job(tmp_path / name) for name in "ab")
    job.send_signal(signal.SIGSEGV)
    assert "ended by signal 11" in client.communicate()[1] and client.returncode
    call(tmp_path, *planned(tmp_path), "train")
    assert other.is_running()
    other_client.kill()
    other.wait(20)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_ends_with_its_client(served, tmp_path, how):
    client, job = endless_job(tmp_path)
    client.send_signal(how)
    assert client.wait(20)
    job.wait(20)


def test_only_linux_forks(monkeypatch):
    monkeypatch.delenv(SERVER, raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    with serving():
        assert SERVER not in os.environ
