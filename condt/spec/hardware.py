"""What this machine offers, found without importing torch."""

import os
import shutil
import subprocess

from condt.spec.result import versions


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def first_gpu() -> str | None:
    """The name of the card that jobs will use, if the driver shows one and torch can use it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    cpu_build = versions("torch").get("torch", "").endswith("+cpu")
    if cpu_build or not visible or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", f"--id={visible}", "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.strip() if answer.returncode == 0 else None
