"""Python files of the user's that really get run, as against those of installed packages."""

import json
import os
import sys
import sysconfig
import traceback
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from condt.config.classes import local_import
from condt.config.roles import Part
from condt.errors import InputError
from condt.identity import file_digest, python_digest

PART_PREFIX = "condt_part_"  # of the module that holds a user's class
CONDT = Path(__file__).resolve().parents[1]
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
SEARCHED = [Path(entry).resolve() for entry in sys.path]  # before any of the user's code runs
_FILES_READ: dict[str, dict[str, str]] = defaultdict(dict)  # by the module of each class


def is_local(path: Path) -> bool:
    path = path.resolve()
    here = Path.cwd()
    if "site-packages" in path.parts or any(map(path.is_relative_to, (CONDT, STANDARD_LIBRARY))):
        return False
    if path.is_relative_to(here) or path.is_relative_to((here / "config").resolve()):
        return True
    return not any(map(path.is_relative_to, [*SEARCHED, *_editable_folders()]))


@cache
def _editable_folders() -> list[Path]:
    origins = (json.loads(one.read_text("direct_url.json") or "{}") for one in distributions())
    editable = (one["url"] for one in origins if one.get("dir_info", {}).get("editable"))
    return [Path(url2pathname(urlparse(url).path)).resolve() for url in editable]


@cache
def guard_parts() -> None:
    """From now on, refuse a local file that a user's class runs, and note each that it reads."""
    sys.addaudithook(_audit)


def files_read(parts: Iterable[tuple[str, Part]]) -> dict[str, str] | None:
    """A digest of each file of the working folder that these classes have opened so far."""
    read = (_FILES_READ[PART_PREFIX + part.digest] for _, part in parts)
    return {name: digest for files in read for name, digest in files.items()} or None


def _note_read(path: Path) -> None:
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    part = next((name for name in names if name.startswith(PART_PREFIX)), None)
    if not part:
        return
    here = Path.cwd()
    if path.is_relative_to(here) and path.suffix not in (".py", ".pyc") and is_local(path):
        files = _FILES_READ[part]
        name = path.relative_to(here).as_posix()
        if name not in files and path.is_file():
            files[name] = ""  # first, because hashing opens it again
            files[name] = file_digest(path) or ""


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_ACCMODE:
        _note_read(Path(os.fsdecode(arguments[0])).absolute())
    if event != "exec" or not isinstance(arguments[0], CodeType):
        return
    frame: FrameType | None = sys._getframe(1)
    while (
        frame and frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names
    ):
        frame = frame.f_back  # past importlib or runpy, to whoever called them
    if frame and frame.f_globals.get("__name__", "").startswith(PART_PREFIX):
        path = Path(arguments[0].co_filename)
        if path.is_file() and is_local(path):
            raise InputError(local_import(Path(frame.f_code.co_filename), path))


def loaded_modules() -> dict[str, str]:
    """A digest of each Python file of the working folder that has been imported, by its path."""
    here = Path.cwd()
    files = (
        vars(module).get("__file__")
        for name, module in list(sys.modules.items())
        if hasattr(module, "__dict__") and not name.startswith((PART_PREFIX, "__"))
    )
    paths = (Path(file).absolute() for file in files if isinstance(file, str))
    return {
        path.relative_to(here).as_posix(): python_digest(path)
        for path in sorted(paths)
        if path.suffix == ".py" and path.is_relative_to(here) and path.is_file() and is_local(path)
    }
