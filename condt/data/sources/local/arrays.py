"""An HDF5 file or a NumPy archive as a tree of named arrays, none of which is read until used."""

import errno
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any, Protocol
from zipfile import BadZipFile, ZipFile

import h5py
import numpy as np

from condt.errors import InputError
from condt.files import FREE_MEMORY, is_out_of_memory

BLOCK_BYTES = 1 << 26  # about so much of an HDF5 file is in memory at once
DEEPEST = 8  # links may form a loop
LISTED_KEYS = 40

Tree = Mapping[str, Any]  # of columns and trees


class Column(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class Elsewhere:
    """Stands for an array whose values lie outside the file, where no checksum covers them."""


@contextmanager
def opened(path: Path) -> Iterator[Tree]:
    """Damage may show only when a part is read, so this covers the whole block."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with diagnosing(path, "file"), path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PK"):
        with diagnosing(path, "NumPy archive"), ZipFile(path) as archive:
            yield _tree_of(archive)
    elif start.startswith((b"\x80", b"\x93NUMPY")) and not h5py.is_hdf5(path):
        raise InputError(
            f"{path} is a pickle or a single array. condt never unpickles, which could run code. "
            "Load it yourself, and save its arrays by name with numpy.savez."
        )
    else:
        with diagnosing(path, "HDF5 file"), h5py.File(path, "r") as file:
            try:
                yield file
            except OSError as error:
                if "filter returned failure" in str(error):
                    _check_room_to_unpack(file)
                raise


def _check_room_to_unpack(file: h5py.File) -> None:
    """HDF5 has the same words for a damaged chunk and for one that it had no memory to unpack."""
    chunked = (column for _, column in walk(file) if getattr(column, "chunks", None))
    largest = max((prod(column.chunks) * column.dtype.itemsize for column in chunked), default=0)
    np.empty(4 * largest + 2 * BLOCK_BYTES, np.uint8)  # its buffer doubles as it fills


@contextmanager
def diagnosing(path: Path, kind: str, *more: type[Exception]) -> Iterator[None]:
    """Tells damage from the other reasons that a read can fail."""
    faults: tuple[type[Exception], ...]
    faults = OSError, KeyError, RuntimeError, MemoryError, EOFError, BadZipFile, zlib.error, *more
    try:
        yield
    except faults as error:
        if advice := _advice(error):
            raise InputError(f"{path} {advice}") from None
        raise InputError(f"{path} is not a readable {kind} ({error}). Replace it.") from None


def _advice(error: Exception) -> str | None:
    """HDF5 gives some causes only in words."""
    number, words = getattr(error, "errno", None), str(error).lower()
    if is_out_of_memory(error) or re.search("memory allocation|allocate|out of memory", words):
        return f"could not be read, because memory ran out. {FREE_MEMORY}"
    if number == errno.EAGAIN or "already open" in words:
        return (
            "is open for writing in another program, such as a notebook. Close it there, and run "
            "the same command again."
        )
    if "unable to lock" in words:
        return "lies on a disk that cannot lock files. Set HDF5_USE_FILE_LOCKING=FALSE."
    if re.search("required filter|plugin|can't open directory", words):
        return "has a compression that needs an HDF5 plug-in. Save it again with gzip, or none."
    if number and number != errno.EINVAL:  # which a seek to a damaged address gives
        return f"could not be read: {os.strerror(number)}. Mend that, and run the command again."
    return None


class _Member:
    """An array of an archive. A zip is read from its start, so the first use loads it whole."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        with self._opened() as file:
            first = np.lib.format.read_magic(file) == (1, 0)
            header = getattr(np.lib.format, f"read_array_header_{1 if first else 2}_0")
            self.shape, _, self.dtype = header(file)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._values[rows]

    @cached_property
    def _values(self) -> np.ndarray:
        with self._opened() as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.archive.open(self.name) as file:
                yield file
        except (ValueError, TokenError) as error:
            raise BadZipFile(f"{self.name}: {error}") from None


def _tree_of(archive: ZipFile) -> Tree:
    """As in HDF5, the name `observations/goal` makes `goal` a part of `observations`."""
    tree: dict[str, Any] = {}
    for name in sorted(name for name in archive.namelist() if name.endswith(".npy")):
        *groups, leaf = name.removesuffix(".npy").split("/")
        branch = tree
        for group in groups:
            if not isinstance(branch := branch.setdefault(group, {}), dict):
                raise InputError(f"{archive.filename}: '{group}' also names a group. Rename it.")
        branch[leaf] = _Member(archive, name)
    return tree


def child(tree: Any, key: str) -> Any:
    """The column or tree at a path such as `infos/goal`; or `Elsewhere`, or None."""
    for name in key.strip("/").split("/"):
        if isinstance(tree, h5py.Group):
            tree = _within(tree, name)
        elif not isinstance(tree, Elsewhere):
            tree = tree.get(name) if isinstance(tree, Mapping) else None
    return tree


def _within(group: h5py.Group, name: str) -> Any:
    if not name or (link := group.get(name, getlink=True)) is None:
        return None
    if isinstance(link, h5py.ExternalLink):
        return Elsewhere()
    found = group.get(name) if isinstance(link, h5py.SoftLink) else group[name]
    if isinstance(found, h5py.Datatype):
        return None
    if found is None or found.id.fileno != group.id.fileno:  # a soft link to an external one
        return Elsewhere()
    if isinstance(found, h5py.Dataset) and (found.is_virtual or found.external):
        return Elsewhere()
    return found


def walk(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every column, or `Elsewhere`, by its path."""
    for name in tree:
        if isinstance(found := child(tree, name), Mapping):
            if prefix.count("/") < DEEPEST:
                yield from walk(found, f"{prefix}{name}/")
        elif found is not None:
            yield prefix + name, found


def listing(tree: Tree) -> str:
    keys = [key for key, _ in islice(walk(tree), LISTED_KEYS + 1)]
    return ", ".join(keys[:LISTED_KEYS]) + ", …" * (len(keys) > LISTED_KEYS) or "no key"


def size_of(column: Column) -> int:
    return prod(column.shape) * column.dtype.itemsize
