"""What the workflow does around its jobs: before the first, meanwhile, and after the last."""

import fcntl
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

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


def revive_preempted_jobs() -> None:
    """Snakemake's SLURM executor waits for a PREEMPTED job to come back, which on a cluster with
    PreemptMode=CANCEL it never does. It has no setting for that, so its status query is wrapped.
    """
    import snakemake_executor_plugin_slurm as executor

    query = executor.query_job_status

    async def query_and_revive(*arguments: Any) -> tuple[dict[str, str] | None, float | None]:
        states, seconds = await query(*arguments)
        for job, state in (states or {}).items():
            if state == "PREEMPTED":
                states[job] = _revive(job)
        return states, seconds

    executor.query_job_status = query_and_revive


def _revive(job: str) -> str:
    """Requeue a pre-empted job if need be, and give the state that the executor should act on."""
    # The controller is asked, because the accounts lag behind a job that SLURM itself requeues.
    command = ["squeue", f"--jobs={job}", "--states=all", "--noheader", "--format=%T"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode and "Invalid job id" not in answer.stderr:
        return "PREEMPTED"  # no answer, so ask again at the next poll
    if (state := answer.stdout.strip()) not in ("", "PREEMPTED"):
        return state
    if state and not subprocess.run(["scontrol", "requeue", job], capture_output=True).returncode:
        print(f"SLURM job {job} was pre-empted, and is back in the queue.", file=sys.stderr)
        return "PENDING"
    return "CANCELLED"  # forgotten or refused: Snakemake submits it again, which takes a retry


def clean_up(plan: Plan) -> None:
    remove_abandoned(plan.request.results_dir)
    remove_abandoned(plan.report_dir)


def closing_words(plan: Plan) -> str:
    """Name the runs that went wrong, whose own messages have long scrolled away."""
    statuses = (status_of(run, plan.request) for run in plan.all_runs)
    lines = [str(status) for status in statuses if status.state in (State.DIVERGED, State.FAILED)]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"and {len(lines) - MOST_NAMED} more, which `condt status` shows"]
    return "".join(f"{line}\n" for line in lines)
