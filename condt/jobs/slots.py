"""Sharing the GPUs among jobs. A slot is a locked file, so a job that dies frees its own."""

import fcntl
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import IO, NamedTuple

from filelock import FileLock

from condt.files import in_units, is_locked
from condt.jobs.hardware import Gpu, visible_gpus
from condt.jobs.variables import exported

USABLE = 0.9  # of a GPU's memory, since needs are estimates
MOST_JOBS = 40  # on a GPU: MPS takes 48 clients, and a job's context outlasts its slot a little
PAUSE_SECONDS = 2.0
Need = Callable[[Gpu], int]  # the bytes that a job needs on a GPU

logger = logging.getLogger(__name__)


class Slot(NamedTuple):
    uuid: str
    need: int  # bytes
    budget: int  # the GPU's memory that other programs leave for all our jobs


def large_enough(sizes: dict[Gpu, int], need: Need) -> list[Gpu]:
    """The GPUs whose size holds the job. If none does, the largest are worth a try."""
    holding = [gpu for gpu, size in sizes.items() if need(gpu) <= size]
    return holding or [gpu for gpu, size in sizes.items() if size >= USABLE * max(sizes.values())]


def jobs_at_once(gpus: list[Gpu], need: Need, jobs_per_gpu: int | None) -> int:
    """How many such jobs these GPUs take when they are idle."""
    jobs = 0
    for gpu in large_enough({gpu: gpu.total for gpu in gpus}, need):
        fitting = int(USABLE * gpu.total // need(gpu)) if gpu.shared else 1
        jobs += min(jobs_per_gpu or max(fitting, 1), MOST_JOBS)
    return jobs


@contextmanager
def gpu_slot(need: Need, jobs_per_gpu: int | None = None) -> Iterator[Gpu | None]:
    """Wait for room on a visible GPU, and hide the others. Enter before CUDA starts."""
    taken = _wait_for_slot(need, jobs_per_gpu)
    if not taken:
        yield None
        return
    gpu, file = taken
    logger.info(f"Took a slot of {in_units(need(gpu))} on GPU {gpu.uuid} ({gpu.name})")
    with file, exported({"CUDA_VISIBLE_DEVICES": gpu.uuid}):
        yield gpu


def _wait_for_slot(need: Need, jobs_per_gpu: int | None) -> tuple[Gpu, IO[str]] | None:
    """None if no GPU is visible."""
    waited = False
    while True:
        gpus = visible_gpus()
        if not gpus:
            return None
        taken = try_slot(gpus, need, jobs_per_gpu)
        if taken:
            return taken
        if not waited:
            logger.info("Waiting for room on a GPU", extra={"waiting": True})
        waited = True
        time.sleep(PAUSE_SECONDS)


def try_slot(
    gpus: list[Gpu], need: Need, jobs_per_gpu: int | None = None
) -> tuple[Gpu, IO[str]] | None:
    """The least busy GPU that has room, and an open file that holds the slot until closed."""
    # For the machine, not the results folder: all of a user's workflows share the GPUs.
    folder = Path(gettempdir(), f"condt-gpu-slots-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "turn"):
        choice = _choose(gpus, _living_slots(folder), need, jobs_per_gpu)
        if not choice:
            return None
        gpu, slot = choice
        file = NamedTemporaryFile("w", dir=folder, suffix=".slot", delete=False)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(slot, file)
        file.flush()
        return gpu, file


def _living_slots(folder: Path) -> list[Slot]:
    slots = []
    for path in folder.glob("*.slot"):
        if is_locked(path):
            slots.append(Slot(*json.loads(path.read_text())))
        else:
            path.unlink()
    return slots


def _choose(
    gpus: list[Gpu], slots: list[Slot], need: Need, jobs_per_gpu: int | None
) -> tuple[Gpu, Slot] | None:
    ours = {gpu: [slot for slot in slots if slot.uuid == gpu.uuid] for gpu in gpus}
    # A job that has just started holds no memory yet, so what is free now is no guide alone.
    budgets = {gpu: max([gpu.free, *(slot.budget for slot in ours[gpu])]) for gpu in gpus}

    def room(gpu: Gpu) -> float:
        return min(USABLE * budgets[gpu] - sum(slot.need for slot in ours[gpu]), gpu.free)

    def takes_another(gpu: Gpu) -> bool:
        if not ours[gpu]:  # with no job to wait for, trying is better than waiting for ever
            return True
        if len(ours[gpu]) >= MOST_JOBS:
            return False
        if jobs_per_gpu:
            return len(ours[gpu]) < jobs_per_gpu
        return gpu.shared and need(gpu) <= room(gpu)

    free_now = [gpu for gpu in gpus if need(gpu) <= gpu.free]
    choices = list(filter(takes_another, free_now or large_enough(budgets, need)))
    if not choices:
        return None
    best = min(choices, key=lambda gpu: (len(ours[gpu]), -room(gpu)))
    return best, Slot(best.uuid, need(best), budgets[best])
