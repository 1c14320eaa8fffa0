"""The SLURM profile, on a real one-node SLURM. CONDT_SLURM_PART="" runs the whole smoke suite."""

import os
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from condt.runs.plan import make_plan
from tests.manual import blocks, copy_tracked_files, type_in, write_files
from tests.workflow.driving import CONDT, REPOSITORY, SNAKEMAKE, call, measurements, write

PART = os.environ.get("CONDT_SLURM_PART", "tasks=hopper methods=dt,condt").split()
RESULTS = "mes résultats"
PROFILE = ["--profile", REPOSITORY / "profiles/slurm"]
CLUSTER = Path(__file__).with_name("one-node-slurm")
# That cluster keeps no accounts for sacct to read, and need not be spared frequent questions.
POLLING = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2"]
ONE_RUN = """
description: one run
tasks: [hopper-tiny]
methods: [dt]
seeds: [0]
settings:
  model: {layers: 1, width: 16, context: 3}
  training: {steps: 2000, batch: 8, warmup_steps: 2}
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs SLURM, and root"
    ),
]


def test_smoke_runs_through_slurm(tmp_path):
    config = ["--config", "suite=smoke", f"results_dir={RESULTS}", *PART]
    cluster = [CLUSTER, "bash", "-c"]
    script = ['"$@" && scontrol show job --oneliner >jobs', "bash"]
    output = call(tmp_path, *cluster, *script, *SNAKEMAKE, *PROFILE, *POLLING, "all", *config)
    assert "whatever the cluster gives" in output

    runs = make_plan({"suite": "smoke", **dict(word.split("=") for word in PART)}).runs
    results = measurements(tmp_path / RESULTS)
    assert set(results) == {Path(f"{run.result_key}.json") for run in runs}
    assert (tmp_path / "reports/smoke/index.html").exists()

    jobs = (tmp_path / "jobs").read_text().splitlines()
    rules = sorted(re.search(r"Comment=rule_([a-z]+)", job)[1] for job in jobs)
    assert rules == ["evaluate"] * len(runs) + ["train"] * len(runs)  # no dataset and no report
    for job in jobs:
        facts = ("JobState=COMPLETED", "TresPerJob=gres:gpu:1", "NumTasks=1", "TimeLimit=00:16")
        assert all(fact in job for fact in facts) and re.search(r"mem=5\d{3}M", job), job
    for log in (tmp_path / RESULTS / "cache/logs").rglob("*.log"):
        assert log.read_text().count("Started") == 1

    alone = ["hopper-tiny", "condt", "0", "--suite=smoke"]
    for stage in ("train", "evaluate"):
        call(tmp_path, *CONDT, stage, *alone)
    ((path, by_hand),) = measurements(tmp_path / "results").items()
    assert results[path] == by_hand


def test_a_baselines_rule_runs_through_slurm(tmp_path):
    write_files("A baseline rule", tmp_path)
    config = ["--config", "suite=smoke", "tasks=hopper", "methods=ridge"]
    call(tmp_path, CLUSTER, *SNAKEMAKE, *PROFILE, *POLLING, "all", *config)
    [result] = measurements(tmp_path / "results").values()
    assert result["run"]["method"] == "ridge"


def test_a_job_is_forced_on_its_node_and_one_that_fails_keeps_the_old_checkpoint(tmp_path):
    call(tmp_path, *CONDT, "train", "hopper", "dt", "0", "--suite=smoke")
    [checkpoint] = tmp_path.glob("results/cache/checkpoints/*/*/*")
    old = checkpoint.read_bytes()
    force = [checkpoint.relative_to(tmp_path), "--force", "--keep-incomplete", "--retries=0"]
    workflow = [CLUSTER, *SNAKEMAKE, *PROFILE, *POLLING, *force, "--config", "suite=smoke"]
    call(tmp_path, *workflow, env=os.environ | {"CONDT_SAVE_SECONDS": "soon"}, fails=True)
    assert checkpoint.read_bytes() == old
    call(tmp_path, *workflow)
    assert checkpoint.read_bytes() != old  # it records its timings


def test_the_manuals_job_array_does_every_run(tmp_path):
    copy_tracked_files(tmp_path)
    [(_, script)] = blocks("A job array of shards")
    script = script.replace("suite=paper", "suite=smoke tasks=hopper methods=dt seeds=4")
    script = script.replace("--cpus-per-task=16 --mem=128G", "--cpus-per-task=1 --mem=8G --wait")
    write(tmp_path / "array.sh", script)
    type_in(tmp_path, f"{shlex.quote(str(CLUSTER))} sh -e array.sh")
    assert len(list(tmp_path.glob("slurm-*.out"))) == 4
    assert len(list(tmp_path.glob("results/hopper-tiny/dt/*.json"))) == 4
    assert (tmp_path / "reports/smoke/index.html").exists()


def training_alone(folder):
    """A suite of one training that takes some seconds. Gives its checkpoint, state and log."""
    write(folder / "config/suites/one.yaml", ONE_RUN)
    with chdir(folder):
        plan = make_plan({"suite": "one"})
    key, folders = plan.runs[0].training_key, plan.request
    return folders.checkpoint(key), folders.training_state(key), folders.log(key, "train")


def test_a_preempted_job_comes_back_and_carries_on(tmp_path):
    checkpoint, state, log = training_alone(tmp_path)
    script = """
        state=$1; shift
        (until [ -e "$state" ]; do sleep 0.1; done; sbatch -p urgent --exclusive --wrap true) &
        CONDT_SAVE_SECONDS=0.1 "$@"
    """
    workflow = [*SNAKEMAKE, *PROFILE, *POLLING, "--retries=0", checkpoint, "--config", "suite=one"]
    output = call(tmp_path, CLUSTER, "bash", "-c", script, "bash", state, *workflow, timeout=400)
    assert "was pre-empted" in output
    assert "Resuming after train step" in (tmp_path / log).read_text()

    call(tmp_path, *CONDT, "train", "hopper-tiny", "dt", "0", "--suite=one", "--results-dir=calm")
    [calm] = (tmp_path / "calm").rglob(checkpoint.name)
    assert_close(load_file(tmp_path / checkpoint), load_file(calm), rtol=0, atol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs GPUs that do not work")
def test_a_job_stops_if_it_cannot_use_its_gpu_and_one_that_asks_for_none_does_not(tmp_path):
    checkpoint, _, log = training_alone(tmp_path)
    workflow = [*SNAKEMAKE, *PROFILE, *POLLING, "--retries=0", checkpoint, "--config", "suite=one"]
    shown = os.environ | {"SHOW_CARDS": "1"}
    output = call(tmp_path, CLUSTER, *workflow, env=shown, fails=True)
    assert re.search(r"failed .*Torch cannot use this job's GPU.*torch==\S+cu130", output)

    no_gpu = ["--set-resources", "train:gpu=0"]
    call(tmp_path, CLUSTER, *workflow, *no_gpu, env=shown)
    assert "Computing on CPU" in (tmp_path / log).read_text()
