"""Episodes from one file, in HDF5 or .npz: a flat one, or one of d3rlpy's or robomimic's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import h5py
import numpy as np
from numpy.linalg import norm

from condt.config.sources import FileSource, Keys, MinariSource
from condt.data.sources.local.advice import check_split
from condt.data.sources.local.arrays import Tree, child, open_tree, refuse_other_contents
from condt.data.sources.local.columns import as_rows, find, group, read
from condt.data.sources.local.flat import FlatFile
from condt.data.sources.local.keys import TERMINALS, step_keys
from condt.data.sources.local.reader import StepReader
from condt.data.sources.local.rows import Split
from condt.data.store import COLUMNS, Episode
from condt.errors import InputError
from condt.runs.result import PLACEHOLDERS


def verified_path(source: FileSource | MinariSource, data_dir: Path) -> Path:
    path = source.locate(data_dir)
    found = source.sha256 and source.checksum(data_dir)
    if found != source.sha256:
        if path.is_file():
            refuse_other_contents(path, "data file")
        raise InputError(
            f"{path} has SHA-256 {found}, but its task expects {source.sha256}. "
            "Use the right file, or give this one a task of its own in config/tasks."
        )
    return path


def read_file(path: Path, source: FileSource, reader: StepReader) -> Iterator[Episode]:
    with open_tree(path) as tree:
        if "episode_0" in tree:
            raise InputError(
                f"{path} is part of a Minari dataset. Name the dataset's folder, and in a task "
                "use 'kind: minari'."
            )
        demos = _robomimic_demos(tree) if child(tree, source.keys.rewards) is None else []
        is_d3rlpy_2 = "num_episodes" in tree and "columns" in tree and "rewards" not in tree
        if (demos or is_d3rlpy_2) and (source.ends or source.layout):
            raise InputError(f"{path} holds each episode apart. Remove 'ends' and 'layout'.")
        if is_d3rlpy_2:
            if source.keys != Keys():
                raise InputError(f"{path} has d3rlpy's own keys. Remove 'keys'.")
            yield from _read_d3rlpy_2(path, tree, reader)
        elif demos:
            for name in demos:
                demo = group(path, name, child(tree, f"data/{name}"))
                yield _read_demo(f"{path}, {name}", demo, source.keys, reader)
        else:
            split = _split(path, tree, reader, source)
            check_split(split, reader)
            yield from _read_flat(split, reader)
    reader.finish(path)


def read_official(path: Path, reader: StepReader, ends: Sequence[str]) -> Iterator[Episode]:
    """One of D4RL's files. Its layout is known and its task states `ends`, so no check runs."""
    source = FileSource(kind="file", path=path, ends=ends, layout="d4rl")
    with open_tree(path) as tree:
        yield from _read_flat(_split(path, tree, reader, source), reader)


def _split(path: Path, tree: Tree, reader: StepReader, source: FileSource) -> Split:
    file = FlatFile(path, tree, source.keys)
    reader.check_columns(path, file.columns)
    split = Split(file, reader.env.step_limit if reader.env else None, source)
    reader.ends_rule = ", ".join(split.rule)
    filler = split.rows[-1] - np.diff(split.spans).sum()
    reader.count("rows dropped after the last end", split.tail)
    may_be_unfinished = split.ends[-1] and not (split.flagged[-1] or split.limited)
    reader.count("last episodes kept without an end flag", may_be_unfinished)
    reader.count(f"filler rows dropped by the layout {split.layout}", filler)
    reader.count("episodes ended by the step limit alone", split.limited and split.cuts().sum())
    if split.layout == "d4rl":
        terminals = file.union(mark for mark in split.found if mark.role in TERMINALS)
        reader.count("terminal flags that ended no episode", (terminals & ~split.flagged).sum())
    return split


def _read_flat(split: Split, reader: StepReader) -> Iterator[Episode]:
    file = split.file
    firsts = [as_rows(file.observations[row : row + 1]) for row in [0, *split.rows[:-1][:999]]]
    usual_start = np.median(firsts, axis=0)
    for (start, stop), terminated in zip(split.spans.tolist(), split.terminated, strict=True):
        if start < stop:
            episode = reader.episode(file.where, file.columns, start, stop, split.late)
            column, row = split.final(stop)
            if split.has_copied_finals:
                reader.count(PLACEHOLDERS, 1)
                column = None
            elif split.layout == "d4rl" and column is not None:
                # Shuffled episodes may end in another one's start, far from their last row.
                final = as_rows(column[row : row + 1])
                step = final - as_rows(file.observations[row : row + 1])
                column = None if norm(final - usual_start) < 0.1 * norm(step) else column
            yield reader.with_final(episode._replace(terminated=terminated), column, row)


def _robomimic_demos(file: Tree) -> list[str]:
    """The groups under `data`, by their numbers."""
    data = child(file, "data")
    names = list(data) if isinstance(data, Mapping) else []
    if not all(re.fullmatch(r"demo_\d+", name) for name in names):
        return []
    return sorted(names, key=lambda name: int(name.removeprefix("demo_")))


def _read_demo(where: str, demo: Tree, keys: Keys, reader: StepReader) -> Episode:
    """Its `dones` may flag every step at the goal, so only the last one is read."""
    dones = {"dones": keys.terminals or "dones"} if keys.terminals or "dones" in demo else {}
    names = step_keys(demo, keys) | dones
    columns = find(where, demo, names)
    length = reader.check_columns(where, columns)
    ended = bool(dones and read(where, "dones", columns["dones"], length - 1, length).item())
    episode = reader.episode(where, columns, 0, length)._replace(terminated=ended)
    with suppress(InputError):
        key = keys.next_observations or f"next_{names['observations']}"
        [following] = find(where, demo, {"next_observations": key}).values()
        episode = reader.with_final(episode, following, length - 1)
    return episode


def _read_d3rlpy_2(path: Path, file: Tree, reader: StepReader) -> Iterator[Episode]:
    """Version 1 is flat, but version 2 has keys such as `rewards_0` for each episode."""
    episodes = int(_number(path, file, "num_episodes"))
    if f"rewards_{episodes}" in file:
        raise InputError(f"{path} has more than the {episodes:,} episodes that it counts.")
    for index in range(episodes):
        where = f"{path}, episode {index}"
        keys = {key: f"{key}_{index}" for key in COLUMNS}
        tree = {key: child(file, key) for key in keys.values()}
        parts = (f"{keys['observations']}_{part}" for part in count())
        names = list(takewhile(file.__contains__, parts))
        if names:  # the observations are tuples
            tree[keys["observations"]] = {str(n): child(file, name) for n, name in enumerate(names)}
        columns = find(where, tree, keys)
        length = reader.check_columns(where, columns)
        terminated = bool(_number(path, file, f"terminated_{index}"))
        yield reader.episode(where, columns, 0, length)._replace(terminated=terminated)


def _number(path: Path, file: Tree, key: str) -> float:
    found = child(file, key)
    if not (isinstance(found, h5py.Dataset) and found.size == 1 and found.dtype.kind in "biuf"):
        raise InputError(f"{path} lacks the number '{key}'. Save it again with d3rlpy's dump().")
    return found[()].item()
