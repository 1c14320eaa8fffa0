"""Checks a file's columns against the environment, and converts them to the store's format."""

import logging
import re
from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from condt.data.sources.local.arrays import Column, size_of
from condt.data.sources.local.columns import JoinedColumn, as_rows, check_size, read, same_shape
from condt.envs.environment import Environment, EnvironmentSpec, environment
from condt.envs.spaces import leaves
from condt.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Space

ROUNDING = 1e-4  # by which an action in [-1, 1] may exceed its bounds

logger = logging.getLogger(__name__)


def check_shapes(where: object, columns: Mapping[str, Column], env: Environment) -> None:
    observations, structure = columns["observations"], env.spaces.structure
    needs = {"observations": env.observation_shape, "actions": _action_shape(env)}
    if structure is not None and _fits_space(where, observations, structure):
        del needs["observations"]
    elif isinstance(observations, JoinedColumn):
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

    def __init__(self, env_spec: EnvironmentSpec | None) -> None:
        self.env_spec = env_spec
        self.env = environment(env_spec) if env_spec else None
        # Build the simulator now, so that its errors are not reported as damage to the file.
        self.spaces = self.env.spaces if self.env else None
        self.ends_rule = "the file holds each episode apart"  # `condt inspect` prints it
        self.steps = self.clipped = self.size = 0

    def check_episode(
        self, where: object, columns: Mapping[str, Column], extra_observations: int = 0
    ) -> int:
        """Check the columns of one episode before they are read, and return its length."""
        rows = {key: column.shape[0] for key, column in columns.items()}
        length = rows["rewards"]
        self.size += sum(map(size_of, columns.values()))
        check_size(where, self.steps + length, self.size)
        needed = dict.fromkeys(rows, length) | {"observations": length + extra_observations}
        if not length or rows != needed:
            raise InputError(
                f"{where}: an episode needs one row of each key for each step"
                f"{', and one more observation' * extra_observations}, "
                f"but their lengths are {rows}."
            )
        if self.env:
            check_shapes(where, columns, self.env)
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
        if structure is not None and _fits_space(where, column, structure):
            return _flatten_rows(where, column, structure, start, end)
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
        beyond = np.abs(scaled.astype(np.float32, copy=False)) > 1 + ROUNDING
        self.clipped += beyond.any(axis=1).sum()
        # Built-in environments keep rounding errors, because clipping them would change digests.
        return scaled.clip(-1, 1) if spaces.bounds else np.where(beyond, np.sign(scaled), scaled)

    def warn_if_clipped(self, path: Path) -> None:
        if self.clipped:
            message = "%s: clipped the actions of %d of %d steps to the environment's bounds."
            logger.warning(message, path, self.clipped, self.steps)


def _flatten_rows(
    where: object, column: Column, space: "Space", start: int, end: int
) -> np.ndarray:
    """(end - start, O) float32. Gymnasium's own function takes one row at a time."""
    if isinstance(column, JoinedColumn):
        parts = (
            (key, leaf, read(where, key, part, start, end))
            for key, leaf, part in _parts(where, column, space)
        )
    else:  # the parts side by side, as np.array makes of a tuple of numbers
        own = [leaf for _, leaf in leaves(space)]
        edges = np.cumsum([prod(leaf.shape) for leaf in own])
        values = read(where, "observations", column, start, end).reshape(end - start, -1)
        split = zip(own, np.split(values, edges[:-1], axis=1), strict=True)
        parts = (("observations", leaf, part) for leaf, part in split)
    return np.hstack([_flatten_leaf(where, *part) for part in parts])


def _fits_space(where: object, column: Column, space: "Space") -> bool:
    """Whether `_flatten_rows` can take this column."""
    if isinstance(column, JoinedColumn):
        return bool(list(_parts(where, column, space)))
    shapes = [leaf.shape for _, leaf in leaves(space)]
    alike = len(set(shapes)) == 1 and same_shape(column.shape[1:], (len(shapes), *shapes[0]))
    return alike or same_shape(column.shape[1:], (sum(map(prod, shapes)),))


def _parts(
    where: object, column: JoinedColumn, space: "Space"
) -> Iterator[tuple[str, Any, Column]]:
    # Minari names a tuple's parts `_index_0`, and so on.
    saved = {re.sub(r"\b_index_(?=\d)", "", name): part for name, part in column.parts.items()}
    for place, leaf in leaves(space):
        if (part := saved.get(name := "/".join(map(str, place)))) is None:
            raise InputError(
                f"{where}: the observations have the parts {', '.join(saved)}, but the task's "
                f"environment observes {space!s:.200}. Check the task's 'env'."
            )
        found, key = part.shape[1:], f"observations/{name}"
        if not any(same_shape(found, shape) for shape in (leaf.shape, (prod(leaf.shape),))):
            raise InputError(
                f"{where}: a row of '{key}' has shape {found}, but the task's environment needs "
                f"{leaf.shape}. Check the task's 'env'."
            )
        yield key, leaf, part


def _flatten_leaf(where: object, key: str, leaf: Any, values: np.ndarray) -> np.ndarray:
    """Discrete values become one-hot vectors."""
    from gymnasium.spaces import Discrete, MultiDiscrete

    if not isinstance(leaf, Discrete | MultiDiscrete):
        return as_rows(values)
    counts = np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec).astype(np.int64)
    choices = values.reshape(len(values), -1).astype(np.float64) - np.ravel(leaf.start)
    if ((choices < 0) | (choices >= counts) | (choices % 1 != 0)).any():
        raise InputError(f"{where}: '{key}' has values outside {leaf}. Check the task's 'env'.")
    flat = np.zeros((len(values), counts.sum()), np.float32)
    np.put_along_axis(flat, choices.astype(np.int64) + counts.cumsum() - counts, 1, axis=1)
    return flat
