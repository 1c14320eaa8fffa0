"""Drawing the figures in several processes."""

import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from condt.errors import InputError
from condt.files import HOME
from condt.report import build, layout, plotting
from condt.report.analysis.grid import Grid
from support.synthetic import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(build, "usable_cpus", lambda: 2)
    yield
    assert not multiprocessing.active_children()


@pytest.fixture
def run(monkeypatch):
    def in_place_of_drawing(work):
        monkeypatch.setattr(build, "_render", lambda grid, name: work(name))
        with build._rendering(None, "abc") as results:
            return list(results)

    return in_place_of_drawing


def test_results_come_from_workers_in_order(run):
    names, processes = zip(*run(lambda name: (name, os.getpid())), strict=True)
    assert names == ("a", "b", "c") and os.getpid() not in processes


def test_one_core_starts_no_worker(run, monkeypatch):
    monkeypatch.setattr(build, "usable_cpus", lambda: 1)
    assert run(lambda name: os.getpid()) == [os.getpid()] * 3


def test_a_worker_draws_the_same_bytes(tmp_path):
    grid = Grid.load(write(tmp_path, tasks="pong", methods="dt", seeds=2))
    [curves] = (figure for figure in layout.figures(grid.plan) if figure.name == "curves")
    with plotting.style(), build._rendering(grid, [curves] * 2) as results:
        assert list(results) == [build._render(grid, curves)] * 2


def test_a_workers_error_reaches_the_caller(run):
    def fail(name):
        raise InputError(f"{name} is wrong.")

    with pytest.raises(InputError, match=r"^a is wrong\.$"):
        run(fail)


def test_a_workers_death_is_an_error(run):
    with pytest.raises(ChildProcessError, match="died"):
        run(lambda name: os.kill(os.getpid(), signal.SIGKILL))


@pytest.mark.slow
@pytest.mark.ci
def test_workers_end_with_a_killed_parent():
    script = """
import os, time
from condt.report import build
build.usable_cpus = lambda: 2
build._render = lambda grid, name: (os.write(1, b"."), time.sleep(60))
with build._rendering(None, "ab") as results:
    list(results)
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=HOME, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        parent.communicate(timeout=30)  # the pipe stays open while any worker lives
