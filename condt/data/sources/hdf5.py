"""Episodes from a flat HDF5 file in D4RL's layout."""

import logging
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from pathlib import Path

import h5py
import numpy as np

from condt.data.sources.columns import StepReader, check_fit, check_size, find, opened, read
from condt.data.store import Episode
from condt.spec.environments import Environment
from condt.spec.errors import InputError

REQUIRED = ("observations", "actions", "rewards", "terminals")
BLOCK_BYTES = 1 << 26  # about so much is in memory at once

logger = logging.getLogger(__name__)


def read_episodes(path: Path, env: Environment | None = None) -> Iterator[Episode]:
    """Split at `terminals` or `timeouts`; in a file without `timeouts`, also at `env`'s limit."""
    with opened(path) as file:
        if "episode_0" in file:
            raise InputError(
                f"{path} is part of a Minari dataset. Name the dataset's folder, and in a task "
                "use 'kind: minari'."
            )
        columns = find(path, file, [*REQUIRED, *{"timeouts"} & file.keys()])
        rows = {key: len(column) for key, column in columns.items()}
        steps, size = max(rows.values()), sum(column.nbytes for column in columns.values())
        check_size(path, steps, size)
        if len(set(rows.values())) > 1:
            raise InputError(
                f"{path}: every key needs one row a step, but their lengths are {rows}."
            )
        if env is not None:
            check_fit(path, columns, env)
        terminals = _flagged(path, columns, "terminals")
        ends, reader = _ends(path, columns, terminals, env), StepReader(env)
        block_rows = max(1, BLOCK_BYTES * steps // size)
        for _, group in groupby(pairwise([0, *ends]), key=lambda span: span[1] // block_rows):
            spans = list(group)
            first = spans[0][0]
            observations, actions, rewards = reader.read(path, columns, first, spans[-1][1])
            for start, end in spans:
                own = slice(start - first, end - first)
                yield Episode(observations[own], actions[own], rewards[own], end in terminals)
        reader.report(path)


def _flagged(path: Path, columns: Mapping[str, h5py.Dataset], key: str) -> set[int]:
    """The row after each that has this flag."""
    flags = read(path, key, columns[key], 0, len(columns[key]))
    return set((np.flatnonzero(flags) + 1).tolist())


def _ends(
    path: Path, columns: Mapping[str, h5py.Dataset], terminals: set[int], env: Environment | None
) -> list[int]:
    """The row after each episode's last."""
    steps = len(columns["rewards"])
    if "timeouts" in columns:
        ends = sorted(terminals | _flagged(path, columns, "timeouts"))
    elif env is not None:
        ends = _ends_within_limit(sorted(terminals), steps, env.step_limit)
    else:
        raise InputError(f"{path} has no 'timeouts', so its step limit is needed: give --env.")
    if not ends:
        raise InputError(f"{path} holds no finished episode. Flag each episode's last row.")
    if tail := steps - ends[-1]:
        logger.warning("%s: dropped the last %d rows, an episode with no end flag.", path, tail)
    return ends


def _ends_within_limit(terminals: list[int], steps: int, limit: int) -> list[int]:
    ends, start = [], 0
    for terminal in terminals:
        ends += [*range(start + limit, terminal, limit), terminal]
        start = terminal
    return [*ends, *range(start + limit, steps + 1, limit)]
