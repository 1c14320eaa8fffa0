"""Gymnasium-Robotics' Adroit hand, scored and ended by D4RL's rules."""

import contextlib
import io
from typing import Any

import mujoco
import numpy as np

# The import prints a notice about the reward signs that this module corrects.
with contextlib.redirect_stderr(io.StringIO()):
    from gymnasium_robotics.envs.adroit_hand.adroit_door import AdroitHandDoorEnv
    from gymnasium_robotics.envs.adroit_hand.adroit_hammer import AdroitHandHammerEnv
    from gymnasium_robotics.envs.adroit_hand.adroit_pen import AdroitHandPenEnv
    from gymnasium_robotics.envs.adroit_hand.adroit_relocate import AdroitHandRelocateEnv

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class _LegacyCollisions:
    model: mujoco.MjModel

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)


class _ReachIsACost(_LegacyCollisions):
    """Upstream adds 0.1 x the distance from palm to object, where D4RL subtracts it."""

    def reach(self, observation: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def step(self, action: np.ndarray) -> Step:
        observation, reward, terminated, truncated, info = super().step(action)  # type: ignore[misc]
        reward -= 0.2 * np.linalg.norm(self.reach(observation))
        return observation, float(reward), terminated, truncated, info


class Pen(_LegacyCollisions, AdroitHandPenEnv):
    def step(self, action: np.ndarray) -> Step:
        observation, reward, _, truncated, info = super().step(action)
        dropped = bool(observation[26] < 0.075)
        return observation, float(reward), dropped, truncated, info


class Hammer(_ReachIsACost, AdroitHandHammerEnv):
    def reach(self, observation: np.ndarray) -> np.ndarray:
        return observation[33:36] - observation[36:39]


class Relocate(_ReachIsACost, AdroitHandRelocateEnv):
    def reach(self, observation: np.ndarray) -> np.ndarray:
        return observation[30:33]


class Door(_ReachIsACost, AdroitHandDoorEnv):
    def reach(self, observation: np.ndarray) -> np.ndarray:
        return observation[35:38]
