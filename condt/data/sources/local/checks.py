"""The signs that a flat file was misread. docs/data-files.md says which files get which checks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from condt.config.sources import Check
from condt.data.sources.local.flat import LAST_OF_RUN, FlatFile
from condt.data.sources.local.keys import COMPLETE, FLAGS, TERMINALS, Role, may_mark_other_ends
from condt.data.sources.local.rows import STEP_LIMIT, Split, lengths_of

SHORT = 5  # steps; where many episodes are this short, those of one step are no surprise
MOST_WORKERS = 64
IN_ORDER = "Save one episode after another, and each worker's rows apart"
WRAPPED = "Buffers that are unfilled, wrapped or joined do that: save only whole episodes"
NOT_TERMINALS = set(Role) - TERMINALS
SETTLED_BY_ENDS = {"order", "first_flag", "ends", "unknown_keys", "step_limit"}


class Fault(NamedTuple):
    name: Check  # in a task's `accept`
    cause: str
    lines: Sequence[str] = ()  # other ways to split the file, which advice.py tries


def faults_of(split: Split) -> list[Fault]:
    """A fault comes before those that it causes."""
    checks = [_filler_holds_values]
    if not split.file.is_d3rlpy:  # which marks its own episodes, but once had another layout
        checks += [_parts_left_out, _out_of_order, _padding, _keys_disagree, _unseen_resets]
    if not (split.file.is_d3rlpy or split.is_proven):  # these go by appearance
        checks += [_interleaved, _flags_on_first_rows, _one_step_episodes, _terminals_reset_nothing]
        checks += [_unknown_keys, _misplaced_resets, _filler_rows, _over_the_step_limit]
    faults = [fault for check in checks for fault in check(split)]
    return [fault for fault in faults if not (split.source.ends and fault.name in SETTLED_BY_ENDS)]


def _filler_holds_values(split: Split) -> Iterator[Fault]:
    usual = split.file.library_layout
    if not split.source.layout and usual != split.layout:
        row = "last" if usual == "rlds" else "first"
        yield Fault("layout", f"its keys suggest the layout {usual}, but {row} rows are no filler")


def _parts_left_out(split: Split) -> Iterator[Fault]:
    """Other actions and rewards, in another group or under names that differ in one word."""
    actions, rewards = (split.file.keys[ours].strip("/") for ours in ("actions", "rewards"))
    words = zip(re.split("[/_]", rewards), re.split("[/_]", actions), strict=False)
    old, new = next(((one, other) for one, other in words if one != other), (rewards, actions))
    for key in split.file.others:
        is_alike = old in key and key.count("_") == rewards.count("_")
        if is_alike and key.replace(old, new) in split.file.others:
            cause = f"'keys' reads '{rewards}', and leaves out other steps, such as '{key}'"
            yield Fault("other_parts", f"{cause}. To read them all, save the parts end to end")
            return


def _out_of_order(split: Split) -> Iterator[Fault]:
    file = split.file
    cause = "its rows are not in time order"
    if file.breaks.any() and not file.is_chained(split.flagged):
        yield Fault("order", f"{cause}: most of '{file.next_key}' are not the next row. {IN_ORDER}")
    for key, role, ends in split.used:
        changes_often = role is Role.EPISODE and ends.mean() > 0.5 and key in file.others
        if changes_often and ends.sum() > 2 * len(np.unique(file.others[key][:])):
            yield Fault("order", f"{cause}: '{key}' keeps coming back. {IN_ORDER}")
    may_go_on = split.tail or (split.ends_by(FLAGS).any() and not split.flagged[-1])
    if split.is_proven and may_go_on and file.following is not None:
        first = file.observations[:1]
        second_start = file.observations[split.rows[0] : split.rows[0] + 1]
        is_no_start = (first % 1).any() and not np.array_equal(first, second_start)
        if is_no_start and np.array_equal(file.following[file.steps - 1 :], first):
            yield Fault("order", f"{cause}: its last row leads to its first. {WRAPPED}")


def _padding(split: Split) -> Iterator[Fault]:
    file = split.file
    if split.is_proven:  # padding then begins and ends with a break, and a pause does not
        found = any(file.zero_rows[start:stop].all() for start, stop in split.spans if start < stop)
    else:
        zero = file.zero_rows[split.step_rows]
        # Keys that flag both first and last rows leave no room for padding between episodes.
        found = bool((zero[1:] & zero[:-1]).any()) and file.library_layout == "d4rl"
    # Where states and actions are whole numbers, a row of zeros can be a real step.
    if found and (not len(file.sample) or (file.sample % 1).any() or (file.actions % 1).any()):
        cause = "it has stretches of all-zero rows, which may be padding or steps at rest"
        yield Fault("zero_rows", cause, ["layout: padded"])


def _keys_disagree(split: Split) -> Iterator[Fault]:
    """A key that marks every end must mark them all, and so must the two flags together."""
    marks = [mark for mark in split.used if mark.ends[:-1].any()]
    groups = [([mark], split.flagged) for mark in marks if mark.role in COMPLETE]
    flags = [mark for mark in split.used if mark.role in FLAGS]
    has_both_keys = split.keys({Role.TIMEOUT}) and split.keys(TERMINALS)
    dones_time_out = split.limit in split.lengths[split.ends_by({Role.DONE})[split.flagged]]
    if (has_both_keys and split.ends_by(FLAGS).any()) or dones_time_out:
        due = split.flagged.copy()
        if not split.ends_by({Role.TIMEOUT})[:-1].any():  # converters may leave them all false
            due[split.flagged] = split.lengths < (split.limit or max(split.lengths)) - 1
            due &= split.file.breaks
        groups.append((flags, due))
    for group, due in groups:
        missed = (due & ~split.file.union(group))[:-1]
        if missed.any():
            showing = [mark.key for mark in marks if (mark.ends[:-1] & missed).any()]
            lacking = [mark.key for mark in group]
            cause = (
                f"its keys disagree: {_quoted(showing)} shows {missed.sum():,} ends that "
                f"{_quoted(lacking)} lacks, the first at row {missed.argmax():,}"
            )
            if (missed & split.file.breaks[:-1]).any():
                cause += f". {WRAPPED}"
            yield Fault("ends", cause, [_ends_line(lacking)])


def _unseen_resets(split: Split) -> Iterator[Fault]:
    """A reset leaves no break if time ran out in the starting state, as it may on a grid."""
    has_only_a_break = ~split.ends_by(set(Role) - {Role.NEXT})[split.flagged]
    if split.limit in split.lengths[has_only_a_break] and max(split.lengths) > split.limit:
        cause = "some of its episodes stop at the step limit, and others are longer"
        yield Fault("step_limit", cause, [_ends_line([*split.keys(), STEP_LIMIT])])


def _interleaved(split: Split) -> Iterator[Fault]:
    """Successive rows are unrelated in every feature, but rows some way apart are close."""
    runs = [split.file.sample[start:stop] for start, stop in _long_spans(split)[:200]]
    gaps: list[np.ndarray] = []
    for lag in range(1, MOST_WORKERS + 1):
        pairs = [np.abs(run[lag:] - run[:-lag]) for run in runs if len(run) > lag]
        if sum(map(len, pairs)) < 100:
            return
        gaps.append(np.concatenate(pairs).mean(axis=0))
        moving = gaps[0] > 0
        ratios = gaps[-1][moving] / gaps[0][moving]
        if not moving.any() or np.median(ratios) > 1.5:  # the rows drift apart, as in time order
            return
        if ratios.min() > 0 and ratios.max() < 1 and np.median(ratios) < 0.5:
            if (gaps[0] >= 0.3 * np.concatenate(runs).std(axis=0)).all():  # or else it is a gait
                yield Fault("interleaved", f"it seems {lag} workers are interleaved. {IN_ORDER}")
            return


def _flags_on_first_rows(split: Split) -> Iterator[Fault]:
    for key, role, ends in split.used:
        if role in (*FLAGS, Role.LAST) and ends.any():
            first, *later = lengths_of(ends)
            is_lone = first == 1 and 1 not in later and (not later or np.median(later) > SHORT)
            follows_breaks = ends[1:].any() and np.array_equal(ends[1:], split.file.breaks[:-1])
            if follows_breaks or (is_lone and not ends[-1] and not _confirmed(split)[0]):
                cause = f"'{key}' seems to flag each episode's first row, and not its last"
                yield Fault("first_flag", cause, [_starts_line(key)] if ends[0] else [])


def _one_step_episodes(split: Split) -> Iterator[Fault]:
    fraction = split.flagged.mean()
    if not split.source.ends and (split.limit or 0) > SHORT and 0.9 < fraction < 1:
        cause = f"{_quoted(split.rule)} ends an episode on {fraction:.0%} of the rows"
        yield Fault("one_step", f"{cause}. If it is true where one continues, name it 'masks'")
    lone = (split.lengths == 1) & ~_confirmed(split)[split.flagged]
    if split.layout == "padded":
        lone &= ~split.file.zero_rows[split.flagged]
    longer = split.lengths[split.lengths > 1]
    are_many = lone.sum() > max(1, 2 * (longer <= SHORT).sum())
    stand_out = are_many and len(longer) and np.median(longer) > SHORT
    if stand_out and (lone.mean() >= 0.1 or (lone[1:] & lone[:-1]).any()):
        cause = (
            f"{_quoted(split.rule)} gives {lone.sum():,} episodes of one step among long ones, as "
            "when every step at a goal is flagged, or workers are interleaved"
        )
        runs = [m.key + LAST_OF_RUN for m in split.used if m.role in TERMINALS and m.ends.any()]
        rest = split.keys(NOT_TERMINALS)
        yield Fault("one_step", cause, [_ends_line(rest or [STEP_LIMIT]), _ends_line(runs + rest)])


def _terminals_reset_nothing(split: Split) -> Iterator[Fault]:
    """A reset between two timeouts would have restarted the clock, and so moved the second."""
    shown = split.ends_by(NOT_TERMINALS)
    if shown.sum() < 3 or np.ptp(lengths_of(shown)) > 1:
        return
    # Equal lengths suggest a clock that restarts, unless a mask of valid rows cut them.
    timed_out = split.lengths[shown[split.flagged]]
    masked = (split.ends_by({Role.CONTINUES}) & ~shown).any()
    if np.ptp(timed_out) > 1 or (masked and timed_out[0] != split.limit):
        flags = _quoted(split.keys(TERMINALS))
        cause = f"{flags} seems to reset nothing, because the other ends are evenly spaced"
        yield Fault("ends", cause, [_ends_line(split.keys(NOT_TERMINALS))])


def _unknown_keys(split: Split) -> Iterator[Fault]:
    for key in sorted(split.file.others.keys() - {mark.key for mark in split.found}):
        is_needed = bool(split.limited and split.file.role(key))  # nothing else shows timeouts
        if may_mark_other_ends(key, split.file.others[key], split.ends, is_needed):
            lines = [_ends_line([key]), _starts_line(key)]
            yield Fault("unknown_keys", f"'{key}' may mark episodes, and it was not used", lines)


def _misplaced_resets(split: Split) -> Iterator[Fault]:
    """The observations jump at a reset, which should lie between two episodes."""
    starts, stops = split.spans.T
    if split.has_final_rows:
        stops = stops + 1
    is_usable = (stops - starts > 1) & (stops <= len(split.file.sample))
    pairs = is_usable[:-1] & is_usable[1:]
    if pairs.sum() < 3:
        return
    lasts = stops[:-1][pairs] - 1
    firsts = starts[1:][pairs]
    before = _distances(split.file, lasts - 1, lasts)
    between = _distances(split.file, lasts, firsts)
    after = _distances(split.file, firsts, firsts + 1)
    # In an episode of two rows, one move is both the first and the last.
    is_long = stops - starts > 2
    if _is_larger(before, np.maximum(between, np.where(is_long[1:][pairs], after, 0))):
        yield Fault("resets", "its observations jump to a new start on each flagged row")
    if _is_larger(after, np.maximum(between, np.where(is_long[:-1][pairs], before, 0))):
        yield Fault("resets", "its observations jump to a new start after each first row")


def _filler_rows(split: Split) -> Iterator[Fault]:
    spans = _long_spans(split)
    if not len(spans):
        return
    firsts = spans[:, 0]
    lasts = spans[:, 1] - 1
    inner = np.concatenate([np.arange(start + 1, stop - 1) for start, stop in spans])
    actions = split.file.actions[split.late[0] :]
    acts = split.file.acts[split.late[0] :]
    paid = split.rewards != 0
    are_choices = actions.shape[1] == 1 and not (actions[inner] % 1).any()  # then 0 is an action

    def are_blank(rows: np.ndarray) -> bool:
        is_rare = np.isnan(actions[rows]).all() or (not are_choices and acts[inner].mean() > 0.9)
        return bool(is_rare and not (paid[rows] | acts[rows]).any())

    def alone_unpaid(rows: np.ndarray, beside: np.ndarray) -> bool:
        are_unpaid = len(rows) > 1 and not paid[rows].any()
        return bool(are_unpaid and min(paid[beside].mean(), paid[inner].mean()) > 0.9)

    # The file's first episode follows no reset, so it may have no such row.
    is_filler = are_blank(firsts) or alone_unpaid(firsts[1:], firsts[1:] + 1)
    if is_filler and split.layout not in ("dm_env", "late_rewards", "reset_step"):
        yield Fault("first_rows", "each episode's first row looks like filler")
    # Many tasks pay nothing for the step that terminates them.
    doubted = ~np.isin(lasts, split.spans[split.terminated, 1] - 1)
    if split.step_limit and all(mark.role not in FLAGS for mark in split.found):
        doubted &= lasts - firsts + 1 >= split.step_limit
    doubted |= len(lasts) > 4 and not acts[lasts].any()
    if are_blank(lasts) or alone_unpaid(lasts[doubted], lasts[doubted] - 1):
        yield Fault("last_rows", "each episode's last row looks like filler")
    elif paid[lasts - 1].sum() == paid[[*firsts, *inner, *lasts]].sum() > 1:
        yield Fault("last_rows", "each episode's only reward is one row before its last row")


def _over_the_step_limit(split: Split) -> Iterator[Fault]:
    if not split.limit:
        return
    keys = split.keys()
    lines = [_ends_line(keys if split.limited else [*keys, STEP_LIMIT])]
    cause = f"by {_quoted(keys)} it has episodes longer than the step limit"
    tail = split.file.steps - split.lengths.sum()
    long = split.lengths[split.lengths > split.limit]
    if split.limited:
        # A file that stops where the limit ends an episode confirms the limit.
        if (len(long) or tail > split.limit) and (not tail or tail % split.limit):
            yield Fault("step_limit", f"{cause}, and nothing shows timeouts", lines)
        return
    falls = split.ends_by({Role.TERMINAL, Role.CONTINUES})
    if not split.keys({Role.TERMINAL, Role.CONTINUES}):
        falls = split.ends_by({Role.DONE}) & ~split.ends_by({Role.TIMEOUT, Role.NEXT})
    shows_timeouts = (split.flagged & ~falls).any() or split.ends_by(COMPLETE).any()
    seem_joined = len(long) and not (shows_timeouts and (long % split.limit).any())
    if seem_joined and not _runs_on(split.file, split.cuts()):
        yield Fault("step_limit", f"{cause}, as if timeouts are missing", lines)
    if split.tail > max([split.limit, *split.lengths]):
        cause = f"its last {split.tail:,} rows have no end flag, and are too many for one episode"
        yield Fault("long_tail", f"{cause}. {WRAPPED}", lines)


def _is_larger(these: np.ndarray, those: np.ndarray) -> bool:
    """Three times as large in every episode, or larger in far more of them than by chance."""
    lead = np.sign(these - those).sum()
    is_usual = lead > 2.5 * np.sqrt((these != those).sum()) and these.mean() > 1.5 * those.mean()
    return bool(is_usual or (these > 3 * those).mean() > 0.9)


def _distances(file: FlatFile, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between observations, in units of the mean change from one row to the next."""
    usual = np.abs(np.diff(file.sample, axis=0)).mean(axis=0)
    moving = usual > 0
    gaps = np.abs(file.sample[rows] - file.sample[others])
    return (gaps[:, moving] / usual[moving]).sum(axis=1) / max(moving.sum(), 1)


