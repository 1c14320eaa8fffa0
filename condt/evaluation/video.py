"""An environment's frames as an MP4 file, on a machine that may have no display."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import cv2
import gymnasium
import numpy as np

from condt.errors import InputError
from condt.files import atomic
from condt.runs.run import Run

MAX_FPS = 50  # a faster simulator has frames left out, so the video keeps to real time
MIN_WIDTH = 480  # pixels
CAPTION_HEIGHT = 28  # pixels
# In a process of its own, since MuJoCo aborts without OpenGL, and PyOpenGL can be set up only once.
TRY_RENDERER = "import mujoco as m; m.Renderer(m.MjModel.from_xml_string('<mujoco/>')).close()"


def rendering_env(run: Run, make_env: Callable[..., gymnasium.Env]) -> gymnasium.Env:
    """The run's environment, ready to render arrays."""
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # for pygame
        os.environ.setdefault(driver, "dummy")
    names = [os.environ["MUJOCO_GL"]] if os.environ.get("MUJOCO_GL") else ["egl", "osmesa", "glfw"]
    renderer = None if run.environment.frames else next(filter(_renders, names), None)
    os.environ["MUJOCO_GL"] = renderer or "disable"
    with closing(make_env()) as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise InputError(
                f"{run.env} cannot be recorded: its metadata lists no render mode 'rgb_array'. "
                "Give it that mode, or leave out --video."
            )
        if hasattr(env.unwrapped, "mujoco_renderer") and not renderer:
            raise InputError(
                f"MuJoCo cannot render here with MUJOCO_GL={' or '.join(names)}. Install OSMesa "
                "(apt-get install libosmesa6) or EGL (libegl1), and leave MUJOCO_GL unset."
            )
    env = make_env(render_mode="rgb_array")
    _follow_the_robot(getattr(env.unwrapped, "mujoco_renderer", None))
    return env


def _follow_the_robot(renderer: Any) -> None:
    """Use the model's "track" camera: a running robot soon leaves Gymnasium's fixed view."""
    if renderer and renderer.camera_id == -1:
        with suppress(KeyError):
            renderer.camera_id = renderer.model.camera("track").id


def _renders(name: str) -> bool:
    variables = os.environ | {"MUJOCO_GL": name}
    with TemporaryDirectory() as folder:  # MuJoCo logs its failures to the working folder
        command = [sys.executable, "-c", TRY_RENDERER]
        return not subprocess.run(
            command, env=variables, cwd=folder, capture_output=True
        ).returncode


class Video:
    """Frames of one environment, each with a line of text below it."""

    def __init__(self, path: Path, env: gymnasium.Env) -> None:
        self.path = path
        self.env = env
        self.writer = cv2.VideoWriter()
        self.frames = 0
        fps = env.metadata.get("render_fps") or 30
        self.stride = ceil(fps / MAX_FPS)
        self.fps = fps / self.stride
        self.size = (0, 0)

    @classmethod
    @contextmanager
    def open(cls, path: Path, env: gymnasium.Env) -> Iterator[Self]:
        """The file appears only once it is complete."""
        with atomic(path) as partial:
            video = cls(partial.absolute().with_suffix(".mp4"), env)  # the suffix picks the format
            try:
                yield video
            finally:
                video.writer.release()
            # OpenCV reports no failed write.
            if cv2.VideoCapture(str(video.path)).get(cv2.CAP_PROP_FRAME_COUNT) != video.frames:
                raise InputError(f"OpenCV could not write {path}. Check that the disk has room.")
            video.path.rename(partial)

    def add(self, step: int, caption: str, last: bool) -> None:
        if step % self.stride and not last:
            return
        frame = self._render()  # (H, W, 3) RGB
        if not self.frames:
            scale = ceil(MIN_WIDTH / frame.shape[1])
            height, width = (2 * ceil(scale * side / 2) for side in frame.shape[:2])  # must be even
            self.size = (width, height)
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            whole = (width, height + CAPTION_HEIGHT)
            self.writer.open(str(self.path), cv2.CAP_FFMPEG, codec, self.fps, whole)
        frame = cv2.resize(frame, self.size, interpolation=cv2.INTER_NEAREST)
        frame = cv2.copyMakeBorder(frame, 0, CAPTION_HEIGHT, 0, 0, cv2.BORDER_CONSTANT)
        place = (8, len(frame) - 9)
        white = (255, 255, 255)
        cv2.putText(frame, caption, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, white, 1, cv2.LINE_AA)
        self.writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        self.frames += 1

    def _render(self) -> np.ndarray:
        try:
            frame = np.asarray(self.env.render())
        except (gymnasium.error.DependencyNotInstalled, ImportError, NotImplementedError) as error:
            raise InputError(f"The environment cannot render: {error!r}") from None
        if frame.shape[2:] != (3,) or frame.dtype != np.uint8 or not frame.size:
            raise InputError(
                "The environment's render() must give a uint8 array of shape (height, width, 3), "
                f"not {frame.dtype} {frame.shape}."
            )
        return np.ascontiguousarray(frame)
