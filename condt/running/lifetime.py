"""What the workflow does before its first job and after its last."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from condt.running.status import State, status_of
from condt.spec.files import remove_abandoned
from condt.spec.plan import Plan

SNAKEMAKE = Path(".snakemake")
MOST_NAMED = 20


def drop_stale_locks() -> BinaryIO:
    """Do `snakemake --unlock`, if no other Snakemake lives in this folder.

    Snakemake's locks are plain files, which outlast `kill -9`. The file returned is locked for as
    long as it is open, and so shows the next Snakemake that this one lives.
    """
    SNAKEMAKE.mkdir(exist_ok=True)
    file = (SNAKEMAKE / "alive").open("a+b")
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(SNAKEMAKE / "locks", ignore_errors=True)
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def clean_up(plan: Plan) -> None:
    remove_abandoned(plan.request.results_dir)
    remove_abandoned(plan.report_dir)


def closing_words(plan: Plan) -> str:
    """Name the runs that went wrong, whose own messages have long scrolled away."""
    statuses = (status_of(run, plan.request) for run in plan.runs)
    lines = [str(status) for status in statuses if status.state in (State.DIVERGED, State.FAILED)]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"and {len(lines) - MOST_NAMED} more, which `condt status` shows"]
    return "".join(f"{line}\n" for line in lines)
