"""Scheduling on simulated GPUs: a stand-in for nvidia-smi lists them, and nothing computes."""

import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Barrier, BrokenBarrierError

import pytest
import torch

from condt.errors import InputError
from condt.jobs import fast_paths, mps, resources, slots, stages, summary
from condt.jobs.estimate import storage
from condt.jobs.hardware import (
    BUILDS,
    slurm_gave_a_gpu,
    torch_advice,
    usable_cpus,
    visible_gpus,
)
from condt.jobs.slots import gpu_slot, try_slot
from condt.runs.plan import make_plan
from tests.workflow.conftest import UUIDS, rows_of
from tests.workflow.driving import CONDT, SNAKEMAKE, call, write

GIB = 2**30
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs CUDA to fail")


@pytest.fixture
def train(tmp_path):
    """Start a training, on a store that is empty."""
    plan = make_plan({"suite": "smoke", "results_dir": tmp_path})
    run = plan.runs[0]
    plan.request.store(run.store_key).mkdir(parents=True)
    return lambda: stages.train(run, plan.tasks[run.task], plan.request)


@pytest.fixture
def take():
    """Take a slot and keep it. Gives the GPU's UUID, or None if the job must wait."""
    with ExitStack() as stack:

        def take(gib, jobs_per_gpu=None):
            if taken := try_slot(visible_gpus(), lambda gpu: gib * GIB, jobs_per_gpu):
                stack.enter_context(taken[1])
            return taken and taken[0].uuid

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
    assert Counter(take(6) for _ in range(5)) == {UUIDS[3]: 2, UUIDS[1]: 2, None: 1}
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
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1234,MIG-5678")
    assert [take(1), take(1), take(1)] == ["MIG-1234", "MIG-5678", None]


def test_an_exclusive_gpu_is_shared_under_mps(install, take, tmp_path):
    install(16, mode="Exclusive_Process")
    with mps.private_daemon(UUIDS[:1], tmp_path):
        assert [take(6), take(6), take(6)] == [UUIDS[0], UUIDS[0], None]


PARTITIONED = f"""GPU 0: NVIDIA A100 80GB PCIe (UUID: {UUIDS[0]})
  MIG 1g.10gb     Device  0: (UUID: MIG-small)
  MIG 3g.40gb     Device  1: (UUID: MIG-large)
GPU 1: NVIDIA A100 80GB PCIe (UUID: {UUIDS[1]})
  MIG 1g.10gb+me  Device  0: (UUID: MIG-other)"""


@pytest.mark.parametrize("memory", ["81920", "[N/A]", "[Insufficient Permissions]"])
@pytest.mark.parametrize("variable", [None, "0", "MIG-small,MIG-large"])
def test_a_partitioned_gpu_takes_one_job_on_each_instance_that_holds_it(
    install, take, monkeypatch, memory, variable
):
    install(text=f"0, {UUIDS[0]}, {memory}, {memory}, Default, A100", listing=PARTITIONED)
    if variable:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [take(20), take(20), take(1), take(1)] == ["MIG-large", None, "MIG-small", None]


def test_a_gpu_that_hides_its_memory_takes_one_job(install, take):
    hidden = "[Insufficient Permissions]"
    install(text=f"0, {UUIDS[0]}, {hidden}, {hidden}, Default, A100")
    assert [take(1), take(1)] == [UUIDS[0], None]


@pytest.mark.parametrize("jobs_per_gpu", [None, 3])
def test_a_job_waits_for_a_large_gpu_while_a_small_one_is_idle(install, take, jobs_per_gpu):
    install(text=rows_of(("A100", 80, 80), ("2080 Ti", 11, 11)))
    assert [take(21, jobs_per_gpu) for _ in range(4)] == [UUIDS[0]] * 3 + [None]
    install(text=rows_of(("A100", 80, 17), ("2080 Ti", 11, 11)))  # they now hold their memory
    assert [take(21, jobs_per_gpu), take(2, jobs_per_gpu)] == [None, UUIDS[1]]


def test_jobs_per_gpu_avoids_a_gpu_that_others_fill_before_or_after_our_first_job(install, take):
    install(16, 0, 16)
    assert [take(2, 2), take(2, 2)] == [UUIDS[0], UUIDS[2]]
    install(14, 0, 0)
    assert [take(2, 2), take(2, 2)] == [UUIDS[0], None]


@pytest.mark.parametrize("jobs_per_gpu", [None, 60])
def test_a_gpu_gets_fewer_jobs_than_mps_takes_clients(install, jobs_per_gpu):
    install(text=rows_of(("H100", 80, 80)))
    gpus = visible_gpus()
    taken = list(filter(None, (try_slot(gpus, lambda _: GIB, jobs_per_gpu) for _ in range(60))))
    assert 32 < len(taken) == slots.jobs_at_once(gpus, lambda _: GIB, jobs_per_gpu) < 48


