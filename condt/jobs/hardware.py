"""What this machine offers. Planning itself never imports torch."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

MIB = 2**20
ON_THE_CPU = 'To use the CPU, set CUDA_VISIBLE_DEVICES="", or on a cluster ask for no GPU.'
QUERY = "index,uuid,memory.total,memory.free,compute_mode,name"
VERSIONS = "index,uuid,driver_version,compute_cap"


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
    handle: str  # what CUDA_VISIBLE_DEVICES must hold to show this GPU alone
    uuid: str
    name: str
    total: int  # bytes; 0 for a MIG instance, whose size the driver does not say
    free: int
    shared: bool  # whether several jobs may use it at once
    bf16: bool = False


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus() -> list[Gpu]:
    """The GPUs inside CUDA_VISIBLE_DEVICES, found without starting CUDA."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    installed = _installed_gpus() if chosen != "" else {}
    if chosen is None or not installed:
        return list(installed.values())
    gpus = {}
    for entry in map(str.strip, chosen.split(",")):
        matches = [
            gpu
            for index, gpu in installed.items()
            if entry == index or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
        ]
        if entry.startswith("MIG-"):
            model = next(iter(installed.values())).name
            matches = [Gpu(entry, entry, f"MIG instance of {model}", 0, 0, shared=False)]
        if len(matches) != 1:
            break  # as CUDA does at an entry that names no GPU, such as -1
        # Keep the user's entry: CUDA and nvidia-smi may order different GPU models differently.
        gpus[matches[0].uuid] = replace(matches[0], handle=entry)
    return list(gpus.values())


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


def _query(fields: str) -> list[list[str]]:
    """nvidia-smi's row for each GPU. The first field must be `index`."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    except FileNotFoundError:
        return []
    # A complaint about the driver or about one GPU comes among the rows.
    return [line.split(", ", fields.count(",")) for line in lines if line[:1].isdecimal()]


def _installed_gpus() -> dict[str, Gpu]:
    gpus = {}
    capabilities = {row[0]: row[-1].partition(".")[0] for row in _query(VERSIONS)}
    for index, uuid, total, free, mode, name in _query(QUERY):
        if total.isdecimal() and free.isdecimal():
            sizes = (int(total) * MIB, int(free) * MIB)
        else:  # [N/A]: it shares the host's memory, as a GB10 does, so we take half of that
            sizes = (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2,) * 2
        if mode != "Prohibited":
            major = capabilities.get(index, "")
            bf16 = major.isdecimal() and int(major) >= 8
            gpus[index] = Gpu(uuid, uuid, name, *sizes, mode == "Default" or _mps_runs(), bf16)
    return gpus


def _mps_runs() -> bool:
    """NVIDIA's Multi-Process Service lets jobs share a GPU that is in exclusive mode."""
    return Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control").exists()
