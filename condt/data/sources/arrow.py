"""One episode of a Minari dataset that was saved as Arrow or Parquet."""

from pathlib import Path
from typing import Any

import numpy as np

from condt.config.sources import arrow_files
from condt.data.datafiles.arrays import Tree, diagnosing
from condt.data.datafiles.columns import check_size
from condt.errors import InputError

PADDED = ("actions", "rewards", "terminations")  # to the length of the observations


def read_arrow(folder: Path) -> Tree | None:
    """Its columns, as the HDF5 form has them."""
    try:
        import pyarrow.dataset
    except ImportError:
        raise InputError(
            f"{folder.parent} is saved as Arrow or Parquet, which needs pyarrow. Install it with: "
            "pip install 'condt[arrow]'"
        ) from None
    if not (files := arrow_files(folder.parent, folder.name)):
        return None
    if len(files) > 1:
        raise InputError(f"{folder} has {len(files)} files of steps, and Minari writes one.")
    [path] = files
    with diagnosing(path, "file of Minari's", pyarrow.ArrowException):
        dataset = pyarrow.dataset.dataset(path, format=path.suffix[1:])
        check_size(path, dataset.count_rows(), 0)
        keys = [key for key in ("observations", *PADDED) if key in dataset.schema.names]
        table = dataset.to_table(columns=keys)
        table.validate(full=True)
    columns = {key: table[key].combine_chunks() for key in keys}
    return {
        key: _arrays(column[:-1] if key in PADDED else column) for key, column in columns.items()
    }


def _arrays(column: Any) -> Any:
    """A struct becomes a tree, and a list in each row one more axis. A null becomes NaN."""
    from pyarrow import compute, types

    if types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return {field.name: _arrays(part) for field, part in parts}
    if not types.is_nested(column.type):
        return column.to_numpy(zero_copy_only=False)
    listed = types.is_list(column.type) or types.is_fixed_size_list(column.type)
    even = listed and not column.null_count and len(compute.list_value_length(column).unique()) == 1
    if even and isinstance(values := _arrays(column.flatten()), np.ndarray):
        return values.reshape(len(column), -1, *values.shape[1:])
    return np.empty(len(column), object)  # which is refused, if it is needed
