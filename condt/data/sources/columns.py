"""The columns of a user's file, held to its environment and put in the store's shapes and units."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from condt.data.datafiles.arrays import Column, size_of
from condt.data.datafiles.columns import Joined, beyond_bounds, check_size, read, same_shape
from condt.data.sources.observations import fits, flatten_rows
from condt.envs.environment import Environment
from condt.errors import InputError

logger = logging.getLogger(__name__)


def check_fit(where: object, columns: Mapping[str, Column], env: Environment) -> None:
    observations, structure = columns["observations"], env.spaces.structure
    needs = {"observations": env.observation_shape, "actions": _action_shape(env)}
    if structure is not None and fits(where, observations, structure):
        del needs["observations"]
    elif isinstance(observations, Joined):
        raise InputError(
            f"{where}: the observations have the parts {', '.join(observations.parts)}, but the "
            "task's environment observes one array. Check the task's 'env', or choose a part, as "
            "in 'keys: {observations: observations/PART}'."
        )
    for key, needed in needs.items():
        if not same_shape(found := columns[key].shape[1:], needed):
            raise InputError(
                f"{where}: a row of '{key}' has shape {found}, but the task's environment needs "
                f"{needed or 'one whole number'}. Check the task's 'env'."
            )
    if env.frames and observations.dtype != np.uint8:
        raise InputError(f"{where}: save the frames in 'observations' as uint8, from 0 to 255.")


def _action_shape(env: Environment) -> tuple[int, ...]:
    return () if env.discrete else (env.actions,)


class StepReader:
    """Reads the steps of one dataset. Without an environment, they stay as saved."""

    def __init__(self, env: Environment | None) -> None:
        # Made now, so that a fault of the simulator's is never laid to the file.
        self.env, self.spaces = env, env.spaces if env else None
        self.rule = "the file holds each episode apart"  # for where episodes end
        self.steps = self.clipped = self.size = 0

    def admit(
        self, where: object, columns: Mapping[str, Column], more_observations: int = 0
    ) -> int:
        """Check the columns of one whole episode before they are read. Gives its length."""
        rows = {key: column.shape[0] for key, column in columns.items()}
        length = rows["rewards"]
        self.size += sum(map(size_of, columns.values()))
        check_size(where, self.steps + length, self.size)
        needed = dict.fromkeys(rows, length) | {"observations": length + more_observations}
        if not length or rows != needed:
            raise InputError(
                f"{where}: an episode needs one row of each key for each step"
                f"{', and one more observation' * more_observations}, but their lengths are {rows}."
            )
        if self.env:
            check_fit(where, columns, self.env)
        return length

    def read(
        self, where: object, columns: Mapping[str, Column], start: int, end: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, actions and rewards of these rows."""
        observations = self._observations(where, columns["observations"], start, end)
        actions = read(where, "actions", columns["actions"], start, end)
        rewards = read(where, "rewards", columns["rewards"], start, end).reshape(-1)
        self.steps += len(rewards)
        if self.env is None:
            return observations, actions, rewards
        return (
            observations.reshape(-1, *self.env.observation_shape),
            self._actions(where, actions.reshape(-1, *_action_shape(self.env)), self.env),
            rewards.clip(-1, 1) if self.env.clipped_rewards else rewards,  # as in DQN replay
        )

    def _observations(self, where: object, column: Column, start: int, end: int) -> np.ndarray:
        structure = self.spaces.structure if self.spaces else None
        if structure is not None and fits(where, column, structure):
            return flatten_rows(where, column, structure, start, end)
        return read(where, "observations", column, start, end)

    def _actions(self, where: object, actions: np.ndarray, env: Environment) -> np.ndarray:
        spaces = env.spaces
        if spaces.discrete:
            valid = range(spaces.first, spaces.first + spaces.actions)
            if not np.isin(actions, valid).all():
                raise InputError(
                    f"{where}: save 'actions' as whole numbers from {valid[0]} to {valid[-1]}, "
                    "or check the task's 'env'."
                )
            return spaces.to_model(actions.astype(np.int64))
        scaled = spaces.to_model(actions)
        beyond = beyond_bounds(scaled)
        self.clipped += beyond.any(axis=1).sum()
        # A built-in environment's actions keep their rounding, and so its stores their digests.
        return scaled.clip(-1, 1) if spaces.bounds else np.where(beyond, np.sign(scaled), scaled)

    def report(self, path: Path) -> None:
        if self.clipped:
            message = "%s: clipped the actions of %d of %d steps to the environment's bounds."
            logger.warning(message, path, self.clipped, self.steps)
