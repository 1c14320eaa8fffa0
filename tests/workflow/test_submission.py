"""What the workflow asks `sbatch` for, with stand-ins for SLURM's commands."""

import os
import re

import pytest

from condt.runs.plan import make_plan
from tests.workflow.driving import REPOSITORY, SNAKEMAKE, call, write


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    "how", [["--profile", REPOSITORY / "profiles/slurm"], ["--executor=slurm", "--jobs=4"]]
)
def test_each_job_asks_for_one_gpu_and_one_task(tmp_path, how):
    """Or else SLURM starts the command once for each, as in
    https://github.com/snakemake/snakemake-executor-plugin-slurm/issues/459
    https://github.com/snakemake/snakemake-executor-plugin-slurm/issues/316
    """
    scripts = dict.fromkeys(("sinfo", "sacct", "sacctmgr", "squeue", "scancel", "scontrol"), "")
    for name, script in (scripts | {"sbatch": f'echo "$@" >>"{tmp_path}/asked"; exit 1'}).items():
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    part = {"suite": "smoke", "tasks": "hopper", "methods": "dt,condt"}
    plan = make_plan(part)
    _, trained = plan.runs
    (tmp_path / plan.request.store(trained.store_key)).mkdir(parents=True)
    write(tmp_path / plan.request.trained(trained), "")

    profile = [*how, "--retries=0"]
    profile += ["--slurm-init-seconds-before-status-checks=1"]
    config = ["--config", *(f"{key}={value}" for key, value in part.items())]
    variables = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    call(tmp_path, *SNAKEMAKE, *profile, *config, env=variables, fails=True, timeout=200)
    lines = (tmp_path / "asked").read_text().splitlines()
    asked = {
        re.search(r"rule_([a-z]+)", line)[1]: set(re.findall(r"--(?:gpus|gres|ntasks)\S*", line))
        for line in lines
    }
    assert asked == {key: {"--gpus=1", "--ntasks-per-gpu=1"} for key in ("train", "evaluate")}
    assert all(re.search(r"-t 16 .*--mem 5\d\d\d ", line) for line in lines), lines
