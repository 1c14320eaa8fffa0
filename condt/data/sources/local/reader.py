"""Checks a file's columns against the environment, and converts them to the store's format."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from condt.config.sources import Check, LocalSource
from condt.data.sources.local.arrays import Column
from condt.data.sources.local.columns import JoinedColumn, as_rows, check_size, checked, read
from condt.data.store import Episode
from condt.envs.environment import Environment, EnvironmentSpec, environment
from condt.envs.spaces import leaves
from condt.errors import InputError
from condt.runs.result import PLACEHOLDERS

if TYPE_CHECKING:
    from gymnasium import Space

ROUNDING = 1e-4  # by which an action in [-1, 1] may exceed its bounds
CHECK_ENV = "Check the task's 'env'."
NO_SETTINGS = LocalSource()
Columns = Mapping[str, Column]


def check_shapes(where: object, columns: Columns, env: Environment) -> None:
    observations, structure = columns["observations"], env.spaces.structure
    needs = {"observations": env.observation_shape, "actions": (env.actions,)}
    if env.discrete and not _same_shape(columns["actions"].shape[1:], (env.actions,)):  # one-hot
        needs["actions"] = ()
    if structure is not None and _has_parts(observations, structure):
        del needs["observations"]
    elif isinstance(observations, JoinedColumn):
        raise InputError(
            f"{where}: the observations have the parts {', '.join(observations.parts)}, but the "
            "task's environment observes one array. Check the task's 'env', or choose a part, as "
            "in 'keys: {observations: observations/PART}'."
        )
    for key, needed in needs.items():
        _check_shape(where, key, columns[key], needed)
    if env.frames and observations.dtype != np.uint8:
        raise InputError(f"{where}: save the frames in 'observations' as uint8, from 0 to 255.")


def _check_shape(where: object, key: str, column: Column, needed: tuple[int, ...]) -> None:
    if not _same_shape(column.shape[1:], needed):
        raise InputError(
            f"{where}: a row of '{key}' has shape {column.shape[1:]}, but the task's environment "
            f"needs {needed or 'one whole number'}. {CHECK_ENV}"
        )


class StepReader:
    """Reads the steps of one dataset. Without an environment, they stay as saved."""

    def __init__(
        self,
        env_spec: EnvironmentSpec | None,
        source: LocalSource = NO_SETTINGS,
        changes: Counter[str] | None = None,
    ) -> None:
        self.env_spec, self.source = env_spec, source
        self.changes = Counter() if changes is None else changes
        self.env = environment(env_spec) if env_spec else None
        # Build the simulator now, so that its errors are not reported as damage to the file.
        self.spaces = self.env.spaces if self.env else None
        self.ends_rule = "the file holds each episode apart"  # `condt inspect` prints it
        self.steps = self.size = 0
        # For each of an action's numbers: the extremes as saved, and how many were out of range.
        self.lowest, self.highest, self.beyond = np.array(np.inf), np.array(-np.inf), np.array(0)

    def check_columns(self, where: object, columns: Columns, extra_observations: int = 0) -> int:
        """Check the columns of an episode or a flat file before they are read. Return the steps."""
        rows = {key: column.shape[0] for key, column in columns.items()}
        length = rows["rewards"]
        self.size += sum(prod(one.shape) * one.dtype.itemsize for one in columns.values())
        check_size(where, self.steps + length, self.size)
        needed = dict.fromkeys(rows, length) | {"observations": length + extra_observations}
        if not length:
            raise InputError(f"{where} holds no finished episode, and no row.")
        if rows != needed:
            raise InputError(f"{where}: its keys need {needed} rows, but their lengths are {rows}.")
        if self.env:
            check_shapes(where, columns, self.env)
        return length

    def episode(
        self, where: object, columns: Columns, start: int, stop: int, late: tuple[int, int] = (0, 0)
    ) -> Episode:
        """The actions and the rewards are read from rows that are `late` by so many."""
        observations = self._observations(where, columns["observations"], start, stop)
        actions = read(where, "actions", columns["actions"], start + late[0], stop + late[0])
        rewards = read(where, "rewards", columns["rewards"], start + late[1], stop + late[1])
        self.steps += len(rewards)
        if self.env:
            observations = observations.reshape(-1, *self.env.observation_shape)
            actions = self._actions(where, as_rows(actions), self.env)
            if self.env.clipped_rewards:  # as in DQN replay
                self.count("rewards clipped to [-1, 1]", (np.abs(rewards) > 1).sum())
                rewards = rewards.clip(-1, 1)
        return Episode(observations, actions, rewards.ravel())

    def with_final(
        self, episode: Episode, column: Column | None, row: int, is_true: bool = False
    ) -> Episode:
        """Only baseline rules read a final observation, so a doubtful one is just left out."""
        if column is None:
            return episode
        try:
            last = episode.observations[-1]
            final = self._observations("", column, row, row + 1).reshape(last.shape)
        except (InputError, ValueError):
            return episode
        if is_true or (column[row : row + 1].any() and not np.array_equal(final, last)):
            return episode._replace(final=final)
        self.count(PLACEHOLDERS, 1)
        return episode

    def count(self, change: str, times: int | np.integer) -> None:
        if times:
            self.changes[change] += int(times)

    def refuse(
        self, where: object, check: Check, fault: str, steps: int, outcome: str = ""
    ) -> None:
        """Unless the task overrules the check. That changes no episode, and so no identity."""
        if check not in self.source.accept:
            line = f"accept: [{', '.join([*self.source.accept, check])}]"
            raise InputError(
                f"{where}: {fault} If the data is right as it was read{outcome}, add "
                f"'{line}' to the task's source."
            )
        self.count(f"steps read with 'accept: [{check}]'", steps)

    def finish(self, where: object) -> None:
        """Check the range of all the actions, once the last episode has been read."""
        if self.spaces and self.spaces.bounds and not self.source.action_range:
            low, high = np.array(self.spaces.bounds)
            other = ~(np.isclose(low, -1) & np.isclose(high, 1))
            reach = [-self.lowest[other].min(initial=0), self.highest[other].max(initial=0)]
            if min(reach) >= 0.9 and max(reach) <= 1 + ROUNDING:
                fault = (
                    f"its actions fill [-1, 1], but the environment's run from {low.min():g} to "
                    f"{high.max():g}. If they were scaled, add 'action_range: [-1, 1]'."
                )
                self.refuse(where, "unit_actions", fault, self.steps)
        if np.any(self.beyond > self.steps / 2):
            fault = (
                "most of an action's values are outside its range, and were clipped. They run from "
                f"{np.min(self.lowest):g} to {np.max(self.highest):g}. If they are in other units, "
                "give their range in those units, as in 'action_range: [-100, 100]'."
            )
            self.refuse(where, "clipping", fault, self.steps)

    def _observations(self, where: object, column: Column, start: int, end: int) -> np.ndarray:
        structure = self.spaces.structure if self.spaces else None
        if structure is None or not _has_parts(column, structure):
            return read(where, "observations", column, start, end)
        spaces = {"/".join(map(str, place)): leaf for place, leaf in leaves(structure)}
        if isinstance(column, JoinedColumn):
            if len(column.saved) > len(spaces):
                self.count("steps with parts of the observation dropped", end - start)
            parts = [_read_part(where, column, *named, start, end) for named in spaces.items()]
        else:  # the parts side by side, as np.array makes of a tuple of numbers
            values = read(where, "observations", column, start, end).reshape(end - start, -1)
            edges = np.cumsum([prod(leaf.shape) for leaf in spaces.values()])
            parts = np.split(values, edges[:-1], axis=1)
        pairs = zip(spaces.items(), parts, strict=True)
        return np.hstack([_flatten(where, name, leaf, part) for (name, leaf), part in pairs])

    def _actions(self, where: object, actions: np.ndarray, env: Environment) -> np.ndarray:
        spaces = env.spaces
        given = self.source.action_range
        if given:
            if spaces.discrete or any(np.size(end) not in (1, spaces.actions) for end in given):
                raise InputError(
                    f"{where}: 'action_range' does not fit the environment's actions. Each end is "
                    "a number, or one for each number of a continuous action."
                )
            low, high = (tuple(np.broadcast_to(end, spaces.actions)) for end in given)
            spaces = replace(spaces, bounds=(low, high))
            self.count("steps with actions rescaled from 'action_range'", len(actions))
        if spaces.discrete:
            valid = range(spaces.first, spaces.first + spaces.actions)
            is_one_hot = np.isin(actions, (0, 1)).all() and (actions.sum(axis=1) == 1).all()
            if actions.shape[1] > 1 and is_one_hot:  # as TorchRL and Dreamer save them
                return actions.argmax(axis=1)
            if actions.shape[1] > 1 or not np.isin(actions, valid).all():
                raise InputError(
                    f"{where}: save 'actions' as whole numbers from {valid[0]} to {valid[-1]}, "
                    "or check the task's 'env'."
                )
            return spaces.to_model(actions[:, 0].astype(np.int64))
        scaled = spaces.to_model(actions)
        beyond = np.abs(scaled.astype(np.float32, copy=False)) > 1 + ROUNDING
        self.count("steps with actions clipped to the range", beyond.any(axis=1).sum())
        self.beyond = self.beyond + beyond.sum(axis=0)
        self.lowest = np.minimum(self.lowest, actions.min(axis=0))
        self.highest = np.maximum(self.highest, actions.max(axis=0))
        # Built-in environments keep rounding errors, because clipping them would change digests.
        return scaled.clip(-1, 1) if spaces.bounds else np.where(beyond, np.sign(scaled), scaled)


def _has_parts(column: Column, space: "Space") -> bool:
    shapes = [leaf.shape for _, leaf in leaves(space)]
    stacked = len(set(shapes)) == 1 and _same_shape(column.shape[1:], (len(shapes), *shapes[0]))
    joined = _same_shape(column.shape[1:], (sum(map(prod, shapes)),))
    return isinstance(column, JoinedColumn) or stacked or joined


def _read_part(
    where: object, column: JoinedColumn, name: str, leaf: Any, start: int, end: int
) -> np.ndarray:
    # Minari names a tuple's parts `_index_0`, and so on.
    saved = {re.sub(r"\b_index_(?=\d)", "", own): part for own, part in column.saved.items()}
    if name not in saved:
        raise InputError(
            f"{where}: the observations have the parts {', '.join(saved)}, but the task's "
            f"environment observes a part '{name}'. {CHECK_ENV}"
        )
    key = f"observations/{name}"
    part = checked(where, key, saved[name])
    if not _same_shape(part.shape[1:], (prod(leaf.shape),)):
        _check_shape(where, key, part, leaf.shape)
    return read(where, key, part, start, end)


def _same_shape(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Ignores axes of length 1."""
    return [size for size in one if size != 1] == [size for size in other if size != 1]


def _flatten(where: object, name: str, leaf: Any, values: np.ndarray) -> np.ndarray:
    """Discrete values become one-hot vectors. Gymnasium's own function takes one row at a time."""
    from gymnasium.spaces import Discrete, MultiDiscrete

    if not isinstance(leaf, Discrete | MultiDiscrete):
        return as_rows(values)
    counts = np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec)
    choices = values.reshape(len(values), -1).astype(np.float64) - np.ravel(leaf.start)
    flat = np.hstack([choices[:, [at]] == np.arange(count) for at, count in enumerate(counts)])
    if flat.sum() != choices.size:
        raise InputError(f"{where}: 'observations/{name}' has values outside {leaf}. {CHECK_ENV}")
    return as_rows(flat)
