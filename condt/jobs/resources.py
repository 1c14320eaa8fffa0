"""What a run's jobs ask Snakemake for, so that the scheduler waits for room, not the job."""

from functools import partial
from math import ceil
from typing import Literal

from condt.jobs.estimate import Device, seconds, store_bytes
from condt.jobs.hardware import MIB, Gpu
from condt.jobs.slots import jobs_at_once
from condt.runs.plan import Plan
from condt.runs.run import Run
from condt.training.memory import evaluation_bytes, final_episodes, gpu_bytes, training_bytes

Stage = Literal["train", "evaluate"]
HOST_MB = 5000  # Python, torch and CUDA's libraries
SIMULATOR_MB = 25  # for each episode that is played at once
SLOW_GPU = Device(flops=2e12, overhead=5e-3)  # an old one, and without CUDA graphs
START_MINUTES = 15  # for imports from a network disk, and the self-test


def gpu_need(run: Run, stage: Stage, store: int, gpu: Gpu) -> int:
    """Bytes of this GPU. A store that does not fit stays on the host."""
    whole = gpu_bytes(run, stage, store, gpu.bf16)
    return whole if whole <= gpu.total else gpu_bytes(run, stage, 0, gpu.bf16)


def total_gpu_mem_mb(gpus: list[Gpu]) -> int:
    return sum(gpu.total for gpu in gpus) // MIB or 1000 * len(gpus)  # if no size is known


def gpu_mem_mb(plan: Plan, run: Run, stage: Stage, gpus: list[Gpu]) -> int:
    """Rounded up to an equal part of the total, since a job cannot span two GPUs."""
    need = partial(gpu_need, run, stage, _store(plan, run))
    jobs = jobs_at_once(gpus, need, plan.request.jobs_per_gpu)
    return total_gpu_mem_mb(gpus) // jobs if jobs else 0


def mem_mb(plan: Plan, run: Run, stage: Stage) -> int:
    """With room for the tensors, in case the job gets no GPU."""
    if stage == "train":
        work = training_bytes(run, 0, bf16=False)
    else:
        work = evaluation_bytes(run, bf16=False) + SIMULATOR_MB * MIB * final_episodes(run)
    return HOST_MB + (_store(plan, run) + work) // MIB


def runtime(run: Run, stage: Stage, attempt: int) -> int:
    """Minutes. Training resumes if it runs out of time, but evaluation starts again."""
    time = seconds(run, SLOW_GPU)
    needed = time.pretrain + time.train if stage == "train" else 10 * time.evaluate
    return attempt * (START_MINUTES + ceil(needed / 60))


def _store(plan: Plan, run: Run) -> int:
    return store_bytes(plan.all_tasks[run.task].source, run.environment, plan.request.data_dir)
