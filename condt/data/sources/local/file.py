"""Episodes from one file: a flat one such as D4RL's, in HDF5 or .npz, or one of d3rlpy's."""

import logging
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise, takewhile
from pathlib import Path

import h5py

from condt.config.sources import FileSource, Keys, MinariSource
from condt.data.sources.local.arrays import BLOCK_BYTES, Tree, child, open_tree, size_of
from condt.data.sources.local.columns import find
from condt.data.sources.local.ends import find_ends
from condt.data.sources.local.flat import FlatFile
from condt.data.sources.local.reader import StepReader, check_shapes
from condt.data.store import COLUMNS, Episode
from condt.errors import InputError

DEFAULT_KEYS = Keys()

logger = logging.getLogger(__name__)


def verified_path(source: FileSource | MinariSource, data_dir: Path) -> Path:
    path = source.locate(data_dir)
    if source.sha256 and (found := source.checksum(data_dir)) != source.sha256:
        raise InputError(
            f"{path} has SHA-256 {found}, but its task expects {source.sha256}. "
            "Use the right file, or give this one a task of its own in config/tasks."
        )
    return path


def read_file(
    path: Path, reader: StepReader, keys: Keys = DEFAULT_KEYS, ends: Sequence[str] | None = None
) -> Iterator[Episode]:
    """`keys` and `ends` are as in a task's source."""
    with open_tree(path) as tree:
        if "episode_0" in tree:
            raise InputError(
                f"{path} is part of a Minari dataset. Name the dataset's folder, and in a task "
                "use 'kind: minari'."
            )
        if _is_d3rlpy_2(tree):
            if ends or keys != DEFAULT_KEYS:
                raise InputError(
                    f"{path} is d3rlpy's, and needs neither 'keys' nor 'ends'. Remove them."
                )
            yield from _read_d3rlpy_2(path, tree, reader)
        else:
            if _is_d3rlpy_0(tree):
                logger.warning(
                    f"{path} has no 'version', so it may be from before d3rlpy 1, which saved "
                    "each reward one row late. Its rewards are not shifted."
                )
            yield from _read_flat(FlatFile(path, tree, keys), ends, reader)
    reader.warn_if_clipped(path)


def _read_flat(
    file: FlatFile, chosen: Sequence[str] | None, reader: StepReader
) -> Iterator[Episode]:
    if reader.env:
        check_shapes(file.where, file.columns, reader.env)
    ends = find_ends(file, reader.env.step_limit if reader.env else None, chosen)
    reader.ends_rule, terminated = ends.rule, iter(ends.terminated)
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


def _is_d3rlpy_0(file: Tree) -> bool:
    return "discrete_action" in file and "version" not in file


def _is_d3rlpy_2(file: Tree) -> bool:
    return "num_episodes" in file and "columns" in file and "rewards" not in file


def _read_d3rlpy_2(path: Path, file: Tree, reader: StepReader) -> Iterator[Episode]:
    """Version 1 is flat, but version 2 has keys such as `rewards_0` for each episode."""
    episodes = int(_number(path, file, "num_episodes"))
    if f"rewards_{episodes}" in file:
        raise InputError(f"{path} has more than the {episodes:,} episodes that it counts.")
    for index in range(episodes):
        where, keys = f"{path}, episode {index}", {key: f"{key}_{index}" for key in COLUMNS}
        tree = {key: child(file, key) for key in keys.values()}
        parts = (f"{keys['observations']}_{part}" for part in count())
        if names := list(takewhile(file.__contains__, parts)):  # the observations are tuples
            tree[keys["observations"]] = {str(n): child(file, name) for n, name in enumerate(names)}
        columns = find(where, tree, keys)
        steps = reader.read(where, columns, 0, reader.check_episode(where, columns))
        yield Episode(*steps, terminated=bool(_number(path, file, f"terminated_{index}")))


def _number(path: Path, file: Tree, key: str) -> float:
    found = child(file, key)
    if not (isinstance(found, h5py.Dataset) and found.size == 1 and found.dtype.kind in "biuf"):
        raise InputError(f"{path} lacks the number '{key}'. Save it again with d3rlpy's dump().")
    return found[()].item()
