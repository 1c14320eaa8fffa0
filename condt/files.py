"""Where condt's own files are, and writing so that a file or folder is either whole or absent."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from condt.errors import InputError

_PACKAGE = Path(__file__).parent
# Holds the Snakefile, workflow/, config/ and profiles/: the checkout, or their copy in a wheel.
HOME = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MAKE_ROOM = "Make room and run the same command again; finished work is kept."
FREE_MEMORY = "Lower --cores, or give the job more memory, and run the same command again."


def in_units(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Says why a file cannot be read just now. That is no sign of damage, so it is to be kept."""
    try:
        yield
    except (OSError, MemoryError) as error:
        if is_out_of_memory(error):
            reason = f"out of memory. {FREE_MEMORY}"
        elif isinstance(error, PermissionError):
            reason = "permission denied. Ask its owner for the right to read it."
        elif isinstance(error, BlockingIOError):
            reason = "another program has locked it. Close that program, and try again."
        else:
            reason = f"{getattr(error, 'strerror', None) or error}."
        raise InputError(f"Could not read {path}: {reason}") from None


def is_out_of_memory(error: BaseException) -> bool:
    """Torch and safetensors quote the system's words in errors of their own."""
    return isinstance(error, MemoryError) or os.strerror(errno.ENOMEM) in str(error)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Says what to do about a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise InputError(f"Could not make {path}: {error.strerror}. {MAKE_ROOM}") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` if the block succeeds."""
    with writing(path), scratch_dir(scratch_place(path.parent, path.name)) as folder:
        partial = folder / "partial"
        yield partial
        # Or else a power cut could leave the name without the content.
        for written in (*partial.rglob("*"), partial):
            _flush(written)
        partial.replace(path)
        _flush(path.parent)


def scratch_place(folder: Path, name: str) -> Path:
    """Where `scratch_dir` keeps a folder."""
    return folder / f".{name}.scratch" / "work"


def scratch_dir(place: Path) -> AbstractContextManager[Path]:
    """An empty folder for as long as this process lives in the block, and no longer."""
    place.parent.parent.mkdir(parents=True, exist_ok=True)
    return _scratch(place.parent, wait=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed writers left under `folder`, and nothing of a living one's."""
    for parent, names, _ in os.walk(folder):
        for name in names:
            if name.startswith(".") and name.endswith(".scratch"):
                with suppress(OSError), _scratch(Path(parent, name), wait=False):
                    pass


@contextmanager
def directory_lock(folder: Path) -> Iterator[None]:
    """Wait until no other process of this machine is here too."""
    folder.mkdir(parents=True, exist_ok=True)
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def is_locked(path: Path) -> bool:
    """Whether a living process holds an exclusive lock on the file."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def _scratch(folder: Path, wait: bool) -> Iterator[Path]:
    """An empty folder that is this process's alone, and is removed afterwards."""
    lock, work = FileLock(folder / "lock", blocking=wait), folder / "work"
    while not lock.is_locked:
        try:
            lock.acquire()
        except (FileNotFoundError, FileExistsError):  # its last holder has just removed the folder
            if folder.is_symlink() or folder.is_file():
                raise
    try:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)
        with suppress(OSError):  # the next holder may already have moved in
            (folder / "lock").unlink()
            folder.rmdir()
        lock.release()


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    """A file or a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


_reserved_stdout: TextIO | None = None


def reserve_stdout() -> None:
    """Keep stdout for `print_json`. All else goes to stderr, even from C code or at exit."""
    global _reserved_stdout
    _reserved_stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)


def print_json(value: object) -> None:
    print(json.dumps(value), file=_reserved_stdout, flush=True)
