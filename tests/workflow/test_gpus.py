"""Scheduling on simulated GPUs: a stand-in for nvidia-smi lists them, and nothing computes."""

import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Barrier, BrokenBarrierError

import pytest
import torch

from condt.running import slots, stages, summary
from condt.running.hardware import (
    BUILDS,
    Gpu,
    slurm_gave_a_gpu,
    torch_advice,
    usable_cpus,
    visible_gpus,
)
from condt.running.slots import gpu_slot, memory_needed, try_slot
from condt.running.storage import estimate
from condt.spec.errors import InputError
from condt.spec.plan import make_plan
from tests.workflow.driving import CONDT, SNAKEMAKE, call, write

GIB = 2**30
UUIDS = [f"GPU-{digit * 8}-0000-0000-0000-000000000000" for digit in "abcd"]
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs CUDA to fail")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Give the machine a GPU of 16 GiB for each count of free GiB."""
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def install(*free, mode="Default", text=None, driver="570.86.15", capability="7.5"):
        rows = [
            f"{index}, {UUIDS[index]}, 16384, {gib * 1024}, {mode}, Tesla T4"
            for index, gib in enumerate(free)
        ]
        text = text or "\n".join(rows) or "No devices were found"
        versions = "\n".join(f"{i}, {UUIDS[i]}, {driver}, {capability}" for i in range(len(free)))
        script = (
            f'case $1 in *driver_version,compute_cap) echo "{versions}";; *) echo "{text}";; esac'
        )
        write(tmp_path / "bin/nvidia-smi", f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/nvidia-smi").chmod(0o755)

    return install


@pytest.fixture
def train(tmp_path):
    """Start a training, on a store that is empty."""
    plan = make_plan({"suite": "smoke", "results_dir": tmp_path})
    run = plan.runs[0]
    plan.request.store(run.store_key).mkdir(parents=True)
    return lambda: stages.train(run, plan.tasks[run.task], plan.request)


@pytest.fixture
def take():
    """Take a slot and keep it. Gives the GPU's handle, or None if the job must wait."""
    with ExitStack() as stack:

        def take(gib):
            if taken := try_slot(visible_gpus(), lambda gpu: gib * GIB):
                stack.enter_context(taken[1])
            return taken and taken[0].handle

        yield take


@pytest.mark.parametrize(
    ("variable", "gpus"),
    [
        (None, [0, 1, 2, 3]),
        ("", []),
        ("-1", []),
        ("NoDevFiles", []),
        ("2", [2]),
        ("3, 1", [3, 1]),
        ("0,2,-1,1", [0, 2]),  # the example in CUDA's programming guide
        ("1,7,2", [1]),
        (f"{UUIDS[2]},GPU-aaaa", [2, 0]),
        ("GPU-", []),
    ],
)
def test_only_gpus_inside_cuda_visible_devices_are_seen(install, monkeypatch, variable, gpus):
    install(16, 16, 16, 16)
    if variable is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [gpu.uuid for gpu in visible_gpus()] == [UUIDS[index] for index in gpus]


@pytest.mark.parametrize("text", [None, "NVIDIA-SMI has failed because it couldn't communicate"])
def test_with_no_gpu_a_job_neither_waits_nor_sets_anything(install, text):
    install(text=text)
    with gpu_slot(lambda gpu: GIB) as gpu:
        assert (gpu, os.environ.get("CUDA_VISIBLE_DEVICES")) == (None, None)


def test_one_gpu_takes_jobs_as_its_memory_allows(install, take):
    install(16)
    # 14.4 GiB are usable.
    assert [bool(take(gib)) for gib in (6, 6, 6, 2, 1)] == [True, True, False, True, False]


def test_four_gpus_fill_evenly(install, take):
    install(16, 16, 16, 16)
    handles = [take(4) for _ in range(13)]
    assert set(handles[:4]) == set(handles[4:8]) == set(handles[8:12]) == set(UUIDS)
    assert handles[12] is None


def test_jobs_that_start_together_take_different_gpus(install):
    """https://github.com/snakemake/snakemake/issues/281"""
    install(16, 16, 16, 16)
    gpus, together = visible_gpus(), Barrier(4, timeout=1)

    def need(gpu):
        """Holds each job in the middle of its choice, until all are there or cannot get there."""
        with suppress(BrokenBarrierError):
            together.wait()
        return GIB

    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(lambda _: try_slot(gpus, need), range(4)))
    for _, file in taken:
        file.close()
    assert sorted(gpu.uuid for gpu, _ in taken) == UUIDS


