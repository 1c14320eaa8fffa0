"""Where a job computes."""

import ctypes
import platform

import torch

from condt.data.store import Store
from condt.models.precision import precision_on
from condt.runs.result import Machine, versions
from condt.runs.run import Run
from condt.runs.version import code_digest, commit
from condt.training.memory import training_bytes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def prepare_device(threads: int) -> torch.device:
    """CUDA where there is one. The thread count is the run's own, for it changes the rounding."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # on by default for convolutions, and not fp32
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory, or each step pays the kernel to hand it out again.
        # The largest is Pong's batch of frames, at 434 MB.
        for threshold in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(threshold, 1 << 30)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def data_device(run: Run, store: Store, device: torch.device) -> torch.device:
    """The GPU, if it has room for the store and for the run's tensors."""
    if device.type == "cuda":
        bf16 = precision_on(device, run.settings.training.precision) == "bf16"
        torch.cuda.empty_cache()  # or what this process used earlier would not count as free
        free, _ = torch.cuda.mem_get_info(device)
        if training_bytes(run, store.observations.nbytes + store.actions.nbytes, bf16) > free:
            return torch.device("cpu")
    return device


def describe(device: torch.device, *packages: str, precision: str = "fp32") -> Machine:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"CPU {torch.cpu.get_capabilities().get('cpu_name', platform.machine())}"
    libraries = {"python": platform.python_version()} | versions("condt", "torch", "numpy")
    return Machine(
        device=name,
        precision=precision_on(device, precision),
        versions=libraries | versions(*packages),
        code=code_digest(),
        commit=commit(),
    )
