"""Where a job computes."""

import ctypes
import platform

import torch

from condt.data.store import Store
from condt.models.precision import precision_on
from condt.runs.result import Machine, versions
from condt.runs.version import code_digest, commit

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def prepare_device(threads: int) -> torch.device:
    """CUDA where there is one. The thread count is the run's own, for it changes the rounding."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # on by default for convolutions, and not fp32
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory, or each step pays the kernel to hand it out again.
        for threshold in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(threshold, 1 << 28)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def data_device(store: Store, device: torch.device) -> torch.device:
    """The card, if the store leaves it room for the model and for other jobs."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        if store.observations.nbytes + store.actions.nbytes > min(free / 2, total / 4):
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
