"""Episodes from one file: a flat one such as D4RL's, in HDF5 or .npz, or one of d3rlpy's."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from condt.config.sources import Keys
from condt.data.datafiles.arrays import BLOCK_BYTES, opened, size_of
from condt.data.datafiles.ends import find_ends
from condt.data.datafiles.flat import FlatFile
from condt.data.sources.columns import StepReader, check_fit
from condt.data.sources.d3rlpy import is_d3rlpy_0, is_d3rlpy_2, read_d3rlpy_2
from condt.data.store import Episode
from condt.envs.environment import Environment
from condt.errors import InputError

USUAL_KEYS = Keys()

logger = logging.getLogger(__name__)


def read_episodes(
    path: Path,
    env: Environment | None = None,
    keys: Keys = USUAL_KEYS,
    ends: Sequence[str] | None = None,
    reader: StepReader | None = None,
) -> Iterator[Episode]:
    """`keys` and `ends` are a task's. A `reader` of the caller's own learns the rule for ends."""
    reader = reader or StepReader(env)
    with opened(path) as tree:
        if "episode_0" in tree:
            raise InputError(
                f"{path} is part of a Minari dataset. Name the dataset's folder, and in a task "
                "use 'kind: minari'."
            )
        if not is_d3rlpy_2(tree):
            if is_d3rlpy_0(tree):
                logger.warning(
                    f"{path} has no 'version', so it may be from before d3rlpy 1, which saved "
                    "each reward one row late. It is read as it stands."
                )
            yield from _read_flat(FlatFile(path, tree, keys), ends, reader)
        elif ends or keys != USUAL_KEYS:
            raise InputError(
                f"{path} is d3rlpy's, and needs neither 'keys' nor 'ends'. Remove them."
            )
        else:
            yield from read_d3rlpy_2(path, tree, reader)
    reader.report(path)


def read_d4rl(path: Path, env: Environment) -> Iterator[Episode]:
    """An official file is split as Decision Transformer's code splits it."""
    return read_episodes(path, env, ends=("terminals", "timeouts"))


def _read_flat(
    file: FlatFile, chosen: Sequence[str] | None, reader: StepReader
) -> Iterator[Episode]:
    if reader.env:
        check_fit(file.where, file.columns, reader.env)
    ends = find_ends(file, reader.env.step_limit if reader.env else None, chosen)
    reader.rule, terminated = ends.rule, iter(ends.terminated)
    for warning in ends.warnings:
        logger.warning("%s: %s", file.where, warning)
    block_rows = max(1, BLOCK_BYTES * file.steps // sum(map(size_of, file.columns.values())))
    for _, group in groupby(pairwise([0, *ends.rows]), key=lambda span: span[1] // block_rows):
        spans = list(group)
        first = spans[0][0]
        observations, actions, rewards = reader.read(file.where, file.columns, first, spans[-1][1])
        for start, end in spans:
            own = slice(start - first, end - first)
            yield Episode(observations[own], actions[own], rewards[own], next(terminated))
