"""Where the episodes of a flat file end. docs/data.md gives the rule in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from condt.data.sources.local import signs
from condt.data.sources.local.arrays import list_keys
from condt.data.sources.local.flat import CHOOSE, LAST_OF_RUN, FlatFile
from condt.data.sources.local.signs import COMPLETE, TERMINALS, Role, Sign
from condt.errors import InputError

STEP_LIMIT = "step_limit"  # beside the file's keys, a word that a task's `ends` may hold
LONG_RUN = 10  # so many successive terminal flags are hardly episodes of one step


class Ends(NamedTuple):
    rows: list[int]  # the row after each episode's last
    terminated: list[bool]  # whether each reached an end of its own
    rule: str  # as a task's `ends` would say it
    warnings: list[str]


def find_ends(file: FlatFile, limit: int | None, chosen: Sequence[str] | None = None) -> Ends:
    """By the keys that a task has `chosen`, or else by every sign that the file gives."""
    if not file.steps:
        raise InputError(f"{file.where} holds no finished episode, and no row.")
    warnings: list[str] = []
    if chosen:
        used = [file.chosen_sign(word) for word in chosen if word != STEP_LIMIT]
        found, limited = [*file.terminal_signs(), *used], STEP_LIMIT in chosen
    else:
        found = file.signs_at_top()
        if not _shows_timeouts(found):  # a key such as `infos/done` may mean anything
            found += file.signs_in_groups()
        found = _without_incomplete(file, found, warnings)
        found += _breaks(file, found, warnings)
        used, limited = _without_false_terminals(file, found, warnings), not _shows_timeouts(found)
    ends = file.union(used)
    if limited and limit:
        ends = within_limit(ends, limit)
    if not chosen:
        warnings += _unused_keys(file, found, ends, limited)
        warnings += _disagreements(file, used, ends, limit)
    if limited and not limit:
        raise InputError(
            f"{file.where} has no 'timeouts', so its step limit is needed: give --env."
        )
    if not limited and _ends_with_a_whole_episode(used, ends, limit):
        ends[-1] = True
    rows = np.flatnonzero(ends) + 1
    if not len(rows):
        raise InputError(f"{file.where} holds no finished episode. Flag each episode's last row.")
    if tail := file.steps - rows[-1]:
        warnings.append(f"dropped the last {tail} rows, an episode with no end flag.")
    rule = ", ".join([sign.key for sign in used] + [STEP_LIMIT] * limited)
    return Ends(rows.tolist(), _terminated(file, found)[rows - 1].tolist(), rule, warnings)


def _without_incomplete(file: FlatFile, found: list[Sign], warnings: list[str]) -> list[Sign]:
    """A key that misses most timeouts does not show every end, whatever its name suggests."""
    timeouts = file.union(sign for sign in found if sign.role is Role.TIMEOUT)[:-1]
    kept = []
    for sign in found:
        missed = (timeouts & ~sign.ends[:-1]).sum() > timeouts.sum() / 2
        if missed and sign.role in (*COMPLETE, Role.CLOCK) and sign.ends[:-1].any():
            warnings.append(f"'{sign.key}' misses most timeouts, so it was not used. {CHOOSE}.")
        else:
            kept.append(sign)
    return kept


def _breaks(file: FlatFile, found: list[Sign], warnings: list[str]) -> list[Sign]:
    """The sign that the next observations give, if they give one."""
    if not (key := file.next_key):
        return []
    try:
        observations, following = file.columns["observations"], file.next_observations(key)
    except InputError:
        warnings.append(f"'{key}' is not saved as the observations are, so it was not used.")
        return []
    ends = signs.breaks(observations, following)
    unflagged = ~file.union(found)[:-1]
    if ends[:-1][unflagged].sum() <= unflagged.sum() / 2:
        return [Sign(key, Role.NEXT, ends)] if ends.any() else []
    fault = f"most of '{key}' are not the next row's observation"
    if not _shows_timeouts(found) or signs.lead_to_other_rows(observations, following):
        raise file.order_error(fault)
    warnings.append(f"{fault}, so it was not used. Check that the rows are in order.")
    return []


def _without_false_terminals(file: FlatFile, found: list[Sign], warnings: list[str]) -> list[Sign]:
    """All the signs, but for terminal flags after which the episode evidently continues."""
    terminals = [sign for sign in found if sign.role in TERMINALS]
    others = [sign for sign in found if sign.role not in TERMINALS]
    shown, flagged = file.union(others), file.union(terminals)
    if not (alone := flagged & ~shown)[:-1].any():
        return found
    flags, rest = (_quoted(sign.key for sign in group) for group in (terminals, others))
    without = [sign.key for sign in others] or [STEP_LIMIT]
    every, last = ([sign.key + suffix for sign in terminals] for suffix in ("", LAST_OF_RUN))
    complete = any(sign.role in COMPLETE and sign.ends[:-1].any() for sign in others)
    runs_on = any(sign.role is Role.NEXT for sign in others)
    if complete or _episode_continues(alone, shown, runs_on):
        warnings.append(
            f"{flags} flags {alone.sum():,} rows that end no episode by {rest}, and they were not "
            f"taken as ends. {CHOOSE}: {_listed(without)} for this reading, or "
            f"{_listed(every + without)} to end at every flag."
        )
        return others
    choice = f"{CHOOSE}: {_listed(without)} if episodes continue after a flag"
    if (repeats := (alone[1:] & (flagged | shown)[:-1]).sum()) and not flagged.all():
        warnings.append(
            f"{flags} flags rows just after an end, which gave {repeats:,} episodes of one step. "
            f"{choice}, or {_listed(last + without)} to end where each run of flags does."
        )
    elif _is_steady(shown, 3):
        warnings.append(
            f"{flags} flags {alone.sum():,} rows, which were taken as ends, though the ends by "
            f"{rest} are evenly spaced as if nothing had been reset. {choice}."
        )
    return found


def _unused_keys(file: FlatFile, found: list[Sign], ends: np.ndarray, limited: bool) -> list[str]:
    """Warn of unused keys that look like boundaries, and refuse to guess if one may be needed."""
    ambiguous, known = [], {sign.key for sign in found}
    for key, column in file.others.items():
        if getattr(column, "shape", None) == ():  # one number, such as a count of episodes
            continue
        if key not in known and signs.looks_like_a_boundary(key):
            values = signs.values_of(column, file.steps)
            if file.role(key) if values is None else not signs.agrees(values, ends):
                ambiguous.append(key)
    doubt = f"{_quoted(ambiguous)} may mark episodes, and condt cannot tell how"
    advice = f"{CHOOSE}; a key of an unknown name is then taken to flag last rows."
    if limited and any("/" not in key for key in ambiguous):
        raise InputError(f"{file.where}: {doubt}. {advice}")
    if not found:
        raise InputError(
            f"{file.where} lacks terminals, and any other sign of where its episodes end. It has "
            f"{list_keys(file.tree)}. {advice} '{STEP_LIMIT}' cuts it at the step limit."
        )
    return [f"{doubt}. It was not used. {advice}"] if ambiguous else []


def _disagreements(
    file: FlatFile, used: list[Sign], ends: np.ndarray, limit: int | None
) -> Iterator[str]:
    """Check for episode ends that the file's keys may have missed."""
    flags = [sign for sign in used if sign.role in (*TERMINALS, Role.TIMEOUT)]
    timeouts = [sign for sign in used if sign.role is Role.TIMEOUT]
    flagged = bool(timeouts) and any(sign.role in TERMINALS for sign in used)
    for group in [[sign] for sign in used if sign.role in COMPLETE] + [flags] * flagged:
        if (missed := (ends & ~file.union(group))[:-1]).any():
            by = _quoted(sign.key for sign in used if (sign.ends[:-1] & missed).any())
            yield (
                f"{by or 'the step limit'} shows {missed.sum():,} ends that are not in "
                f"{_quoted(sign.key for sign in group)}, and they were taken as ends. {CHOOSE}."
            )
    if len(used) == 1 and used[0].role is Role.DONE and ends[0] and not ends[-1]:
        yield (
            f"'{used[0].key}' flags the file's first row and not its last. If it marks where "
            f"episodes begin, give the source 'keys: {{episode_starts: {used[0].key}}}'."
        )
    # A key of timeouts that flags no row may be a placeholder.
    if limit and not file.union(timeouts).any() and (longer := (_lengths(ends) > limit).sum()):
        yield (
            f"{longer:,} episodes outlast the step limit of {limit:,}, and were kept whole. "
            f"{CHOOSE}: {_listed([*(sign.key for sign in used), STEP_LIMIT])} cuts them."
        )


