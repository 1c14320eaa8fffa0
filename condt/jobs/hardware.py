"""What this machine offers. Planning itself never imports torch."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple

from condt.jobs import mps

MIB = 2**20
ON_THE_CPU = 'To use the CPU, set CUDA_VISIBLE_DEVICES="", or on a cluster ask for no GPU.'
QUERY = "index,uuid,memory.total,memory.free,compute_mode,name"
VERSIONS = "index,uuid,driver_version,compute_cap"
# A line of `nvidia-smi -L`, such as "  MIG 1g.10gb     Device  0: (UUID: MIG-7a31...)".
MIG_LINE = re.compile(r"MIG (?P<profile>\S+\.(?P<gb>\d+)gb\S*) .*UUID: (?P<uuid>MIG-\S+)\)")


class Build(NamedTuple):
    """One of torch's builds for CUDA, and what it runs on."""

    tag: str
    driver: int  # the oldest
    lowest: float  # compute capability
    highest: float


# Of torch 2.13, the preferred first. The drivers are NVIDIA's for CUDA 13 and 12.
BUILDS = (
    Build("cu130", driver=580, lowest=7.5, highest=12.1),
    Build("cu126", driver=525, lowest=5.0, highest=9.0),
    Build("cu129", driver=525, lowest=7.5, highest=12.1),
)


@dataclass(frozen=True)
class Gpu:
    """A whole GPU, or a MIG instance."""

    uuid: str  # jobs get this, since CUDA and MPS each number the GPUs in their own way
    name: str
    total: int  # bytes; 0 if the driver does not say
    free: int
    shared: bool  # whether several jobs may use it at once
    capability: float = 0.0

    @property
    def bf16(self) -> bool:
        return self.capability >= 8


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus() -> list[Gpu]:
    """The GPUs inside CUDA_VISIBLE_DEVICES, found without starting CUDA.

    A GPU that is partitioned stands for its MIG instances.
    """
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    installed = _installed_gpus() if chosen != "" else {}
    if not installed:
        return []
    instances = _mig_instances(installed.values())
    entries = installed if chosen is None else map(str.strip, chosen.split(","))
    gpus: dict[str, Gpu] = {}
    for entry in entries:
        named = _named_by(entry, installed, instances)
        if not named:
            break  # as CUDA does at an entry that names no GPU, such as -1
        gpus |= {gpu.uuid: gpu for gpu in named}
    return list(gpus.values())


def _named_by(entry: str, installed: dict[str, Gpu], instances: dict[str, list[Gpu]]) -> list[Gpu]:
    """`entry` is nvidia-smi's index, or the start of a UUID."""
    if entry.startswith("MIG-"):
        listed = [one for group in instances.values() for one in group if one.uuid == entry]
        model = next(iter(installed.values())).name
        return listed or [Gpu(entry, f"MIG instance of {model}", 0, 0, shared=False)]
    matches = [
        gpu
        for index, gpu in installed.items()
        if entry == index or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
    ]
    if len(matches) != 1:
        return []
    return instances.get(matches[0].uuid) or matches


def slurm_gave_a_gpu() -> bool:
    """True even on a node where nvidia-smi is missing or broken, unless the GPU was hidden."""
    shown = re.match(r"\d|GPU-|MIG-", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    return bool(shown and (os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")))


def torch_has_cuda() -> bool:
    """Whether a kernel runs. `is_available` is true even of a GPU that the build has none for."""
    script = "import torch; torch.ones(1, device='cuda').item()"
    return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def torch_advice(gpu: Gpu | None) -> str:
    """What to do when torch cannot use `gpu`, which is None if nvidia-smi lists none."""
    rows = _query(VERSIONS)
    # A MIG instance has no row of its own, and any GPU's will do for it.
    row = next((row for row in rows if gpu and gpu.uuid in row), rows[0] if rows else [])
    release = version("torch").partition("+")[0]
    facts = re.fullmatch(r"(\d+)\S* (\d+\.\d+)", " ".join(row[2:]))
    if not facts:
        return (
            f"Check that nvidia-smi works there. A driver from 580 takes torch=={release}+cu130; "
            f"one from 525, or a GPU as old as the V100, takes torch=={release}+cu126."
        )
    driver = int(facts[1])
    capability = float(facts[2])
    machine = f"driver {driver} and compute capability {capability}"
    for build in BUILDS:
        if driver >= build.driver and build.lowest <= capability <= build.highest:
            return (
                f"For {machine}, install torch=={release}+{build.tag} from PyTorch's own index. "
                "If you have that build, the GPU is busy or faulty."
            )
    return (
        f"No build of torch {release} is known to fit {machine}. They need a driver from 525, "
        "and a capability from 5.0."
    )


def _nvidia_smi(*arguments: str) -> list[str]:
    try:
        done = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        return []
    return done.stdout.splitlines()


def _query(fields: str) -> list[list[str]]:
    """nvidia-smi's row for each GPU. The first field must be `index`."""
    lines = _nvidia_smi(f"--query-gpu={fields}", "--format=csv,noheader,nounits")
    # A complaint about the driver or about one GPU comes among the rows.
    return [line.split(", ", fields.count(",")) for line in lines if line[:1].isdecimal()]


def _installed_gpus() -> dict[str, Gpu]:
    gpus = {}
    capabilities = {row[0]: float(row[-1]) for row in _query(VERSIONS) if row[-1][:1].isdecimal()}
    for index, uuid, total, free, mode, name in _query(QUERY):
        if mode == "Prohibited":
            continue
        shared = mode == "Default" or mps.is_running()  # MPS lets jobs share an exclusive GPU
        if total.isdecimal() and free.isdecimal():
            sizes = (int(total) * MIB, int(free) * MIB)
        elif total == "[N/A]":  # it shares the host's memory, as a GB10 does, so we take half
            sizes = (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2,) * 2
        else:  # such as [Insufficient Permissions], in a container that has a part of the GPU
            sizes = (0, 0)
            shared = False
        gpus[index] = Gpu(uuid, name, *sizes, shared, capabilities.get(index, 0.0))
    return gpus


def _mig_instances(gpus: Iterable[Gpu]) -> dict[str, list[Gpu]]:
    """By their GPU's UUID. The driver gives only their nominal size, so each takes one job."""
    listing = "\n".join(_nvidia_smi("-L"))
    instances: dict[str, list[Gpu]] = defaultdict(list)
    for gpu in gpus:
        below = listing.partition(gpu.uuid)[2].partition("\nGPU ")[0]
        for line in MIG_LINE.finditer(below):
            size = int(line["gb"]) * 10**9
            name = f"MIG {line['profile']} of {gpu.name}"
            instances[gpu.uuid].append(Gpu(line["uuid"], name, size, size, False, gpu.capability))
    return instances
