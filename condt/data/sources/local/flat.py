"""A file with one row a step and its episodes end to end, and the keys that mark them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from condt.config.sources import Keys
from condt.data.sources.local import signs
from condt.data.sources.local.arrays import Column, Tree, child, list_keys, size_of, walk
from condt.data.sources.local.columns import check_size, checked, find, read
from condt.data.sources.local.signs import ROLES, TERMINALS, Role, Sign, plain
from condt.errors import InputError

LAST_OF_RUN = ":last"  # after a key in a task's `ends`: of successive flags, only the last counts
CHOOSE = "Choose with 'ends' in the task's source, or --ends for condt inspect"


class FlatFile:
    def __init__(self, where: object, tree: Tree, keys: Keys) -> None:
        self.where, self.tree = where, tree
        named = keys.model_dump(exclude_none=True)
        # These keys are refused if malformed. Any other malformed key only gets a warning.
        usual = [key for key in ("terminals", "timeouts") if key not in named.values()]
        self.keys = named | {k: k for k in usual if k not in named and child(tree, k) is not None}
        advice = " Give a task's source the file's own names, as in 'keys: {observations: obs}'."
        self.columns = find(where, tree, self.keys, advice)
        rows = {self.keys[ours]: column.shape[0] for ours, column in self.columns.items()}
        self.steps = max(rows.values())
        check_size(where, self.steps, sum(map(size_of, self.columns.values())))
        if len(set(rows.values())) > 1:
            raise InputError(
                f"{where}: every key needs one row a step, but their lengths are {rows}."
            )

    def role(self, key: str) -> Role | None:
        ours = next((ours for ours, theirs in self.keys.items() if theirs == key), key)
        return ROLES.get(plain(ours))

    @cached_property
    def next_key(self) -> str | None:
        """The key of the next observations."""
        guesses = [key for key in self.keys.values() if self.role(key) is Role.NEXT]
        guesses += [f"next{joint}{self.keys['observations']}" for joint in "_/"]
        guesses += [key for key in self.tree if self.role(key) is Role.NEXT]
        return next((key for key in guesses if child(self.tree, key) is not None), None)

    def next_observations(self, key: str) -> Column:
        [column] = find(self.where, self.tree, {"next_observations": key}).values()
        if not signs.comparable(column, observations := self.columns["observations"]):
            raise InputError(f"{self.where}: '{key}' is {column.shape}, not {observations.shape}.")
        return column

    @cached_property
    def others(self) -> dict[str, Any]:
        """Every column that is not a part of the steps themselves."""
        taken = [self.keys[ours] for ours in ("observations", "actions", "rewards")]
        inside = tuple(f"{key.strip('/')}/" for key in (*taken, self.next_key) if key)
        return {key: column for key, column in walk(self.tree) if not f"{key}/".startswith(inside)}

    def signs_at_top(self) -> list[Sign]:
        return self._signs([*self.keys.values(), *(key for key in self.others if "/" not in key)])

    def signs_in_groups(self) -> list[Sign]:
        return self._signs(
            key for key in self.others if "/" in key and key not in self.keys.values()
        )

    def terminal_signs(self) -> list[Sign]:
        """The signs that tell a termination from a timeout, whichever keys end episodes."""
        roles = (*TERMINALS, Role.TIMEOUT)
        return self._signs(k for k in (*self.keys.values(), *self.tree) if self.role(k) in roles)

    def chosen_sign(self, word: str) -> Sign:
        """A key of no known name is taken to flag last rows."""
        key = word.removesuffix(LAST_OF_RUN)
        if (column := child(self.tree, key)) is None:
            raise InputError(
                f"{self.where} lacks {key}, which 'ends' names. It has {list_keys(self.tree)}. "
                "'ends' may also name step_limit."
            )
        role = Role.NEXT if key == self.next_key else self.role(key) or Role.LAST
        if role is Role.NEXT:
            following = self.next_observations(key)
            return Sign(word, role, signs.breaks(self.columns["observations"], following))
        if (ends := self._shown(key, role)) is None:
            checked(self.where, key, column)
            raise InputError(
                f"{self.where}: '{key}' does not show where episodes end. Save it as one flag a "
                "step, or name another key in 'ends'."
            )
        return Sign(word, role, ends if word == key else ends & ~np.append(ends[1:], False))

    def union(self, group: Iterable[Sign]) -> np.ndarray:
        """(N,) true on each row that any of these signs makes an episode's last."""
        return np.logical_or.reduce([np.zeros(self.steps, bool), *(sign.ends for sign in group)])

    def order_error(self, evidence: str) -> InputError:
        return InputError(
            f"{self.where}: its rows are not in time order, as {evidence}. Save one episode "
            f"after another. If they are in order, other keys must show the ends. {CHOOSE}."
        )

    def _signs(self, keys: Iterable[str]) -> list[Sign]:
        roles = {key: role for key in keys if (role := self.role(key)) and role is not Role.NEXT}
        shown = ((key, role, self._shown(key, role)) for key, role in roles.items())
        found = [Sign(key, role, ends) for key, role, ends in shown if ends is not None]
        if not {Role.TERMINAL, Role.DONE} & {*map(self.role, self.others)}:
            return found
        # If it disagrees with the terminal flags, a key such as `masks` means something else.
        flagged = self.union(sign for sign in found if sign.role is not Role.CONTINUES)
        return [sign for sign in found if (sign.ends <= flagged).all()]

    def _shown(self, key: str, role: Role) -> np.ndarray | None:
        column = child(self.tree, key)
        if key in self.keys.values():  # then any number but zero is a flag
            flags = read(self.where, key, column, 0, self.steps).reshape(-1) != 0
            return signs.ends_shown(role, flags, self.steps)
        if (values := signs.values_of(column, self.steps)) is None:
            return None
        ends = signs.ends_shown(role, values, self.steps)
        changes = ends.sum() if role is Role.EPISODE and ends is not None else 0
        if changes > self.steps / 2 and changes > 2 * len(np.unique(values)):
            raise self.order_error(f"'{key}' keeps coming back to the same episodes")
        return ends