def _terminated(file: FlatFile, found: list[Sign]) -> np.ndarray:
    for role in (Role.TERMINAL, Role.CONTINUES):
        if flags := [sign for sign in found if sign.role is role]:
            return flags[0].ends
    done = file.union(sign for sign in found if sign.role is Role.DONE)
    return done & ~file.union(sign for sign in found if sign.role is Role.TIMEOUT)


def within_limit(ends: np.ndarray, limit: int) -> np.ndarray:
    """`ends`, and every row that is a multiple of `limit` steps after one."""
    rows = np.arange(1, len(ends) + 1)
    starts = np.maximum.accumulate(np.append(0, rows * ends)[:-1])
    return ends | ((rows - starts) % limit == 0)


def _shows_timeouts(found: list[Sign]) -> bool:
    """If no sign shows where time ran out, only the step limit can."""
    terminal = next((sign.ends for sign in found if sign.role is Role.TERMINAL), None)
    for _, role, ends in found:
        if role in (Role.TIMEOUT, Role.NEXT) or (role in COMPLETE and ends.any()):
            return True
        if role is Role.DONE and terminal is None and ends[-1]:
            return True
        if role is Role.CLOCK and terminal is None:
            return True
        comparable = role in (Role.DONE, Role.CLOCK) and terminal is not None
        if comparable and (ends >= terminal)[:-1].all() and (ends > terminal).any():
            return True
    return False


