"""Which files the first release misread. Their datasets get new identities, and no others do."""

from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np

from condt.spec.datafiles.arrays import Column, Tree, Unavailable, child, opened, reading
from condt.spec.datafiles.columns import beyond_bounds, blocks, checked
from condt.spec.datafiles.ends import find_ends, within_limit
from condt.spec.datafiles.flat import FlatFile
from condt.spec.environments import Environment
from condt.spec.errors import InputError
from condt.spec.sources import Keys


def misread(path: Path, env: Environment) -> bool:
    """Whether it took this HDF5 file for other episodes than it gives now."""
    with reading(path, "file"):
        if not h5py.is_hdf5(path):  # it read nothing else
            return False
    try:
        with opened(path) as file:
            return _minari_differs(file, env) if "episode_0" in file else _flat_differs(file, env)
    except Unavailable:
        raise
    except InputError:  # the import will say why; no old result may stand in for it
        return True


def _flat_differs(tree: Tree, env: Environment) -> bool:
    needed = [child(tree, key) for key in ("observations", "actions", "rewards", "terminals")]
    if any(column is None or isinstance(column, Mapping) for column in needed):
        return False  # it refused the file, so there is no old result
    file = FlatFile("", tree, Keys())
    rows = find_ends(file, env.step_limit).rows
    flags = [file.columns[key][:].ravel() != 0 for key in {"terminals", "timeouts"} & {*file.keys}]
    old = flags[0] | flags[1] if len(flags) == 2 else within_limit(flags[0], env.step_limit)
    if rows != (np.flatnonzero(old) + 1).tolist():
        return True
    return _is_robot(env) and _needs_clipping(file.columns["actions"], rows[-1])


def _minari_differs(tree: Tree, env: Environment) -> bool:
    if not _is_robot(env):
        return False
    actions = (child(tree, f"{episode}/actions") for episode in tree)
    columns = (checked("", "actions", column) for column in actions if column is not None)
    return any(_needs_clipping(column, column.shape[0]) for column in columns)


def _is_robot(env: Environment) -> bool:
    """It clipped the actions of a custom environment, but not of a built-in one."""
    return env.domain in ("gym", "adroit")


def _needs_clipping(actions: Column, steps: int) -> bool:
    return any(beyond_bounds(actions[rows]).any() for rows in blocks(actions, steps))
