"""Where a job computes."""

import platform

import torch

from condt.spec.result import Machine, versions


def prepare_device(threads: int) -> torch.device:
    """CUDA where there is one. The thread count is the run's own, for it changes the rounding."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # on by default for convolutions, and not fp32
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def describe(device: torch.device, *packages: str) -> Machine:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"CPU {torch.cpu.get_capabilities().get('cpu_name', platform.machine())}"
    libraries = versions("condt", "torch", "numpy", *packages)
    return Machine(
        device=name, precision="fp32", versions={"python": platform.python_version(), **libraries}
    )
