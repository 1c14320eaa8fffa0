"""Simulated GPUs: stand-ins for NVIDIA's programs list and share them, and nothing computes."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.workflow.driving import write

UUIDS = [f"GPU-{digit * 8}-0000-0000-0000-000000000000" for digit in "abcd"]
# After NVIDIA's manual. The daemon's file holds the GPUs that it was started for.
MPS_CONTROL = """
pipes=${CUDA_MPS_PIPE_DIRECTORY:-$TMPDIR/nvidia-mps}
if [ "$1" = -d ]; then
  mkdir -p "$pipes" && touch "$pipes/control" && echo "$CUDA_VISIBLE_DEVICES" >"$pipes/daemon"
  echo "start $CUDA_VISIBLE_DEVICES" >>"$TMPDIR/mps-calls"
  exit
fi
read -r command
[ -e "$pipes/daemon" ] || { echo "Cannot find MPS control daemon process"; exit 1; }
case $command in
  quit*) rm "$pipes/daemon"; echo quit >>"$TMPDIR/mps-calls";;
  get_default_active_thread_percentage) echo 100.0;;
  *) echo "$command" >>"$TMPDIR/mps-calls";;
esac
"""


def rows_of(*gpus):
    """nvidia-smi's answer for GPUs that each have a name, and GiB in all and free."""
    return "\n".join(
        f"{index}, {UUIDS[index]}, {total * 1024}, {free * 1024}, Default, {name}"
        for index, (name, total, free) in enumerate(gpus)
    )


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Give the machine a GPU of 16 GiB for each count of free GiB, or the GPUs in `text`."""
    for name in (
        "CUDA_VISIBLE_DEVICES",
        "CUDA_MPS_PIPE_DIRECTORY",
        "SLURM_JOB_GPUS",
        "SLURM_STEP_GPUS",
    ):
        monkeypatch.setenv(name, "")  # so that what a test sets is undone
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def program(name, script):
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    def install(*free, mode="Default", text=None, driver="570.86.15", capability="7.5", listing=""):
        rows = rows_of(*(("Tesla T4", 16, gib) for gib in free)).replace("Default", mode)
        text = text or rows or "No devices were found"
        count = text.count("GPU-")
        versions = "\n".join(f"{i}, {UUIDS[i]}, {driver}, {capability}" for i in range(count))
        cases = f'-L) echo "{listing}";; *compute_cap) echo "{versions}";; *) echo "{text}";;'
        program("nvidia-smi", f"case $1 in {cases} esac")
        program("nvidia-cuda-mps-control", MPS_CONTROL)

    return install


@pytest.fixture
def selftest(monkeypatch):
    """A stand-in for `condt selftest`. It saves an outcome, and records each GPU that it saw."""
    real = subprocess.run

    def run(command, **options):
        if "selftest" not in command:
            return real(command, **options)
        variables = options["env"]
        run.seen.append(variables["CUDA_VISIBLE_DEVICES"])
        pipes = variables.get("CUDA_MPS_PIPE_DIRECTORY", f"{variables['TMPDIR']}/nvidia-mps")
        outcome = run.outcome
        if Path(pipes, "daemon").exists():
            served = Path(pipes, "daemon").read_text().strip()  # empty for every GPU
            outcome = run.through_mps if not served or run.seen[-1] in served else None
        if "--no-compiled" not in command:
            outcome = run.compiled
        if outcome == "hangs":
            raise subprocess.TimeoutExpired(command, options["timeout"])
        if outcome:
            Path(command[-1].removeprefix("--save=")).write_text(json.dumps(outcome))
        return subprocess.CompletedProcess(command, 0, "", "Error: the losses differ.")

    run.seen = []
    run.outcome = run.through_mps = run.compiled = {"graphs": True}
    monkeypatch.setattr(subprocess, "run", run)
    return run
