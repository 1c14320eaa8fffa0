"""Episodes of a MuJoCo robot, kept as the actions and the few states that replay them."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import mujoco
import numpy as np

ACTION_SCALE = 127  # an action is a multiple of 1/127, so that it fits in a byte
# Replay restores a state this often, so that rounding errors cannot add up.
STATE_EVERY = 50


class Recording(NamedTuple):
    """N steps in E episodes, end to end."""

    actions: np.ndarray  # (N, A) int8
    states: np.ndarray  # float32 positions and velocities, before steps 0, 50, ... of each episode
    lengths: np.ndarray  # (E,)
    terminated: np.ndarray  # (E,)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in self._asdict().items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(np.load(folder / f"{name}.npy") for name in cls._fields))


def restore(robot: Any, state: np.ndarray) -> None:
    """The reset clears the solver's warm start, so that `state` alone decides what follows."""
    mujoco.mj_resetData(robot.model, robot.data)
    robot.set_state(*np.split(state, [robot.model.nq]))


def decode(actions: np.ndarray) -> np.ndarray:
    return actions.astype(np.float32) / ACTION_SCALE
