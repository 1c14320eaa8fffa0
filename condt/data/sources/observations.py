"""Saved observations of a Dict, Tuple or Discrete space, flattened as Gymnasium flattens one."""

import re
from collections.abc import Iterator
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from condt.data.datafiles.arrays import Column
from condt.data.datafiles.columns import Joined, as_rows, read, same_shape
from condt.envs.spaces import leaves
from condt.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Space


def flatten_rows(where: object, column: Column, space: "Space", start: int, end: int) -> np.ndarray:
    """(end - start, O) float32. Gymnasium's own function takes one row at a time."""
    if isinstance(column, Joined):
        parts = (
            (key, leaf, read(where, key, part, start, end))
            for key, leaf, part in _parts(where, column, space)
        )
    else:  # the parts side by side, as np.array makes of a tuple of numbers
        own = [leaf for _, leaf in leaves(space)]
        edges = np.cumsum([prod(leaf.shape) for leaf in own])
        values = read(where, "observations", column, start, end).reshape(end - start, -1)
        split = zip(own, np.split(values, edges[:-1], axis=1), strict=True)
        parts = (("observations", leaf, part) for leaf, part in split)
    return np.hstack([_flat(where, *part) for part in parts])


def fits(where: object, column: Column, space: "Space") -> bool:
    """Whether `flatten_rows` can take this column."""
    if isinstance(column, Joined):
        return bool(list(_parts(where, column, space)))
    shapes = [leaf.shape for _, leaf in leaves(space)]
    alike = len(set(shapes)) == 1 and same_shape(column.shape[1:], (len(shapes), *shapes[0]))
    return alike or same_shape(column.shape[1:], (sum(map(prod, shapes)),))


def _parts(where: object, column: Joined, space: "Space") -> Iterator[tuple[str, Any, Column]]:
    # Minari names a tuple's parts `_index_0`, and so on.
    saved = {re.sub(r"\b_index_(?=\d)", "", name): part for name, part in column.parts.items()}
    for place, leaf in leaves(space):
        if (part := saved.get(name := "/".join(map(str, place)))) is None:
            raise InputError(
                f"{where}: the observations have the parts {', '.join(saved)}, but the task's "
                f"environment observes {space!s:.200}. Check the task's 'env'."
            )
        found, key = part.shape[1:], f"observations/{name}"
        if not any(same_shape(found, shape) for shape in (leaf.shape, (prod(leaf.shape),))):
            raise InputError(
                f"{where}: a row of '{key}' has shape {found}, but the task's environment needs "
                f"{leaf.shape}. Check the task's 'env'."
            )
        yield key, leaf, part


def _flat(where: object, key: str, leaf: Any, values: np.ndarray) -> np.ndarray:
    """Choices become one-hot vectors."""
    from gymnasium.spaces import Discrete, MultiDiscrete

    if not isinstance(leaf, Discrete | MultiDiscrete):
        return as_rows(values)
    counts = np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec).astype(np.int64)
    choices = values.reshape(len(values), -1).astype(np.float64) - np.ravel(leaf.start)
    if ((choices < 0) | (choices >= counts) | (choices % 1 != 0)).any():
        raise InputError(f"{where}: '{key}' has values outside {leaf}. Check the task's 'env'.")
    flat = np.zeros((len(values), counts.sum()), np.float32)
    np.put_along_axis(flat, choices.astype(np.int64) + counts.cumsum() - counts, 1, axis=1)
    return flat
