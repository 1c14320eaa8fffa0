import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from condt.errors import InputError
from condt.files import HOME
from condt.report import forks
from condt.report.figures import canvas
from support.synthetic import write
from tests.report.reading import drawn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(forks, "usable_cpus", lambda: 2)
    yield
    assert not multiprocessing.active_children()


def run(work, names="abc"):
    with forks.forked(work, names) as results:
        return list(results)


def test_results_come_from_forks_in_order():
    names, processes = zip(*run(lambda name: (name, os.getpid())), strict=True)
    assert names == ("a", "b", "c") and os.getpid() not in processes


def test_one_core_forks_nothing(monkeypatch):
    monkeypatch.setattr(forks, "usable_cpus", lambda: 1)
    assert run(lambda name: os.getpid()) == [os.getpid()] * 3


def test_a_fork_draws_the_same_bytes(tmp_path):
    plan = write(tmp_path, tasks="pong", methods="dt", seeds=2)

    def draw(name):
        return canvas.render(drawn(plan, "curves"))

    with canvas.style():
        assert run(draw, "ab") == [draw("c")] * 2


def test_a_forks_error_is_the_callers():
    def fail(name):
        raise InputError(f"{name} is wrong.")

    with pytest.raises(InputError, match=r"^a is wrong\.$"):
        run(fail)


def test_a_forks_death_is_an_error():
    with pytest.raises(ChildProcessError, match="died"):
        run(lambda name: os.kill(os.getpid(), signal.SIGKILL))


def test_forks_end_with_a_killed_parent():
    script = """
import os, time
from condt.report import forks
forks.usable_cpus = lambda: 2
with forks.forked(lambda name: (os.write(1, b"."), time.sleep(60)), "ab") as results:
    list(results)
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=HOME, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        parent.communicate(timeout=30)  # the pipe stays open while any fork lives