def _runs_on(file: FlatFile, ends: np.ndarray) -> bool:
    """Whether the observations change smoothly after these rows, so that nothing was reset."""
    rows = np.flatnonzero(ends[: max(len(file.sample) - 1, 0)])
    if not len(rows):
        return False
    every = np.arange(len(file.sample))
    unrelated = _distances(file, every, np.random.default_rng(0).permutation(every)).mean()
    return bool(np.median(_distances(file, rows, rows + 1)) < min(2, unrelated / 3))


def _long_spans(split: Split) -> np.ndarray:
    """Very short episodes have no inner rows to compare with their first and last."""
    return split.spans[split.spans[:, 1] - split.spans[:, 0] > 3]


def _confirmed(split: Split) -> np.ndarray:
    """(N,) the ends that more than a flag shows, or that the task chose from terminal flags."""
    chosen = TERMINALS if split.source.ends else set()
    return split.ends_by({Role.NEXT, Role.EPISODE, Role.LENGTH} | chosen)


def _ends_line(keys: Iterable[str]) -> str:
    return f"ends: [{', '.join(keys)}]"


def _starts_line(key: str) -> str:
    return f"keys: {{episode_starts: {key}}}"


def _quoted(keys: Iterable[str]) -> str:
    return " and ".join(f"'{key}'" for key in keys)
