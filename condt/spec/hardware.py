"""What this machine offers. Planning itself never imports torch."""

import os
import shutil
import subprocess
import sys


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def first_gpu() -> str | None:
    """The card that jobs will use. Torch is asked, as a driver may be too old for its build."""
    if not shutil.which("nvidia-smi"):
        return None
    script = "import torch; torch.cuda.is_available() and print(torch.cuda.get_device_name())"
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    return answer.stdout.strip() or None
