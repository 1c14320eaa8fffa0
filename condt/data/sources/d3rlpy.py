"""d3rlpy's files. Version 1 is flat; version 2 has keys such as `rewards_0` for each episode."""

from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

import h5py

from condt.data.datafiles.arrays import Tree, child
from condt.data.datafiles.columns import find
from condt.data.sources.columns import StepReader
from condt.data.store import COLUMNS, Episode
from condt.errors import InputError


def is_d3rlpy_0(file: Tree) -> bool:
    return "discrete_action" in file and "version" not in file


def is_d3rlpy_2(file: Tree) -> bool:
    return "num_episodes" in file and "columns" in file and "rewards" not in file


def read_d3rlpy_2(path: Path, file: Tree, reader: StepReader) -> Iterator[Episode]:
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
        steps = reader.read(where, columns, 0, reader.admit(where, columns))
        yield Episode(*steps, terminated=bool(_number(path, file, f"terminated_{index}")))


def _number(path: Path, file: Tree, key: str) -> float:
    found = child(file, key)
    if not (isinstance(found, h5py.Dataset) and found.size == 1 and found.dtype.kind in "biuf"):
        raise InputError(f"{path} lacks the number '{key}'. Save it again with d3rlpy's dump().")
    return found[()].item()
