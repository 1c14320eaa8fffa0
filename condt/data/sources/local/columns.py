"""Finding and reading arrays with a row for each step. Shapes and types are checked first."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from condt.data.sources.local.arrays import Column, ExternalData, Tree, child, list_keys, walk
from condt.errors import InputError
from condt.files import in_units

# D4RL's largest file has 2 million steps, and the paper's Atari data takes 3.5 GB.
MAX_STEPS = 50_000_000
MAX_BYTES = 100e9
BLOCK_BYTES = 1 << 26  # about this much of an array is converted at once
PICTURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG"}


class JoinedColumn:
    """The parts of a Dict or Tuple observation, side by side as one (N, width) column."""

    dtype = np.dtype(np.float32)

    def __init__(self, where: object, key: str, tree: Tree) -> None:
        self.saved = dict(sorted(walk(tree)))
        # A wrapper may drop text, so a part is left out unless the environment asks for it.
        names = [name for name, part in self.saved.items() if not _is_text(part)] or self.saved
        self.parts = {name: checked(where, f"{key}/{name}", self.saved[name]) for name in names}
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
    missing = [keys[ours] for ours, column in found.items() if column is None]
    if missing:
        raise InputError(f"{where} lacks {', '.join(missing)}. It has {list_keys(tree)}.{advice}")
    columns: dict[str, Column] = {}
    for ours, key in keys.items():
        if ours.endswith("observations") and isinstance(found[ours], Mapping):
            joined = JoinedColumn(where, key, found[ours])
            columns[ours] = joined if len(joined.saved) > 1 else next(iter(joined.parts.values()))
            continue
        column = columns[ours] = checked(where, key, found[ours])
        if not ours.endswith(("observations", "actions")) and prod(column.shape[1:]) != 1:
            raise InputError(f"{where}: '{key}' is {column.shape}; it needs one number a step.")
    return columns


def checked(where: object, key: str, column: Any) -> Column:
    """Refuses anything but a numeric array that is stored in the file itself."""
    refuse_external(where, key, column)
    encoding = _picture_encoding(column)
    if encoding:
        raise InputError(
            f"{where}: '{key}' holds pictures encoded as {encoding}, which condt does not decode. "
            "Save them as arrays of uint8; in Minari, with jpeg_encoding=False."
        )
    if not isinstance(column, Mapping) and column.dtype.hasobject:
        raise InputError(
            f"{where}: '{key}' holds text or Python objects, which are never unpickled. Save it "
            f"as np.array(values.tolist()), and a dictionary as keys such as '{key}/name'."
        )
    if isinstance(column, Mapping) or not column.shape:
        raise InputError(f"{where}: '{key}' is not one array. Save it with a row for each step.")
    if column.dtype.kind not in "biuf":
        raise InputError(f"{where}: '{key}' holds {column.dtype}. Save it as numbers.")
    return column


def _is_text(column: Any) -> bool:
    return not isinstance(column, ExternalData) and column.dtype.kind not in "biuf"


def _picture_encoding(column: Any) -> str | None:
    """By the first bytes of the first row. An archive's objects cannot be read unpickled."""
    if isinstance(column, Mapping) or not column.shape or not column.shape[0]:
        return None
    in_rows = column.dtype == np.uint8 and len(column.shape) == 2 and column.shape[1] < 1 << 24
    readable = isinstance(column, np.ndarray) or "vlen" in (column.dtype.metadata or {})
    if not (in_rows or column.dtype.kind in "SV" or (column.dtype.hasobject and readable)):
        return None
    [first] = column[:1]
    start = first if isinstance(first, bytes) else np.asarray(first).tobytes()
    return next((name for magic, name in PICTURES.items() if start.startswith(magic)), None)


def group(where: object, key: str, found: object) -> Tree:
    refuse_external(where, key, found)
    if not isinstance(found, Mapping):
        raise InputError(f"{where} lacks {key}, as a group of arrays. Replace it.")
    return found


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
        if not np.isfinite(values).all():
            row = start + np.argwhere(~np.isfinite(values))[0, 0]
            raise InputError(
                f"{where}: '{key}' has NaN or infinity, first in row {row}. "
                "If that row is filler, give the source a 'layout'. If not, remove its episode."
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


def is_placeholder(following: np.ndarray, observations: np.ndarray) -> bool:
    """Whether these next observations only repeat the observations, or are zero or NaN."""
    led = np.nan_to_num(as_rows(following))
    return not led.any() or np.array_equal(led, as_rows(observations))
