"""A workflow's own copy of its plan and of condt, so that no later edit reaches its jobs."""

import atexit
import fcntl
import os
import pickle
import secrets
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from condt.errors import InputError
from condt.extend.rule import INVOCATION
from condt.files import HOME
from condt.runs.plan import Plan
from condt.version import COPIED_FROM, PACKAGE, commit, source_digests

SNAKEMAKE = Path(".snakemake")
COPIES = SNAKEMAKE / "condt"
# Runs the copy's __main__.py. The text never changes, or else Snakemake would redraw the report.
COMMAND = f"{shlex.quote(sys.executable)} {COPIES}/${INVOCATION}"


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
    if not (path := frozen_folder() / "plan.pickle").exists():
        raise InputError("The workflow that started this job has ended. Run it again.")
    return pickle.loads(path.read_bytes())


def changed_since_frozen(path: Path) -> bool:
    return path.stat().st_ctime > (frozen_folder() / "plan.pickle").stat().st_ctime


def drop_stale_files() -> BinaryIO:
    """Remove the locks and copies of killed workflows, if no other lives in this folder.

    Snakemake's locks are plain files, which outlast `kill -9`. The file returned is locked for as
    long as it is open, and so shows the next Snakemake that this one lives.
    """
    SNAKEMAKE.mkdir(exist_ok=True)
    file = (SNAKEMAKE / "alive").open("a+b")
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for folder in (SNAKEMAKE / "locks", COPIES):
            shutil.rmtree(folder, ignore_errors=True)
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _copy(source: Path, target: Path) -> None:
    """With the files' dates, which keep bytecode valid, but in folders that we may delete."""
    for path in filter(Path.is_file, source.rglob("*")):
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another Python is writing its bytecode
            shutil.copy2(path, copy)
