"""The SLURM profile, on a real one-node SLURM. CONDT_SLURM_PART="" runs the whole smoke suite."""

import os
import re
import shutil
from pathlib import Path

import pytest

from condt.spec.plan import make_plan
from tests.manual import write_files
from tests.workflow.driving import CONDT, REPOSITORY, SNAKEMAKE, call, measurements

PART = os.environ.get("CONDT_SLURM_PART", "tasks=hopper methods=dt,condt").split()
RESULTS = "mes résultats"
PROFILE = ["--profile", REPOSITORY / "profiles/slurm"]
CLUSTER = Path(__file__).with_name("one-node-slurm")
# That cluster keeps no accounts for sacct to read, and need not be spared frequent questions.
POLLING = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2"]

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
        hours = 4 if "rule_train" in job else 2
        facts = ("JobState=COMPLETED", "TresPerJob=gres:gpu:1", "NumTasks=1", "mem=12000M")
        assert all(fact in job for fact in (*facts, f"TimeLimit=0{hours}:00:00")), job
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