def test_jobs_stay_inside_cuda_visible_devices(install, take, monkeypatch):
    """https://github.com/snakemake/snakemake/issues/116"""
    install(16, 16, 16, 16)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-bbbb")
    assert Counter(take(6) for _ in range(5)) == {"3": 2, "GPU-bbbb": 2, None: 1}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # the same GPU, by another name
    assert take(6) is None


def test_memory_that_other_programs_hold_is_respected(install, take):
    install(1, 10)
    assert [take(4) for _ in range(3)] == [UUIDS[1], UUIDS[1], None]


def test_a_job_is_not_counted_twice_once_it_holds_its_memory(install, take):
    install(16)
    take(6)
    install(10)
    assert [take(6), take(6)] == [UUIDS[0], None]


def test_a_job_that_fits_nowhere_is_tried_alone_and_does_not_wait_for_ever(install, take):
    install(3, 16, 16)
    assert [take(40), take(40), take(40)] == [UUIDS[1], UUIDS[2], None]


def test_a_gpu_that_others_have_filled_is_tried_when_there_is_nothing_to_wait_for(install, take):
    install(1, 2)
    assert [take(4), take(4)] == [UUIDS[1], None]


def test_a_gpu_that_cannot_be_shared_takes_one_job(install, take, monkeypatch):
    install(16, mode="Exclusive_Process")
    assert [take(1), take(1)] == [UUIDS[0], None]
    install(text=f"0, {UUIDS[1]}, [N/A], [N/A], Default, NVIDIA GB10")
    assert [take(1), take(1)] == [UUIDS[1], None]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1234,MIG-5678")
    assert [take(1), take(1), take(1)] == ["MIG-1234", "MIG-5678", None]


def test_a_waiting_job_gets_the_slot_of_one_that_is_killed(install, monkeypatch):
    install(5)
    script = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CONDT, "with-gpu", "--", *script], **pipes) as holder:
        assert holder.stdout.readline() == f"{UUIDS[0]}\n"
        waits = []
        monkeypatch.setattr(
            slots.time, "sleep", lambda _: waits.append(holder.kill() or holder.wait())
        )
        with gpu_slot(lambda gpu: 4 * GIB):
            assert (waits, os.environ["CUDA_VISIBLE_DEVICES"]) == ([-9], UUIDS[0])
    assert "CUDA_VISIBLE_DEVICES" not in os.environ


def test_the_estimate_counts_a_store_only_on_a_gpu_that_will_hold_it():
    plan = make_plan({"suite": "paper", "tasks": "hopper-medium,pong", "methods": "dt", "seeds": 1})
    gym, atari = plan.runs
    small, large = (Gpu("0", "", "", gib * GIB, gib * GIB, True) for gib in (12, 80))
    store = 3_500_000_000
    assert memory_needed(atari, store, large) - memory_needed(atari, store, small) == store
    assert GIB < memory_needed(gym, 300_000_000, large) < 3 * GIB


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_training_sees_one_gpu_and_names_what_to_lower(install, train, monkeypatch, error):
    install(2, 16)
    seen = []

    def first_kernel(*_, **__):
        seen.append(os.environ["CUDA_VISIBLE_DEVICES"])
        raise error

    monkeypatch.setattr(torch, "ones", first_kernel)
    with pytest.raises(InputError, match=r"Lower --cores.*training\.batch"):
        train()
    assert seen == [UUIDS[1]]