def test_a_gpu_that_uses_the_hosts_memory_gets_half_of_it(install, take, monkeypatch):
    install(text=f"0, {UUIDS[0]}, [N/A], [N/A], Default, NVIDIA GB10")
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 2**25, "SC_PAGE_SIZE": 4096}.get)
    assert [take(20), take(20), take(20)] == [UUIDS[0], UUIDS[0], None]


@pytest.mark.parametrize("gib", [1, 10])
def test_jobs_per_gpu_replaces_the_estimate(install, take, gib):
    install(16, 16)
    assert Counter(take(gib, 3) for _ in range(7)) == {UUIDS[0]: 3, UUIDS[1]: 3, None: 1}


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


@pytest.mark.parametrize("jobs_per_gpu", [None, 1, 5])
@pytest.mark.parametrize("task", ["hopper-medium", "qbert", "pong"])
@pytest.mark.parametrize("sizes", [[24], [11] * 4, [80, 12]])
def test_the_scheduler_starts_just_the_jobs_that_find_room(install, sizes, task, jobs_per_gpu):
    install(text=rows_of(*(("A", gib, gib) for gib in sizes)))
    plan = make_plan({"suite": "paper", "tasks": task, "jobs_per_gpu": jobs_per_gpu})
    run, gpus = plan.runs[0], visible_gpus()
    started = resources.total_gpu_mem_mb(gpus) // resources.gpu_mem_mb(plan, run, "train", gpus)
    store = storage(plan, all_datasets=True).store

    def need(gpu):
        return resources.gpu_need(run, "train", store, gpu)

    taken = [try_slot(gpus, need, jobs_per_gpu) for _ in range(started + 1)]
    assert all(taken[:-1]) and not taken[-1]


def test_a_gpu_with_bf16_takes_more_jobs(install):
    plan = make_plan({"suite": "paper", "tasks": "hopper", "batch_size": 4096})

    def asked(capability):
        install(16, capability=capability)
        return resources.gpu_mem_mb(plan, plan.runs[0], "train", visible_gpus())

    assert asked("8.6") < asked("7.5") == asked("[N/A]")


def test_each_kind_of_gpu_and_torch_is_tested_once(install, selftest, monkeypatch, tmp_path):
    install(text=rows_of(("T4", 16, 16), ("T4", 16, 16), ("A100", 16, 16)))
    folders = make_plan({"results_dir": tmp_path}).request
    assert all(fast_paths.allows_graphs(gpu, folders) for gpu in visible_gpus())
    assert selftest.seen == [UUIDS[0], UUIDS[2]]
    monkeypatch.setattr(fast_paths, "versions", lambda _: {"torch": "9"})
    fast_paths.allows_graphs(visible_gpus()[1], folders)
    assert selftest.seen[2:] == [UUIDS[1]]


@pytest.mark.parametrize("graphs", [True, False])
def test_training_uses_graphs_only_if_they_passed(install, train, selftest, monkeypatch, graphs):
    def trainer(*_, parent, graphs, compiled):
        raise InputError(f"graphs={graphs}")

    install(16)
    pretend_cuda(monkeypatch, trainer)
    selftest.outcome = {"graphs": graphs}
    with pytest.raises(InputError, match=f"graphs={graphs}"):
        train()


def test_a_job_does_not_take_a_gpu_that_is_too_small_for_its_selftest(
    install, train, selftest, monkeypatch
):
    install(text=rows_of(("A100", 80, 80), ("T400", 2, 2)))
    busy = try_slot(visible_gpus()[:1], lambda gpu: GIB)
    pretend_cuda(monkeypatch, lambda *_, **__: 1 / 0)
    with busy[1], pytest.raises(ZeroDivisionError):
        train()
    assert selftest.seen == [UUIDS[0]]


def test_a_gpu_that_fails_the_selftest_trains_nothing(install, train, selftest):
    install(16)
    selftest.outcome = None
    for _ in range(2):
        with pytest.raises(InputError, match=r"failed its self-test\. the losses differ"):
            train()
    assert len(selftest.seen) == 2


def pretend_cuda(monkeypatch, trainer):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "T4")
    monkeypatch.setattr(stages, "_load_store", lambda *_: None)
    monkeypatch.setattr("condt.training.trainer.Trainer", trainer)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_training_sees_one_gpu_and_names_what_to_lower(
    install, train, selftest, monkeypatch, error
):
    install(2, 16)
    seen = []

    def first_kernel(*_, **__):
        seen.append(os.environ["CUDA_VISIBLE_DEVICES"])
        raise error

    pretend_cuda(monkeypatch, first_kernel)
    with pytest.raises(InputError, match=r"jobs_per_gpu.*batch_size"):
        train()
    assert seen == [UUIDS[1]]


