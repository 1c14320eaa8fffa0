"""Episodes from a flat HDF5 file in D4RL's layout."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

from condt.data.store import Episode
from condt.spec.environments import Environment
from condt.spec.errors import InputError

REQUIRED = ("observations", "actions", "rewards", "terminals")

logger = logging.getLogger(__name__)


def read_episodes(path: Path, env: Environment | None = None) -> Iterator[Episode]:
    """Split at `terminals` or `timeouts`; in a file without `timeouts`, also at `env`'s limit."""
    columns = _read_columns(path)
    if env is not None:
        _check_fit(path, columns, env)
        if env.domain == "atari":  # as in DQN replay
            columns["rewards"] = columns["rewards"].clip(-1, 1)
    if "timeouts" in columns:
        ends = np.flatnonzero((columns["terminals"] != 0) | (columns["timeouts"] != 0)) + 1
    elif env is not None:
        ends = _ends_within_limit(columns["terminals"], env.step_limit)
    else:
        raise InputError(f"{path} has no 'timeouts', so its step limit is needed: give --env.")
    if not len(ends):
        raise InputError(f"{path} holds no finished episode. Flag each episode's last row.")
    if tail := len(columns["rewards"]) - ends[-1]:
        logger.warning("%s: dropped the last %d rows, an episode with no end flag.", path, tail)
    for start, end in pairwise([0, *ends]):
        yield Episode(*(columns[key][start:end] for key in Episode._fields))


def _ends_within_limit(terminals: np.ndarray, limit: int) -> np.ndarray:
    ends, start = [], 0
    for terminal in (np.flatnonzero(terminals) + 1).tolist():
        ends += [*range(start + limit, terminal, limit), terminal]
        start = terminal
    return np.array([*ends, *range(start + limit, len(terminals) + 1, limit)], dtype=int)


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    try:
        with h5py.File(path, "r") as file:
            columns = {
                key: np.atleast_1d(file[key][()])
                for key in (*REQUIRED, "timeouts")
                if isinstance(file.get(key), h5py.Dataset)
            }
    except OSError as error:
        raise InputError(f"{path} is not a readable HDF5 file ({error}). Replace it.") from None
    if missing := [key for key in REQUIRED if key not in columns]:
        raise InputError(f"{path} lacks {', '.join(missing)}. It needs {', '.join(REQUIRED)}.")
    rows = {key: len(column) for key, column in columns.items()}
    if len(set(rows.values())) > 1:
        raise InputError(f"{path}: every key needs one row a step, but their lengths are {rows}.")
    for key, column in columns.items():
        if column.dtype.kind not in "biuf":
            raise InputError(f"{path}: '{key}' holds {column.dtype}. Save it as numbers.")
        if len(bad := np.argwhere(~np.isfinite(column))):
            raise InputError(
                f"{path}: '{key}' has NaN or infinity, first in row {bad[0, 0]}. "
                "Mend or remove that episode."
            )
        if key not in ("observations", "actions"):
            if column.size != len(column):
                raise InputError(f"{path}: '{key}' is {column.shape}; it needs one number a step.")
            columns[key] = column.reshape(-1)
    return columns


def _check_fit(path: Path, columns: dict[str, np.ndarray], env: Environment) -> None:
    needed = {
        "observations": env.observation_shape,
        "actions": () if env.discrete else (env.actions,),
    }
    for key, shape in needed.items():
        if columns[key].shape[1:] != shape:
            raise InputError(
                f"{path}: a row of '{key}' has shape {columns[key].shape[1:]}, but the task's "
                f"environment needs {shape}. Check the task's 'env'."
            )
    if env.discrete and not np.isin(columns["actions"], range(env.actions)).all():
        raise InputError(f"{path}: save 'actions' as whole numbers from 0 to {env.actions - 1}.")
    if env.domain == "atari" and columns["observations"].dtype != np.uint8:
        raise InputError(f"{path}: save the frames in 'observations' as uint8, from 0 to 255.")