def _episode_continues(flags: np.ndarray, ends: np.ndarray, runs_on: bool) -> bool:
    """Whether terminal `flags` mark time spent at a goal, within episodes that have these `ends`.

    `runs_on` says that the next observations show no break after them.
    """
    if not ends.any() or (flags | ends).all():
        return False
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    runs = edges[1::2] - edges[::2]
    if runs.max() == 1:
        return runs_on and _is_steady(ends, 3)
    return bool(_is_steady(ends, 2) or (runs.max() >= LONG_RUN and runs.mean() > 2))


def _is_steady(ends: np.ndarray, fewest: int) -> bool:
    """A reset between two timeouts would have restarted the clock, and so moved the second."""
    lengths = _lengths(ends)
    return bool(len(lengths) >= fewest and np.ptp(lengths) <= 1)


def _ends_with_a_whole_episode(used: list[Sign], ends: np.ndarray, limit: int | None) -> bool:
    """A sign that lies between two rows, such as a break, cannot mark the file's last."""
    if any(sign.role in (Role.TIMEOUT, Role.LAST) and sign.ends.any() for sign in used):
        return False
    lengths, unflagged = _lengths(ends), ends.copy()
    for sign in used:
        unflagged &= ~(sign.ends & (sign.role in TERMINALS))
    tail, like_it = len(ends) - lengths.sum(), lengths[unflagged[ends]]
    if not len(like_it):
        return tail == limit and all(sign.role is not Role.TIMEOUT for sign in used)
    timed = (len(like_it) > 1 and np.ptp(like_it) <= 1) or abs(like_it - (limit or -1)).max() <= 1
    return bool(not timed or tail >= like_it.min())


def _lengths(ends: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(ends), prepend=-1)


def _quoted(keys: Iterable[str]) -> str:
    return " and ".join(f"'{key}'" for key in keys)


def _listed(words: Iterable[str]) -> str:
    return f"[{', '.join(words)}]"
