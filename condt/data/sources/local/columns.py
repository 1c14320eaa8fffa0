"""Finding and reading arrays with a row for each step. Shapes and types are checked first."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from condt.data.sources.local.arrays import (
    BLOCK_BYTES,
    Column,
    ExternalData,
    Tree,
    child,
    list_keys,
    walk,
)
from condt.errors import InputError
from condt.files import in_units

# D4RL's largest file has 2 million steps, and the paper's Atari data takes 3.5 GB.
MAX_STEPS = 50_000_000
MAX_BYTES = 100e9
PICTURES = {b"\xff\xd8\xff\xe0": "JPEG", b"\xff\xd8\xff\xdb": "JPEG", b"\x89PNG": "PNG"}


class JoinedColumn:
    """The parts of a Dict or Tuple observation, side by side as one (N, width) column."""

    dtype = np.dtype(np.float32)

    def __init__(self, where: object, key: str, tree: Tree) -> None:
        self.saved = dict(sorted(walk(tree)))
        self.parts = {
            name: checked(where, f"{key}/{name}", part)
            for name, part in self.saved.items()
            if isinstance(part, ExternalData)
            or part.dtype.kind in "biuf"  # a wrapper may drop text
        }
        for name, part in () if self.parts else self.saved.items():
            checked(where, f"{key}/{name}", part)
        rows = {name: part.shape[0] for name, part in self.parts.items()}
        if len(set(rows.values())) != 1:
            raise InputError(f"{where}: '{key}' needs numeric parts of one length, not {rows}.")
        width = sum(prod(part.shape[1:]) for part in self.parts.values())
        self.shape = (max(rows.values()), width)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.hstack([as_rows(part[rows]) for part in self.parts.values()])


def find(where: object, tree: Tree, keys: Mapping[str, str], advice: str = "") -> dict[str, Column]:
    """Unread columns. `keys` maps our names to the file's; `advice` is shown if one is missing."""
    found = {ours: child(tree, key) for ours, key in keys.items()}
    if missing := [keys[ours] for ours, column in found.items() if column is None]:
        raise InputError(f"{where} lacks {', '.join(missing)}. It has {list_keys(tree)}.{advice}")
    columns: dict[str, Column] = {}
    for ours, key in keys.items():
        if ours.endswith("observations") and isinstance(found[ours], Mapping):
            columns[ours] = JoinedColumn(where, key, found[ours])
            continue
        column = columns[ours] = checked(where, key, found[ours])
        if not ours.endswith(("observations", "actions")) and prod(column.shape[1:]) != 1:
            raise InputError(f"{where}: '{key}' is {column.shape}; it needs one number a step.")
    return columns


def checked(where: object, key: str, column: Any) -> Column:
    """Refuses anything but a numeric array that is stored in the file itself."""
    refuse_external(where, key, column)
    if encoding := _picture_encoding(column):
        raise InputError(
            f"{where}: '{key}' holds pictures encoded as {encoding}, which condt does not decode. "
            "Save them as arrays of uint8."
        )
    if not isinstance(column, Mapping) and column.dtype.hasobject:
        raise InputError(
            f"{where}: '{key}' holds text or Python objects, which are never unpickled. Save it "
            f"as numbers, and a dictionary as keys such as '{key}/name'."
        )
    if isinstance(column, Mapping) or not column.shape:
        raise InputError(f"{where}: '{key}' is not one array. Save it with a row for each step.")
    if column.dtype.kind not in "biuf":
        raise InputError(f"{where}: '{key}' holds {column.dtype}. Save it as numbers.")
    return column


def _picture_encoding(column: Any) -> str | None:
    """By the first bytes of the first row. An archive's objects cannot be read unpickled."""
    if isinstance(column, Mapping) or not column.shape or not column.shape[0]:
        return None
    kind, in_rows = column.dtype.kind, column.dtype == np.uint8 and len(column.shape) == 2
    readable = isinstance(column, np.ndarray) or "vlen" in (column.dtype.metadata or {})
    if not ((in_rows and column.shape[1] < 1 << 24) or kind in "SV" or (kind == "O" and readable)):
        return None
    [first] = column[:1]
    start = first if isinstance(first, bytes) else np.asarray(first).tobytes()
    return next((name for magic, name in PICTURES.items() if start.startswith(magic)), None)


def refuse_external(where: object, key: str, column: object) -> None:
    if isinstance(column, ExternalData):
        raise InputError(
            f"{where}: '{key}' is a link to another file, or a virtual dataset. No checksum "
            "covers its values, and missing ones would read as zeros. Save the values themselves "
            f"in one file, as with new['{key}'] = old['{key}'][()]."
        )


def check_size(where: object, steps: int, size: int) -> None:
    """A small file can claim any size, so this comes before reading."""
    if steps > MAX_STEPS or size > MAX_BYTES:
        raise InputError(
            f"{where} claims {steps:,} steps in {in_units(size)}, but the limits are "
            f"{MAX_STEPS:,} steps and {in_units(MAX_BYTES)}. Save a part of it."
        )


def read(where: object, key: str, column: Column, start: int, end: int) -> np.ndarray:
    """Floats come as float32, so that a number too large for the store shows as infinite."""
    values = column[start:end]
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
        if not (finite := np.isfinite(values)).all():
            row = start + np.argwhere(~finite)[0, 0]
            raise InputError(
                f"{where}: '{key}' has NaN or infinity, first in row {row}. "
                "Fix or remove that episode."
            )
    return values


def blocks(column: Column, rows: int) -> list[slice]:
    """Slices that cover the first `rows`, each small enough to convert to floats."""
    step = max(1, BLOCK_BYTES // (16 * prod(column.shape[1:]) or 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def as_rows(values: np.ndarray) -> np.ndarray:
    """(N, ...) as (N, width) float32."""
    with np.errstate(over="ignore"):
        return values.reshape(len(values), prod(values.shape[1:])).astype(np.float32, copy=False)


def zero_rows(*columns: np.ndarray) -> np.ndarray:
    """(N,) true where every one of these holds only zeros."""
    used = [column.reshape(len(column), -1).any(axis=1) for column in columns]
    return ~np.logical_or.reduce(used)


def same_shape(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Ignores axes of length 1."""
    return [size for size in one if size != 1] == [size for size in other if size != 1]