@pytest.mark.slow
@pytest.mark.ci
@without_a_gpu
def test_a_job_that_cannot_use_its_gpu_stops_and_names_the_build(install, train, tmp_path):
    install(16)
    with pytest.raises(InputError, match=r"Tesla T4: .*driver 570.*torch==[\d.]+\+cu126"):
        train()
    [log] = tmp_path.rglob("*.train.log")
    assert "Computing on" not in log.read_text()


@pytest.mark.slow
@pytest.mark.ci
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


@pytest.mark.parametrize(("count", "words"), [(0, "no GPU is visible"), (4, "4 × Tesla T4")])
def test_the_summary_names_the_gpus(install, tmp_path, count, words):
    install(*[16] * count)
    plan = make_plan({"suite": "paper", "methods": "dt", "results_dir": tmp_path})
    text = summary.summarise(plan, storage(plan), visible_gpus())
    assert words in text
    assert ("WARNING" in text) == (count == 0)


PART = ["--config", "suite=smoke", "tasks=hopper", "methods=dt", "seeds=4"]


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("options", "device"),
    [(["--cores=2", "--jobs=2"], "1 × Tesla T4"), (["--executor=slurm", "--jobs=2"], "whatever")],
)
def test_only_a_remote_executor_is_a_cluster(install, tmp_path, options, device):
    install(16)
    output = call(tmp_path, *SNAKEMAKE, "-n", "all", *options, *PART)
    assert f"Device   {device}" in output


@pytest.mark.slow
@pytest.mark.ci
@without_a_gpu
def test_an_unusable_gpu_stops_the_workflow_before_any_data(install, tmp_path):
    install(16)
    output = call(tmp_path, *SNAKEMAKE, "--cores=2", "--jobs=2", "all", *PART, fails=True)
    assert re.search(r"Error: .*Tesla T4: .*\+cu126", output) and "Traceback" not in output
    assert not (tmp_path / "results/cache/stores").exists()


@pytest.mark.slow
@without_a_gpu
@pytest.mark.skipif(usable_cpus() < 2, reason="needs 2 cores")
@pytest.mark.parametrize(("shown", "most"), [("1,2,3", 2), ("1", 1)])
def test_the_scheduler_fills_the_gpus_and_the_cores(install, tmp_path, selftest, shown, most):
    install(16, 16, 16, 16)
    folders = make_plan({"results_dir": tmp_path / "results"}).request
    fast_paths.allows_graphs(visible_gpus()[0], folders)
    two = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    command = [*two, *SNAKEMAKE, "--cores=8", "--printshellcmds", "all", *PART, "jobs_per_gpu=1"]
    command.append("mps=false")
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": shown}
    output = call(tmp_path, *command, env=variables, fails=True)  # each job stops at its GPU

    logs = [log.read_text() for log in tmp_path.rglob("*.train.log")]
    used = {UUIDS.index(log.split(" on GPU ")[1].split()[0]) for log in logs}
    assert used <= set(map(int, shown.split(",")))
    assert len(logs) == 4 and not any("Waiting" in log for log in logs)
    running = [0]
    for line in output.splitlines():
        running.append(running[-1] + (": Training " in line) - line.startswith("Error: Torch"))
    assert max(running) == most


@pytest.mark.slow
@pytest.mark.ci
def test_every_dataset_comes_before_any_training(tmp_path):
    options = ["-c1", "--printshellcmds", "all", "--until", "train"]
    output = call(tmp_path, *SNAKEMAKE, *options, *PART, "tasks=hopper,pen,pong", "seeds=1")
    assert re.findall(r": (Preparing|Training) ", output) == ["Preparing"] * 3 + ["Training"] * 3


@pytest.mark.slow
@pytest.mark.ci
def test_the_final_runs_datasets_do_not_wait_for_a_tuning(tmp_path):
    tune = "tune: {grid: {lr: [0.1, 0.2]}, seeds: [9], tasks: hopper-tiny}"
    suite = f"extends: smoke\ntasks: [hopper-tiny, hopper-collected]\nmethods: dt\n{tune}"
    write(tmp_path / "config/suites/mine.yaml", suite)
    output = call(tmp_path, *SNAKEMAKE, "-n", "all", "--config", "suite=mine")
    assert re.search(r"^dataset +2$", output, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("options", "cores"),
    [(["--cores=64"], usable_cpus()), (["--executor=slurm", "--jobs=9", "--local-cores=1"], 1)],
)
def test_a_replica_gets_all_the_local_cores(tmp_path, options, cores):
    config = ["--config", "suite=replica", "tasks=pen,hopper-tiny"]
    output = call(tmp_path, *SNAKEMAKE, "-np", "datasets", *options, *config)
    assert sorted(map(int, re.findall(r"job dataset .* --cores=(\d+)", output))) == [1, cores]
