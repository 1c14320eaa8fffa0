"""A flat file, which has its episodes end to end: its columns, and what each says about ends."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from condt.config.sources import Keys, Layout
from condt.data.sources.local.arrays import Column, Tree, child, list_keys, walk
from condt.data.sources.local.columns import as_rows, blocks, checked, find, is_placeholder, read
from condt.data.sources.local.keys import ROLES, Mark, Role, ends_shown, plain, step_keys, values_of
from condt.errors import InputError

LAST_OF_RUN = ":last"  # after a key in a task's `ends`: of successive flags, only the last counts
SAMPLE_ROWS, SAMPLE_FEATURES = 50_000, 64


class FlatFile:
    def __init__(self, where: object, tree: Tree, keys: Keys) -> None:
        self.where = where
        self.tree = _with_steps_at_the_root(tree)
        self.keys = keys.model_dump(exclude_none=True) | step_keys(self.tree, keys)
        for key in ("terminals", "timeouts"):
            if key not in self.keys.values() and child(tree, key) is not None:
                self.keys.setdefault(key, key)
        advice = " Give a task's source the file's own names, as in 'keys: {observations: obs}'."
        self.columns = find(where, self.tree, self.keys, advice)
        self.observations = self.columns["observations"]
        self.steps = self.observations.shape[0]

    def role(self, key: str) -> Role | None:
        ours = next((ours for ours, theirs in self.keys.items() if theirs == key), key)
        return ROLES.get(plain(ours))

    @cached_property
    def next_key(self) -> str | None:
        names = [key for key in self.keys.values() if self.role(key) is Role.NEXT]
        names += [f"next{joint}{self.keys['observations']}" for joint in "_/"]
        names += [key for key in self.tree if self.role(key) is Role.NEXT]
        return next((key for key in names if child(self.tree, key) is not None), None)

    @cached_property
    def following(self) -> Column | None:
        """The next observations, if they are saved as the observations are, and no placeholder."""
        if not self.next_key:
            return None
        try:
            [column] = find(self.where, self.tree, {"next_observations": self.next_key}).values()
        except InputError:
            return None
        if column.shape[0] != self.steps or prod(column.shape) != prod(self.observations.shape):
            return None
        return None if is_placeholder(column[:1000], self.observations[:1000]) else column

    @cached_property
    def breaks(self) -> np.ndarray:
        """(N,) true where the next row does not begin where this one led."""
        found = np.zeros(self.steps, bool)
        if self.following is None:
            return found
        for rows in blocks(self.observations, self.steps - 1):
            led = as_rows(self.following[rows])
            begun = as_rows(self.observations[rows.start + 1 : rows.stop + 1])
            differ = np.flatnonzero((led != begun).any(axis=1))
            # One of the two may have been saved as float16.
            close = np.isclose(led[differ], begun[differ], rtol=1e-3, atol=1e-6).all(axis=1)
            found[rows.start + differ] = ~close
        return found

    def is_chained(self, ends: np.ndarray) -> bool:
        """Whether, apart from these ends, most rows lead to the next row's observation."""
        inner = self.breaks[:-1][~ends[:-1]]
        return self.following is not None and inner.sum() <= len(inner) / 2

    @cached_property
    def others(self) -> dict[str, Any]:
        """Every column that is not a part of the steps themselves."""
        taken = [self.keys[ours] for ours in ("observations", "actions", "rewards")]
        inside = tuple(f"{key.strip('/')}/" for key in (*taken, self.next_key) if key)
        return {key: column for key, column in walk(self.tree) if not f"{key}/".startswith(inside)}

    @cached_property
    def rewards(self) -> np.ndarray:
        """(N,) with 0 for NaN, which some libraries write as filler."""
        return np.nan_to_num(as_rows(self.columns["rewards"][:]).reshape(-1))

    @cached_property
    def actions(self) -> np.ndarray:
        """(N, A) as they were saved."""
        return as_rows(self.columns["actions"][:])

    @cached_property
    def acts(self) -> np.ndarray:
        """(N,) true where the action is neither zero nor NaN."""
        return (np.abs(self.actions) > 0).any(axis=1)

    @cached_property
    def zero_rows(self) -> np.ndarray:
        """(N,) true where the observation, the action and the reward are all zero."""
        parts = blocks(self.observations, self.steps)
        seen = np.concatenate([as_rows(self.observations[rows]).any(axis=1) for rows in parts])
        return ~seen & ~self.acts & (self.rewards == 0)

    @cached_property
    def sample(self) -> np.ndarray:
        """The first observations, for the checks that go by appearance. Pictures give none."""
        if sum(size > 1 for size in self.observations.shape[1:]) > 1:
            return np.zeros((0, 1))
        rows = blocks(self.observations, min(self.steps, SAMPLE_ROWS))[0]
        seen = as_rows(self.observations[rows])[:, :SAMPLE_FEATURES]
        return np.nan_to_num(seen.astype(float), posinf=0, neginf=0)

    @property
    def is_d3rlpy(self) -> bool:
        return "discrete_action" in self.tree and "episode_terminals" in self.tree

    @property
    def library_layout(self) -> Layout:
        """The layout of the library whose keys the file has."""
        names = {key.rpartition("/")[2] for key in self.others}
        if self.next_key:  # then each row is a whole step
            return "d4rl"
        if "discrete_action" in self.tree and "version" not in self.tree:  # before d3rlpy 1
            return "late_rewards"
        if {"is_first", "is_last"} <= names or "next_step_type" in names:  # RLDS, TF-Agents
            return "rlds"
        return "dm_env" if "step_type" in names else "d4rl"

    def marks(self, keys: Iterable[str]) -> list[Mark]:
        """Of these keys, those that have a known name and its form."""
        found = []
        for key in dict.fromkeys(keys):
            role = self.role(key)
            ends = self._shown(key, role) if role and role is not Role.NEXT else None
            if role and ends is not None:
                found.append(Mark(key, role, ends))
        if not {Role.TERMINAL, Role.DONE} & {*map(self.role, self.others)}:
            return found
        # If it disagrees with the terminal flags, a key such as `masks` means something else.
        flagged = self.union(mark for mark in found if mark.role is not Role.CONTINUES)
        return [mark for mark in found if (mark.ends <= flagged).all()]

    def chosen_mark(self, word: str) -> Mark:
        """A key of no known name is taken to flag last rows."""
        key = word.removesuffix(LAST_OF_RUN)
        if child(self.tree, key) is None:
            raise InputError(
                f"{self.where} lacks {key}, which 'ends' names. It has {list_keys(self.tree)}. "
                "'ends' may also name step_limit."
            )
        if key == self.next_key and self.following is not None:
            return Mark(word, Role.NEXT, self.breaks)
        role = self.role(key) or Role.LAST
        ends = self._shown(key, role)
        if ends is None:
            checked(self.where, key, child(self.tree, key))
            raise InputError(
                f"{self.where}: '{key}' does not show where episodes end. Save it as one flag a "
                "step, or name another key in 'ends'."
            )
        return Mark(word, role, ends if word == key else ends & ~np.append(ends[1:], False))

    def union(self, marks: Iterable[Mark]) -> np.ndarray:
        """(N,) true on each row that any of these marks makes an episode's last."""
        return np.logical_or.reduce([np.zeros(self.steps, bool), *(mark.ends for mark in marks)])

    def _shown(self, key: str, role: Role) -> np.ndarray | None:
        column = child(self.tree, key)
        if key in self.keys.values():  # then any number but zero is a flag
            flags = read(self.where, key, column, 0, self.steps).reshape(-1) != 0
            return ends_shown(role, flags, self.steps)
        values = values_of(column, self.steps)
        return None if values is None else ends_shown(role, values, self.steps)


def _with_steps_at_the_root(tree: Tree) -> Tree:
    root = {name: child(tree, name) for name in tree}
    if isinstance(root.get("_meta"), Mapping):  # Tianshou's buffer
        root |= {name: child(root["_meta"], name) for name in root["_meta"]}
    # TorchRL keeps a step's reward and flags under `next`. Those at the root came before it.
    for name, joint in product(("reward", "done", "terminated", "truncated"), "/."):
        if child(tree, f"next{joint}{name}") is not None:
            root[name] = child(tree, f"next{joint}{name}")
    return root
