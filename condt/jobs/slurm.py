"""Bringing back jobs that SLURM has pre-empted."""

import subprocess
import sys
from typing import Any


def revive_preempted_jobs() -> None:
    """Snakemake's SLURM executor waits for a PREEMPTED job to come back, which on a cluster with
    PreemptMode=CANCEL it never does. It has no setting for that, so its private status query is
    wrapped, and the plugin's version is pinned.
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
    # Ask the controller, because SLURM's accounting lags after a requeue.
    command = ["squeue", f"--jobs={job}", "--states=all", "--noheader", "--format=%T"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode and "Invalid job id" not in answer.stderr:
        return "PREEMPTED"  # no answer, so ask again at the next poll
    state = answer.stdout.strip()
    if state not in ("", "PREEMPTED"):
        return state
    if state and not subprocess.run(["scontrol", "requeue", job], capture_output=True).returncode:
        print(f"SLURM job {job} was pre-empted, and is back in the queue.", file=sys.stderr)
        return "PENDING"
    return "CANCELLED"  # forgotten or refused: Snakemake submits it again, which takes a retry
