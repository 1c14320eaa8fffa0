"""What Snakemake's SLURM executor is told of a pre-empted job, with stand-ins for SLURM's commands.

test_slurm.py has the usual case on a real SLURM.
"""

import asyncio
import logging
import os

import pytest
import snakemake_executor_plugin_slurm as executor

from condt.jobs.slurm import revive_preempted_jobs
from tests.workflow.driving import write

FORGOTTEN = "echo slurm_load_jobs error: Invalid job id specified >&2; exit 1"
SILENT = "echo slurm_load_jobs error: Unable to contact slurm controller >&2; exit 1"


@pytest.mark.parametrize(
    ("squeue", "allowed", "told", "asked"),
    [
        ("echo PREEMPTED", True, "PENDING", True),
        ("echo PREEMPTED", False, "CANCELLED", True),
        ("echo RUNNING", True, "RUNNING", False),  # SLURM has requeued it, and the accounts lag
        (FORGOTTEN, True, "CANCELLED", False),
        (SILENT, True, "PREEMPTED", False),
    ],
)
def test_a_job_comes_back_once(tmp_path, monkeypatch, squeue, allowed, told, asked):
    scontrol = f'echo "$@" >>"{tmp_path}/asked"; exit {int(not allowed)}'
    sacct = "echo '7|PREEMPTED'; echo '8|COMPLETED'"
    for name, script in {"sacct": sacct, "squeue": squeue, "scontrol": scontrol}.items():
        write(tmp_path / name, f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    write(tmp_path / "asked", "")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(executor, "query_job_status", executor.query_job_status)  # to restore it

    revive_preempted_jobs()
    states, _ = asyncio.run(executor.query_job_status("sacct", logging.getLogger()))
    assert states == {"7": told, "8": "COMPLETED"}
    assert (tmp_path / "asked").read_text() == "requeue 7\n" * asked
