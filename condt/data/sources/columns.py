"""Arrays in a user's HDF5 file: what they claim to hold, and their values as a store needs them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path

import h5py
import numpy as np

from condt.data.store import COLUMNS
from condt.spec.environments import Environment
from condt.spec.errors import InputError
from condt.spec.files import in_units

# D4RL's largest file has 2 million steps, and the paper's Atari data takes 3.5 GB.
MOST_STEPS = 50_000_000
MOST_BYTES = 100e9

logger = logging.getLogger(__name__)


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Damage may show only when a part is read, so this covers the whole block."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is not a readable HDF5 file ({error}). Replace it.") from None


def find(where: object, group: h5py.Group, keys: Iterable[str]) -> dict[str, h5py.Dataset]:
    """These columns, unread. All but observations and actions hold one number a step."""
    columns = {key: group.get(key) for key in keys}
    if missing := [key for key, column in columns.items() if column is None]:
        raise InputError(f"{where} lacks {', '.join(missing)}. It needs {', '.join(columns)}.")
    for key, column in columns.items():
        if not (isinstance(column, h5py.Dataset) and column.shape):
            raise InputError(
                f"{where}: '{key}' is not one array. Save it with a row for each step."
            )
        if column.dtype.kind not in "biuf":
            raise InputError(f"{where}: '{key}' holds {column.dtype}. Save it as numbers.")
        if key not in ("observations", "actions") and prod(column.shape[1:]) != 1:
            raise InputError(f"{where}: '{key}' is {column.shape}; it needs one number a step.")
    return columns


def check_size(where: object, steps: int, size: int) -> None:
    """A small file can claim any size, so this comes before reading."""
    if steps > MOST_STEPS or size > MOST_BYTES:
        raise InputError(
            f"{where} claims {steps:,} steps in {in_units(size)}, but the limits are "
            f"{MOST_STEPS:,} steps and {in_units(MOST_BYTES)}. Save a part of it."
        )


def check_fit(where: object, columns: Mapping[str, h5py.Dataset], env: Environment) -> None:
    for key, needed in _row_shapes(env).items():
        found = columns[key].shape[1:]
        if found != needed and not prod(found) == prod(needed) == 1:
            raise InputError(
                f"{where}: a row of '{key}' has shape {found}, but the task's environment needs "
                f"{needed or 'one whole number'}. Check the task's 'env'."
            )
    if env.domain == "atari" and columns["observations"].dtype != np.uint8:
        raise InputError(f"{where}: save the frames in 'observations' as uint8, from 0 to 255.")


def _row_shapes(env: Environment) -> dict[str, tuple[int, ...]]:
    return {
        "observations": env.observation_shape,
        "actions": () if env.discrete else (env.actions,),
    }


def read(where: object, key: str, column: h5py.Dataset, start: int, end: int) -> np.ndarray:
    """Floats come as float32, so that a number too large for the store shows as infinite."""
    values = column[start:end]
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
        if not (finite := np.isfinite(values)).all():
            row = start + np.argwhere(~finite)[0, 0]
            raise InputError(
                f"{where}: '{key}' has NaN or infinity, first in row {row}. "
                "Mend or remove that episode."
            )
    return values


class StepReader:
    """Reads steps in the store's shapes and units. Without an environment, they stay as saved."""

    def __init__(self, env: Environment | None) -> None:
        self.env = env
        self.steps = self.outside = 0

    def read(
        self, where: object, columns: Mapping[str, h5py.Dataset], start: int, end: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, actions and rewards of these rows."""
        observations, actions, rewards = (
            read(where, key, columns[key], start, end) for key in COLUMNS
        )
        rewards = rewards.reshape(-1)
        if self.env is None:
            return observations, actions, rewards
        shapes = _row_shapes(self.env)
        return (
            observations.reshape(-1, *shapes["observations"]),
            self._actions(where, actions.reshape(-1, *shapes["actions"]), self.env),
            rewards.clip(-1, 1) if self.env.domain == "atari" else rewards,  # as in DQN replay
        )

    def _actions(self, where: object, actions: np.ndarray, env: Environment) -> np.ndarray:
        spaces = env.spaces
        if spaces.discrete:
            valid = range(spaces.first, spaces.first + spaces.actions)
            if not np.isin(actions, valid).all():
                raise InputError(
                    f"{where}: save 'actions' as whole numbers from {valid[0]} to {valid[-1]}, "
                    "or check the task's 'env'."
                )
            return spaces.to_model(actions.astype(np.int64))
        if spaces.bounds is None:
            return actions
        scaled = spaces.to_model(actions)
        self.steps += len(scaled)
        self.outside += (np.abs(scaled) > 1.0001).any(axis=1).sum()  # by more than rounding
        return scaled.clip(-1, 1)

    def report(self, path: Path) -> None:
        if self.outside:
            message = "%s: clipped the actions of %d of %d steps to the environment's bounds."
            logger.warning(message, path, self.outside, self.steps)
