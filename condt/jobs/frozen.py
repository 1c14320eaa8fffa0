"""A workflow's own copy of its plan and of condt, so that no later edit reaches its jobs."""

import atexit
import fcntl
import os
import pickle
import secrets
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from condt.errors import InputError
from condt.extend.rule import COPIES, INVOCATION
from condt.files import HOME
from condt.jobs.arguments import check_folders
from condt.jobs.shards import own_shard
from condt.runs.plan import Plan, make_plan
from condt.runs.request import read_request
from condt.version import COPIED_FROM, PACKAGE, commit, source_digests

SNAKEMAKE = Path(".snakemake")
# Runs the copy's __main__.py.
COMMAND = f"{shlex.quote(sys.executable)} {COPIES}/${INVOCATION}"

_plan: Plan | None = None


def plan_once(config: Mapping[str, Any]) -> Plan:
    """Make the plan and freeze it. Snakemake reads a module's rules again for each `use rule`."""
    global _plan
    if _plan is None:
        _plan = own_shard(make_plan(config))
        check_folders(_plan.request)
        freeze(_plan)
    elif read_request(config) != _plan.request:
        raise InputError("A workflow can import condt's rules with only one config.")
    return _plan


def freeze(plan: Plan) -> None:
    """Make the copy, which lasts as long as this process."""
    atexit.register(drop_stale_files().close)
    os.environ[INVOCATION] = secrets.token_hex(8)
    folder = frozen_folder()
    # For the fork server, and for the scripts of baseline rules.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    _copy(PACKAGE, folder / "condt")
    if not HOME.is_relative_to(PACKAGE):
        _copy(HOME / "config", folder / "condt/bundle/config")  # as in an installed package
    shutil.copyfile(PACKAGE / "__main__.py", folder / "__main__.py")
    if source_digests(folder / "condt") != source_digests():
        raise InputError("condt's source changed while the workflow started. Run it again.")
    (folder / COPIED_FROM).write_text(commit() or "", "utf-8")
    (folder / "plan.pickle").write_bytes(pickle.dumps(plan))


def frozen_folder() -> Path:
    return (COPIES / os.environ[INVOCATION]).absolute()


def frozen_plan() -> Plan:
    """In a job: the plan of the workflow that started it."""
    path = frozen_folder() / "plan.pickle"
    if not path.exists():
        raise InputError("The workflow that started this job has ended. Run it again.")
    return pickle.loads(path.read_bytes())


def record_forced(files: set[Path]) -> None:
    (frozen_folder() / "forced.pickle").write_bytes(pickle.dumps(files | recorded_forced()))


def recorded_forced() -> set[Path]:
    path = frozen_folder() / "forced.pickle"
    return pickle.loads(path.read_bytes()) if path.exists() else set()


def changed_since_frozen(path: Path) -> bool:
    return path.stat().st_ctime > (frozen_folder() / "plan.pickle").stat().st_ctime


def drop_stale_files() -> BinaryIO:
    """Remove what killed workflows have left, if no other lives in this folder.

    Snakemake's locks outlast `kill -9`. So do its backups of a forced job's outputs, which it would
    restore over newer work. The file returned is locked for as long as it is open, and so shows the
    next Snakemake that this one lives.
    """
    SNAKEMAKE.mkdir(exist_ok=True)
    file = (SNAKEMAKE / "alive").open("a+b")
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for folder in (SNAKEMAKE / "locks", SNAKEMAKE / "backups", COPIES):
            shutil.rmtree(folder, ignore_errors=True)
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _copy(source: Path, target: Path) -> None:
    """With the files' dates, which keep bytecode valid, but in folders that we may delete."""
    for path in filter(Path.is_file, source.rglob("*")):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another Python is writing its bytecode
            shutil.copy2(path, copy)
