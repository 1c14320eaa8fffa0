"""`condt play`, and what its videos show."""

import os
import re
from contextlib import chdir
from functools import partial
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.envs.make import make_env
from condt.errors import InputError
from condt.evaluation.video import rendering_env
from condt.jobs import stages
from condt.runs.plan import make_plan
from condt.runs.result import Result
from tests.builders import make_run
from tests.workflow.driving import CONDT, call, write

# It pays its step's number, and shows a red that brightens with each step.
LAMP = """
import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Lamp(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 100}
    observation_space, action_space = Box(-9, 9, (2,)), Box(-1, 1, (1,))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(2, "f4"), {}

    def step(self, action):
        self.time += 1
        return np.zeros(2, "f4"), self.time, False, False, {}

    def render(self):
        return np.full((5, 7, 3), (20 * self.time, 0, 0), np.uint8)


gymnasium.register("Lamp-v0", Lamp, disable_env_checker=True)
"""
TASK = "lamp: {env: {id: 'lamp:Lamp-v0', step_limit: 9}, source: {kind: file, path: lamp.hdf5}}"


def result_of(task):
    plan = make_plan({"suite": "smoke", "tasks": task, "methods": "dt"})
    [run] = plan.runs
    stages.train(run, plan.tasks[run.task], plan.request)
    return stages.evaluate(run, plan.tasks[run.task], plan.request).absolute()


def frames_of(path):
    """(T, H, W, 3) RGB, and the frames a second."""
    video, frames = cv2.VideoCapture(str(path)), []
    while (read := video.read())[0]:
        frames.append(read[1][..., ::-1])
    return np.array(frames), video.get(cv2.CAP_PROP_FPS)


def play(*arguments):
    done = CliRunner().invoke(app, ["play", *map(str, arguments)], catch_exceptions=False)
    return done.output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("play")):
        yield folder


@pytest.fixture(scope="module")
def lamp_result(folder):
    write(Path("lamp.py"), LAMP)
    write(Path("config/tasks/lamp.yaml"), TASK)
    Path("data").mkdir()
    with h5py.File("data/lamp.hdf5", "w") as file:
        rng = np.random.default_rng(0)
        file["observations"], file["actions"] = rng.random((36, 2)), rng.random((36, 1))
        file["rewards"], file["terminals"] = rng.random(36), np.arange(36) % 9 == 8
    return result_of("lamp")


@pytest.fixture
def lamp(lamp_result, monkeypatch):
    """On a machine where MuJoCo cannot render, which this environment does not need."""
    monkeypatch.setattr("condt.evaluation.video._renders", lambda name: False)
    for name in ("MUJOCO_GL", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # to restore them
        monkeypatch.setenv(name, "")
    return lamp_result


def test_the_video_shows_the_episode_in_real_time_and_true_colours(lamp):
    output = play(lamp, "--video", path := Path("new folder/12:30 100%d é.mp4"))
    assert "return 45 in 9 steps\nIts evaluation had 45 in 9." in output
    frames, fps = frames_of(path.rename("plain.mp4"))
    assert fps == 50  # every other step of 100 a second, and the last
    shown = frames[:, :-40].mean(axis=(1, 2))
    assert shown == pytest.approx(np.outer([0, 40, 80, 120, 160, 180], [1, 0, 0]), abs=8)
    assert frames[:, -20:].max(axis=(1, 2)).min() > 200  # each has white text below
    assert not any(path.parent.iterdir())


def test_a_shortened_episode_is_not_compared_with_the_evaluations(lamp):
    assert play(lamp, "--steps=3").endswith("return 6 in 3 steps\n")


@pytest.mark.parametrize(
    ("member", "value", "words"),
    [
        ("metadata", {}, "no render mode 'rgb_array'"),
        ("render", lambda self: None, "must give a uint8 array"),
        ("render", lambda self: __import__("a_missing_library"), "a_missing_library"),
        ("mujoco_renderer", None, "libosmesa6"),
    ],
)
def test_an_environment_that_cannot_render_says_why(lamp, monkeypatch, member, value, words):
    monkeypatch.setattr(f"lamp.Lamp.{member}", value, raising=False)
    write(earlier := Path("earlier.mp4"), "kept")
    with pytest.raises(InputError, match=words):
        play(lamp, "--video", earlier)
    assert earlier.read_text() == "kept"


def test_only_a_result_is_played_and_only_an_mp4_written(lamp):
    for arguments, words in [([lamp, "--video", lamp], r"\.mp4"), (["lamp.py"], "is not a result")]:
        with pytest.raises(InputError, match=words):
            play(*arguments)


@pytest.mark.parametrize("task", ["hopper", "pong"])
def test_it_plays_the_episode_that_was_evaluated(folder, task):
    final = Result.load(path := result_of(task)).evaluation.final
    total, steps = re.search(r"return (\S+) in (\d+) steps", play(path, "--episode=1")).groups()
    assert (float(total), int(steps)) == (pytest.approx(final.returns[1], 1e-3), final.lengths[1])


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("task", ["hopper", "pen", "pong"])
def test_a_simulator_is_filmed_without_a_display(folder, task):
    """Needs libosmesa6 or libegl1."""
    bare = {k: v for k, v in os.environ.items() if not re.search("DISPLAY|MUJOCO_GL", k)}
    call(folder, *CONDT, "play", result_of(task), "--video=out.mp4", "--steps=20", env=bare)
    pictures = frames_of(folder / "out.mp4")[0][:, :-40].astype(float)
    assert pictures[0].std() > 10  # not blank
    assert np.abs(pictures[-1] - pictures[0]).max() > 50  # and it moves


def test_the_camera_follows_a_robot_that_runs(monkeypatch):
    monkeypatch.setattr("condt.evaluation.video._renders", lambda name: True)
    for name in ("MUJOCO_GL", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # to restore them
        monkeypatch.setenv(name, "")
    make_env("hopper").close()  # MuJoCo reads the variable once, and other tests share the import
    robot = rendering_env(make_run(), partial(make_env, "hopper")).unwrapped
    robot.set_state(np.array([30, 1.25, 0, 0, 0, 0]), np.zeros(6))
    assert robot.mujoco_renderer.camera_id >= 0
    assert robot.data.cam_xpos[robot.mujoco_renderer.camera_id, 0] == pytest.approx(30, abs=0.1)


@pytest.mark.slow
@pytest.mark.ci
def test_a_renderer_that_does_not_work_is_named(folder):
    bare = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"MUJOCO_GL": "glfw"}
    command = [*CONDT, "play", result_of("hopper"), "--video=none.mp4"]
    output = call(folder, *command, env=bare, fails=True)
    assert output.startswith("Error: MuJoCo cannot render here with MUJOCO_GL=glfw. Install")
    assert not (folder / "none.mp4").exists()