@without_a_gpu
def test_a_job_that_cannot_use_its_gpu_stops_and_names_the_build(install, train, tmp_path):
    install(16)
    with pytest.raises(InputError, match=r"Tesla T4: .*driver 570.*torch==[\d.]+\+cu126"):
        train()
    [log] = tmp_path.rglob("*.train.log")
    assert "Computing on" not in log.read_text()


def test_a_gpu_that_torch_lists_but_has_no_kernels_for_stops_the_job(install, train, monkeypatch):
    def first_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution\nMore advice")

    install(16, driver="580.65.06", capability="7.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", first_kernel)
    with pytest.raises(InputError, match=r"no kernel image.*execution\. For .*\+cu126"):
        train()


@without_a_gpu
@pytest.mark.parametrize("variable", ["SLURM_JOB_GPUS", "SLURM_STEP_GPUS"])
def test_slurms_gpu_counts_where_nvidia_smi_is_broken(install, train, monkeypatch, variable):
    install(text="Failed to initialize NVML: Driver/library version mismatch")
    monkeypatch.setenv(variable, "0")
    with pytest.raises(InputError, match="Check that nvidia-smi works"):
        train()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not slurm_gave_a_gpu()


@pytest.mark.parametrize(
    ("driver", "capability", "words"),
    [
        ("580.65.06", "9.0", "+cu130"),
        ("575.57.08", "9.0", "+cu126"),
        ("580.65.06", "7.0", "+cu126"),
        ("570.86.15", "12.0", "+cu129"),
        ("520.61.05", "8.0", "No build"),
        ("535.54.03", "3.7", "No build"),
        ("535.54.03", "[N/A]", "Check that nvidia-smi works"),
    ],
)
def test_the_build_fits_the_driver_and_the_gpu(install, driver, capability, words):
    install(16, driver=driver, capability=capability)
    assert words in torch_advice(visible_gpus()[0])


def test_the_builds_are_those_that_torch_itself_lists():
    for build in BUILDS:
        kernels = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build.tag[2:4]}.{build.tag[4:]}"]["x86_64"]
        assert (build.lowest, int(build.highest)) == (min(kernels) / 10, max(kernels) // 10)


@pytest.mark.parametrize(
    ("count", "usable", "words"),
    [
        (0, False, "no GPU is visible"),
        (4, True, "4 × Tesla T4"),
        (1, False, "cannot use 1 × Tesla T4, so its jobs will stop. For driver 570"),
    ],
)
def test_the_summary_names_the_gpus(install, tmp_path, monkeypatch, count, usable, words):
    install(*[16] * count)
    monkeypatch.setattr(summary, "torch_has_cuda", lambda: usable)
    plan = make_plan({"suite": "paper", "methods": "dt", "results_dir": tmp_path})
    monkeypatch.setattr(summary, "usable_cpus", lambda: 2)
    text = summary.summarise(plan, estimate(plan))
    assert words in text
    assert ("WARNING" in text) != usable


@pytest.mark.slow
@without_a_gpu
@pytest.mark.skipif(usable_cpus() < 2, reason="needs 2 cores")
def test_the_workflow_spreads_runs_over_gpus_and_not_beyond_the_processors(install, tmp_path):
    install(16, 16, 16, 16)
    part = {"suite": "smoke", "tasks": "hopper", "methods": "dt", "seeds": 3}
    plan = make_plan(part)
    targets = [plan.request.checkpoint(run.training_key) for run in plan.runs]
    config = [f"{key}={value}" for key, value in part.items()]
    two = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    command = [*two, *SNAKEMAKE, "--cores", "8", *targets, "--config", *config]
    shown = os.environ | {"CUDA_VISIBLE_DEVICES": "1,3"}
    output = call(tmp_path, *command, env=shown, fails=True)  # each job stops at its GPU
    assert "so its jobs will stop" in output

    logs = [log.read_text() for log in tmp_path.rglob("*.train.log")]
    assert {log.split(" on GPU ")[1][0] for log in logs} == {"1", "3"}
    running = most = 0
    for line in output.splitlines():
        running += (": Training " in line) - ("Error: Torch cannot use" in line)
        most = max(most, running)
    assert most == 2
