"""Refuses a flat file that fails a check, and suggests the other readings that pass them all."""

from contextlib import suppress

import numpy as np

from condt.config.sources import FileSource
from condt.config.yaml_files import parse_yaml
from condt.data.sources.local.checks import SHORT, Fault, faults_of
from condt.data.sources.local.flat import FlatFile
from condt.data.sources.local.keys import COMPLETE, Role
from condt.data.sources.local.reader import StepReader
from condt.data.sources.local.rows import Split, lengths_of
from condt.errors import InputError

SIGNS_OF_LATE_FLAGS = ("first_flag", "resets", "last_rows")
WHEN = {
    "layout: dm_env": "If a row holds the action and reward that led to it",
    "layout: late_rewards": "If a row holds the reward that led to it, as Dreamer's do",
    "layout: late_flags": "If the flags mark first rows, as CleanRL's do",
    "layout: rlds": "If each last row holds only the final observation",
    "layout: reset_step": "If the row after each end is spent on the reset",
    "layout: padded": "If the all-zero rows are padding",
}


def check_split(split: Split, reader: StepReader) -> None:
    faults = faults_of(split)
    lines = [line for fault in faults for line in fault.lines]
    for name, cause, _ in faults:
        advice = []
        if name not in split.source.accept:
            advice = _advice(split, _layout_lines(split, faults)) or _advice(split, lines)
        message = " ".join([f"{cause}.", *advice])
        reader.refuse(split.file.where, name, message, len(split.step_rows), _outcome(split))


def _layout_lines(split: Split, faults: list[Fault]) -> list[str]:
    """A row that never has an action, or else a library's keys, show which layouts can be meant."""
    file = split.file
    if split.is_proven:  # then every row is a step
        return []
    if not file.acts[split.rows - 1].any():
        layouts = ["rlds", "late_rewards"]
    elif not file.acts[np.append(0, split.rows[:-1])].any():
        layouts = ["dm_env"]
    elif file.library_layout != "d4rl":
        layouts = [file.library_layout, "late_rewards"]
    else:
        layouts = ["reset_step", "late_rewards", "rlds"]
        ends_seem_late = any(fault.name in SIGNS_OF_LATE_FLAGS for fault in faults)
        if ends_seem_late and not split.flagged[0]:  # or else they are `episode_starts`
            layouts.append("late_flags")
    return [f"layout: {layout}" for layout in layouts]


def _advice(split: Split, lines: list[str]) -> list[str]:
    """Each line is tried as a task's file would give it."""
    advice = []
    for line in dict.fromkeys(lines):
        given = split.source.model_dump(exclude_defaults=True)
        added = parse_yaml(line.encode(), line)
        keys = given.get("keys", {}) | added.get("keys", {})
        with suppress(InputError):  # the file cannot be read in that way at all
            source = FileSource(**given | added | {"keys": keys})
            file = FlatFile(split.file.where, split.file.tree, source.keys)
            tried = Split(file, split.step_limit, source)
            if _loses_nothing(tried) and all(f.name in source.accept for f in faults_of(tried)):
                when = WHEN.get(line, "To split it another way")
                advice.append(f"{when}, add '{line}'{_outcome(tried)}.")
    return advice


def _loses_nothing(split: Split) -> bool:
    """Whether it keeps every reward, leaves no stray row, and joins no steps over a break."""
    paid = np.count_nonzero(split.file.rewards[: split.rows[-1]])
    kept = np.count_nonzero(split.rewards[split.step_rows])
    lengths = lengths_of(split.ends)
    has_stray_row = 1 in lengths[[0, -1]] and np.median(lengths) > SHORT
    # Only a key that shows timeouts can vouch for a long episode, and one row over is filler.
    over = 0 if split.source.ends else lengths.max() - (split.limit or np.inf)
    is_too_long = over == 1 or (over > 0 and not split.ends_by({Role.TIMEOUT, *COMPLETE}).any())
    joins = (split.file.breaks & ~split.ends).any()
    return kept == paid and not (has_stray_row or is_too_long or joins)


def _outcome(split: Split) -> str:
    episodes = np.count_nonzero(np.diff(split.spans))
    mean = split.rewards[split.step_rows].sum(dtype=float) / max(episodes, 1)
    return f" ({episodes:,} episodes, mean return {mean:.6g})"
