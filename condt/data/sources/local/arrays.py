"""An HDF5 file or a NumPy archive as a tree of named arrays, none of which is read until used."""

import errno
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import Any, Protocol
from zipfile import BadZipFile, ZipFile

import h5py
import numpy as np

from condt.errors import InputError
from condt.files import FREE_MEMORY, is_out_of_memory

MAX_DEPTH = 8  # links may form a loop
MAX_LISTED_KEYS = 40
READ_ERRORS = OSError, KeyError, RuntimeError, MemoryError, EOFError, BadZipFile, zlib.error

# What a file is, by its first bytes, where that explains why it cannot be read.
OTHER_CONTENTS = {
    rb"version https://git-lfs": "is a Git LFS pointer. Fetch the data with 'git lfs pull'",
    rb"(\.\./)*(\.git)?/annex/objects/": "is a git-annex pointer. Run 'git annex get'",
    rb"(?i)\s*<(!doctype|html|\?xml)": "is a web page, as a failed download leaves. Fetch it again",
    rb"\Z": "is empty. Copy or fetch it again",
}
OTHER_FORMATS = OTHER_CONTENTS | {
    rb"(?s)\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar": "is an archive. Unpack it",
    rb"\x80|\x93NUMPY": (
        "is a pickle or a single array. condt never unpickles, which could run code. Load it "
        "yourself, and save its arrays by name with numpy.savez"
    ),
    rb"PAR1|ARROW1": "is Parquet or Arrow. Name its Minari dataset, or save it with numpy.savez",
    rb"\xff\xfe|[^\0-\x08]*[,;\t][^\0-\x08]*\Z": (
        "is text, such as CSV. Load it with pandas.read_csv, and save its columns with "
        "numpy.savez(FILE, observations=…, actions=…, rewards=…, terminals=…, timeouts=…)"
    ),
}

Tree = Mapping[str, Any]  # of columns and trees


class Column(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class ExternalData:
    """An array whose values are stored in another file, which the checksum does not cover."""


@contextmanager
def open_tree(path: Path) -> Iterator[Tree]:
    """Explains errors of the whole `with` block, because damage may show only on a read."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with explain_read_errors(path, "file"), path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
        if not (is_archive or h5py.is_hdf5(path)):
            refuse_other_contents(path, "HDF5 file or NumPy archive", OTHER_FORMATS)
    if is_archive:
        with explain_read_errors(path, "NumPy archive"), ZipFile(path) as archive:
            yield _tree_of(archive)
        return
    # With a large cache, a compressed chunk is unpacked once for all of its episodes.
    with explain_read_errors(path, "HDF5 file"), h5py.File(path, rdcc_nbytes=1 << 26) as tree:
        yield tree


def refuse_other_contents(
    path: Path, kind: str, contents: Mapping[bytes, str] = OTHER_CONTENTS
) -> None:
    with path.open("rb") as file:
        start = file.read(512)
    for pattern, cause in contents.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is not a readable {kind}: it {cause}.")


@contextmanager
def explain_read_errors(path: Path, kind: str, *more: type[Exception]) -> Iterator[None]:
    """Turns a failed read into an InputError, which blames the file only if it is damaged."""
    try:
        yield
    except READ_ERRORS + more as error:
        cause = _system_cause(error)
        if cause:
            raise InputError(f"{path} {cause}") from None
        refuse_other_contents(path, kind)
        raise InputError(f"{path} is not a readable {kind} ({error}). Replace it.") from None


def _system_cause(error: Exception) -> str | None:
    """Any cause other than damage. HDF5 has no error code for some, so their text is matched."""
    number = getattr(error, "errno", None)
    text = str(error).lower()
    if is_out_of_memory(error) or re.search("memory allocation|allocate|out of memory", text):
        return f"could not be read, because memory ran out. {FREE_MEMORY}"
    if number == errno.EAGAIN or "already open" in text:
        return "is open for writing in another program, such as a notebook. Close it there."
    if "filter returned failure" in text:  # HDF5 does not tell the two apart
        return "is not a readable HDF5 file: a compressed chunk is damaged, or memory ran out."
    if "unable to lock" in text:
        return "is on a disk that cannot lock files. Set HDF5_USE_FILE_LOCKING=FALSE."
    if re.search("required filter|plugin|can't open directory", text):
        return "has a compression that needs an HDF5 plug-in. Save it again with gzip, or none."
    if number and number != errno.EINVAL:  # which a seek to a damaged address gives
        return f"could not be read: {os.strerror(number)}. Fix that, and run the command again."
    return None


class _NpzArray:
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
        branch[leaf] = _NpzArray(archive, name)
    if not tree and (names := archive.namelist()):
        raise InputError(
            f"{archive.filename} is a zip of other files than arrays, such as {names[0]}. Unpack "
            "it. If torch.save wrote it, load it yourself and save its arrays with numpy.savez."
        )
    return tree


def child(tree: Any, key: str) -> Any:
    """The column or tree at a path such as `infos/goal`; or `ExternalData`, or None."""
    for name in key.strip("/").split("/"):
        if isinstance(tree, h5py.Group):
            tree = _hdf5_child(tree, name)
        elif not isinstance(tree, ExternalData):
            tree = tree.get(name) if isinstance(tree, Mapping) else None
    return tree


def _hdf5_child(group: h5py.Group, name: str) -> Any:
    link = group.get(name, getlink=True) if name else None
    if link is None:
        return None
    if isinstance(link, h5py.ExternalLink):
        return ExternalData()
    found = group.get(name) if isinstance(link, h5py.SoftLink) else group[name]
    if found is None or found.id.fileno != group.id.fileno:  # a soft link to an external one
        return ExternalData()
    if isinstance(found, h5py.Dataset) and (found.is_virtual or found.external):
        return ExternalData()
    return None if isinstance(found, h5py.Datatype) else found


def walk(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every column or `ExternalData`, with its path."""
    for name in tree:
        if isinstance(found := child(tree, name), Mapping):
            if prefix.count("/") < MAX_DEPTH:
                yield from walk(found, f"{prefix}{name}/")
        elif found is not None:
            yield prefix + name, found


def holds_objects(column: object) -> bool:
    return getattr(column, "dtype", None) == "O"


def list_keys(tree: Tree) -> str:
    found = islice(walk(tree), MAX_LISTED_KEYS + 1)
    keys = [f"{key} (saved as objects)" if holds_objects(one) else key for key, one in found]
    if len(keys) > MAX_LISTED_KEYS:
        keys[-1] = "…"
    return ", ".join(keys) or "no key"
