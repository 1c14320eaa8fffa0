"""Which files the first release misread. Their datasets get new identities, and no others do."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from condt.spec.datafiles.arrays import Column, Tree, Unavailable, child, diagnosing, opened
from condt.spec.datafiles.columns import beyond_bounds, blocks, checked
from condt.spec.datafiles.ends import find_ends, within_limit
from condt.spec.datafiles.flat import FlatFile
from condt.spec.environments import Domain
from condt.spec.errors import InputError
from condt.spec.sources import Keys


@cache
def misread(path: Path, content: str, step_limit: int, domain: Domain) -> bool:
    """Whether it took other episodes from this file than it gives now.

    A report plans every suite, so the answer is kept under a name for the file's `content`.
    """
    # It clipped the actions of a custom environment, but not of a built-in one.
    unclipped = domain in ("gym", "adroit")
    with diagnosing(path, "file"):
        if not h5py.is_hdf5(path):  # it read nothing else
            return False
    try:
        with opened(path) as file:
            if "episode_0" in file:
                return unclipped and _minari_needs_clipping(file)
            return _flat_differs(file, step_limit, unclipped)
    except Unavailable:
        raise
    except InputError:  # the import will say why; no old result may stand in for it
        return True


def _flat_differs(tree: Tree, step_limit: int, unclipped: bool) -> bool:
    needed = [child(tree, key) for key in ("observations", "actions", "rewards", "terminals")]
    if any(column is None or isinstance(column, Mapping) for column in needed):
        return False  # it refused the file, so there is no old result
    file = FlatFile("", tree, Keys())
    rows = find_ends(file, step_limit).rows
    flags = [file.columns[key][:].ravel() != 0 for key in {"terminals", "timeouts"} & {*file.keys}]
    old = flags[0] | flags[1] if len(flags) == 2 else within_limit(flags[0], step_limit)
    if rows != (np.flatnonzero(old) + 1).tolist():
        return True
    return unclipped and _needs_clipping(file.columns["actions"], rows[-1])


def _minari_needs_clipping(tree: Tree) -> bool:
    actions = (child(tree, f"{episode}/actions") for episode in tree)
    columns = (checked("", "actions", column) for column in actions if column is not None)
    return any(_needs_clipping(column, column.shape[0]) for column in columns)


def _needs_clipping(actions: Column, steps: int) -> bool:
    return any(beyond_bounds(actions[rows]).any() for rows in blocks(actions, steps))
