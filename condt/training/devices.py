"""Choosing and describing a job's device, and replaying a step as a CUDA graph."""

import ctypes
import gc
import platform
from collections.abc import Callable, Iterator

import torch

from condt.data.store import Store
from condt.models.precision import precision_on
from condt.runs.result import UNRECORDED, Machine, versions
from condt.runs.run import Run
from condt.training.memory import training_bytes, workspace_bytes
from condt.version import code_digest, commit

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # options of glibc's mallopt
EAGER_CALLS = 3  # steps before a graph is captured, in which libraries choose their kernels


def prepare_device(threads: int) -> torch.device:
    """The GPU if there is one. The run sets the thread count, because it changes the rounding."""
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
        tensors = training_bytes(run, store.observations.nbytes + store.actions.nbytes, bf16)
        if tensors + workspace_bytes(run, bf16) > free:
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


def merge_machines(machines: list[Machine]) -> Machine:
    """One record that names every device, precision, version and code that a resumed run used."""

    def joined(words: Iterator[str]) -> str:
        return " + ".join(dict.fromkeys(words))

    return Machine(
        device=joined(machine.device for machine in machines),
        precision=joined(machine.precision for machine in machines),
        versions={
            name: joined(m.versions[name] for m in machines if name in m.versions)
            for name in machines[-1].versions
        },
        code=joined(machine.code or UNRECORDED for machine in machines),
        commit=joined(machine.commit for machine in machines if machine.commit) or None,
    )


class Graphed:
    """Replays `work` as a CUDA graph, so that its hundreds of small kernels cost one launch.

    Each call does `work` once. It must read and write the same tensors every time.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        self.work, self.calls = work, 0
        self.graph = torch.cuda.CUDAGraph()
        self.stream = torch.cuda.Stream()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= EAGER_CALLS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.work()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == EAGER_CALLS + 1:
            gc.collect()  # freeing an earlier phase's graph in mid-capture would spoil this one
            with torch.cuda.graph(self.graph, stream=self.stream):  # records, and computes nothing
                self.work()
        self.graph.replay()
