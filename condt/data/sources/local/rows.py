"""Splits a flat file into episodes, by the rules in docs/data-files.md."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from condt.config.sources import FileSource
from condt.data.sources.local.arrays import Column, holds_objects, list_keys
from condt.data.sources.local.columns import as_rows, checked, is_placeholder
from condt.data.sources.local.flat import FlatFile
from condt.data.sources.local.keys import COMPLETE, FLAGS, TERMINALS, Mark, Role
from condt.errors import InputError

STEP_LIMIT = "step_limit"  # beside the file's keys, a word that a task's `ends` may hold
# The layouts with one row more than steps, and by how many rows their actions and rewards are late.
LATE = {"dm_env": (1, 1), "late_rewards": (0, 1), "rlds": (0, 0)}


class Split:
    """A flat file's episodes. It takes every key at its word; checks.py then looks for faults."""

    def __init__(self, file: FlatFile, step_limit: int | None, source: FileSource) -> None:
        self.file = file
        self.step_limit = step_limit
        self.source = source
        self.layout = source.layout or file.library_layout
        self.found = [*map(self._in_place, self._find())]  # the marks of the file
        self.used = self._use()  # and those that end episodes
        self.limited = STEP_LIMIT in source.ends if source.ends else not _show_timeouts(self.found)
        self.flagged = file.union(self.used)
        self.lengths = lengths_of(self.flagged)  # in rows, before any cut at the step limit
        if not (source.layout or self._has_its_filler()):
            self.layout = "d4rl"
        self.late = LATE.get(self.layout, (0, 0))
        self.has_final_rows = self.layout in (*LATE, "reset_step")
        self.limit = step_limit + 1 if step_limit and self.has_final_rows else step_limit  # in rows
        self.ends = self.flagged | self.cuts() if self.limited else self.flagged.copy()
        self.ends[-1] |= not self.limited and self._tail_is_whole()
        self.rows = np.flatnonzero(self.ends) + 1  # the row after each episode's last
        if not len(self.rows):
            raise InputError(f"{file.where} holds no finished episode. Flag each one's last row.")
        self._is_chained = file.is_chained(self.ends)
        self.tail = file.steps - int(self.rows[-1])
        self.terminated = self._terminal_flags()[self.rows - 1]

    @property
    def rule(self) -> list[str]:
        """As a task's `ends` would say it."""
        return [*self.keys(), STEP_LIMIT] if self.limited else self.keys()

    def keys(self, roles: Collection[Role] = tuple(Role)) -> list[str]:
        return [mark.key for mark in self.used if mark.role in roles]

    def ends_by(self, roles: Collection[Role]) -> np.ndarray:
        return self.file.union(mark for mark in self.used if mark.role in roles)

    @cached_property
    def spans(self) -> np.ndarray:
        """(E, 2) the rows of each episode's observations, without filler. Some may be empty."""
        starts = np.append(0, self.rows[:-1])
        stops = self.rows - 1 if self.layout in LATE else self.rows
        if self.layout == "reset_step":
            starts[1:] += 1
        if self.layout == "padded":
            real = np.concatenate([[-1], np.flatnonzero(~self.file.zero_rows), [self.file.steps]])
            starts = real[real.searchsorted(starts)]
            stops = real[real.searchsorted(stops) - 1] + 1
        return np.stack([starts, np.maximum(starts, stops)], axis=1)

    @cached_property
    def step_rows(self) -> np.ndarray:
        """The rows of all spans, end to end."""
        return np.concatenate([np.arange(start, stop) for start, stop in self.spans])

    @cached_property
    def rewards(self) -> np.ndarray:
        """(N,) the reward that followed each row's observation."""
        return np.roll(self.file.rewards, -self.late[1])

    def cuts(self) -> np.ndarray:
        """(N,) true on each unflagged row that is a multiple of the step limit after a flag."""
        if not self.limit:
            raise InputError(
                f"{self.file.where} has no 'timeouts', so its step limit is needed: give --env."
            )
        rows = np.arange(1, self.file.steps + 1)
        starts = np.maximum.accumulate(np.append(0, rows * self.flagged)[:-1])
        if self.layout == "reset_step":
            starts[starts == 0] = -1  # the first episode has no filler
        return ~self.flagged & ((rows - starts) % self.limit == 0)

    def final(self, stop: int) -> tuple[Column | None, int]:
        """The column and row of the final observation of the span that stops here, if any."""
        file = self.file
        if self.has_final_rows:
            return file.observations, stop
        # Some writers save the next episode's start in its place.
        is_last_and_true = stop == file.steps and (self.is_proven or len(self.rows) == 1)
        is_true = file.breaks[stop - 1] or is_last_and_true
        return file.following if is_true and self._is_chained else None, stop - 1

    @cached_property
    def has_copied_finals(self) -> bool:
        """Whether episodes that differ all end in one observation, which is no cell of a grid."""
        stops = [stop for start, stop in self.spans[:100] if start < stop < self.file.steps]
        if not (self.has_final_rows and stops):
            return False
        pairs = np.array([as_rows(self.file.observations[stop - 1 : stop + 1]) for stop in stops])
        lasts_differ, finals_differ = (pairs != pairs[0]).any(axis=(0, 2))
        return bool(lasts_differ and not finals_differ and (pairs[0, 1] % 1).any())

    @cached_property
    def is_proven(self) -> bool:
        """Whether most ends of each key have a final observation that is not in the next row.

        Placeholders prove nothing, nor do next observations that were copied from the rows.
        """
        file = self.file
        if file.following is None or not self._is_chained:
            return False
        known = self.flagged[:-1].copy()
        for row in np.flatnonzero(known):
            own = slice(row, row + 1)
            known[row] = not is_placeholder(file.following[own], file.observations[own])
        shown = [file.breaks[:-1][mark.ends[:-1] & known] for mark in self.used]
        return bool(known.any()) and all(own.mean() > 0.5 for own in shown if len(own))

    def _in_place(self, mark: Mark) -> Mark:
        if self.layout == "late_flags" and mark.role in (*FLAGS, Role.LAST):
            return mark._replace(ends=np.append(mark.ends[1:], False))
        return mark

    def _find(self) -> list[Mark]:
        file = self.file
        named = [*file.keys.values()]
        if self.source.ends:  # these still tell a termination from a timeout
            return file.marks(key for key in (*named, *file.tree) if file.role(key) in FLAGS)
        found = file.marks([*named, *(key for key in file.others if "/" not in key)])
        if not _show_timeouts(found):  # otherwise a key such as `infos/done` may mean anything
            found += file.marks(key for key in file.others if "/" in key and key not in named)
        if file.next_key and file.breaks.any() and file.is_chained(file.union(found)):
            found.append(Mark(file.next_key, Role.NEXT, file.breaks))
        if not _show_timeouts(found):  # then a key that cannot be read is the likely cause
            for key, column in file.others.items():
                if "/" not in key and file.role(key) and holds_objects(column):
                    checked(file.where, key, column)
        if not found:
            raise InputError(
                f"{file.where} lacks terminals, and any other sign of where its episodes end. It "
                f"has {list_keys(file.tree)}. Add 'ends: [KEY]' to the task's source for a key "
                f"that flags last rows, or 'ends: [{STEP_LIMIT}]'."
            )
        return found

    def _use(self) -> list[Mark]:
        if self.source.ends:
            words = [word for word in self.source.ends if word != STEP_LIMIT]
            return [self._in_place(self.file.chosen_mark(word)) for word in words]
        if self.file.is_d3rlpy:  # as d3rlpy splits
            return [mark for mark in self.found if mark.role not in TERMINALS]
        if self.layout in LATE and any(mark.role in COMPLETE for mark in self.found):
            # A filler row's discount means nothing.
            return [mark for mark in self.found if mark.role is not Role.CONTINUES]
        return self.found

    def _has_its_filler(self) -> bool:
        """Whether the values that the library's layout would drop are all zero or NaN."""
        if self.layout not in LATE:
            return True
        rows = self.flagged if self.layout == "rlds" else np.append(True, self.flagged[:-1])
        if self.layout == "dm_env" and self.file.acts[rows].any():
            return False
        return not self.file.rewards[rows].any()

    def _tail_is_whole(self) -> bool:
        """A mark between two rows, such as a break, cannot flag the file's last row.

        The last episode then counts, unless it is shorter than a time limit that the others show.
        """
        if self.ends_by({Role.TIMEOUT, Role.LAST}).any():
            return False
        if self.keys({Role.STEP_TYPE}) and self.layout in LATE:
            return False
        tail = self.file.steps - self.lengths.sum()
        others = self.lengths[~self.ends_by(TERMINALS)[self.flagged]]
        if not len(others):
            return tail == self.limit and not self.keys({Role.TIMEOUT})
        steady = len(others) > 1 and np.ptp(others) <= 1
        timed = steady or abs(others - (self.limit or -1)).max() <= 1
        return bool(not timed or tail >= others.min())

    def _terminal_flags(self) -> np.ndarray:
        marks = [*self.found, *self.used]
        for mark in marks:
            if mark.role is Role.TERMINAL:
                return mark.ends
        for mark in marks:
            if mark.role is Role.CONTINUES:  # RLDS's last row has no discount
                return np.roll(mark.ends, 1) if self.layout == "rlds" else mark.ends
        done = self.file.union(mark for mark in marks if mark.role is Role.DONE)
        return done & ~self.file.union(mark for mark in marks if mark.role is Role.TIMEOUT)


def _show_timeouts(marks: list[Mark]) -> bool:
    """If no mark can show where time ran out, only the step limit can."""
    terminal = next((mark.ends for mark in marks if mark.role is Role.TERMINAL), None)
    for _, role, ends in marks:
        if role in (Role.TIMEOUT, Role.NEXT) or (role in COMPLETE and ends.any()):
            return True
        if role is Role.DONE and (ends[-1] if terminal is None else (ends > terminal).any()):
            return True
    return False


def lengths_of(ends: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(ends), prepend=-1)
