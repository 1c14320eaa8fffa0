"""Edits that land while a workflow runs, and rules that fail."""

import os
import re
import shutil
import signal
import sys
from contextlib import chdir

import numpy as np
import pytest

from condt import load_policy
from condt.runs.plan import make_plan
from tests.workflow.driving import (
    CONDT,
    REPOSITORY,
    SNAKEMAKE,
    call,
    measurements,
    wait_until,
    write,
)
from tests.workflow.test_kills import launcher

pytestmark = [pytest.mark.slow, pytest.mark.ci]

SUITE = "extends: smoke\ntasks: [hopper-tiny]\nmethods: [dt]\n"
TUNE = "tune: {grid: {lr: [0.001, 0.002]}, seeds: [100]}\n"
# The edits land after condt has planned, and before the first job.
EDIT = """
include: "workflow/rules/common.smk"
from pathlib import Path
for name, text in {edits!r}.items():
    Path(name).write_text(text)
"""
RULE = """#| label: Mine
rule mine_setup:
    output:
        directory(baseline.scratch),
    shell:
        "{setup} && mkdir {{output}}"


rule mine:
    input:
        baseline.scratch,
    output:
        baseline.output,
    log:
        baseline.log,
    shell:
        "{command}"
"""


@pytest.mark.parametrize("suite", [SUITE, SUITE + TUNE], ids=["plain", "tuned"])
def test_a_workflow_keeps_the_config_and_the_code_that_it_started_with(tmp_path, suite):
    for folder in ("calm", "edited"):
        for name in ("condt", "config", "workflow", "profiles"):
            shutil.copytree(REPOSITORY / name, tmp_path / folder / name)
        shutil.copy(REPOSITORY / "Snakefile", tmp_path / folder)
        write(tmp_path / folder / "config/suites/mine.yaml", suite)
    broken = "raise SystemExit('the edit reached a job')"
    edits = dict.fromkeys(["condt/envs/locomotion.py", "condt/report/build.py"], broken)
    edits |= {"config/suites/mine.yaml": SUITE + "seeds: [9]", "config/suites/draft.yaml": "a: ["}
    snakefile = tmp_path / "edited/Snakefile"
    common = 'include: "workflow/rules/common.smk"\n'
    snakefile.write_text(snakefile.read_text().replace(common, EDIT.format(edits=edits)))

    for folder in ("calm", "edited"):
        call(tmp_path / folder, sys.executable, "-m", "snakemake", "-c2", "--config", "suite=mine")
    assert (tmp_path / "edited/condt/report/build.py").read_text() == broken
    assert measurements(tmp_path / "edited/results") == measurements(tmp_path / "calm/results")
    calm, edited = (tmp_path / folder / "reports/mine/scores.csv" for folder in ("calm", "edited"))
    assert edited.read_text() == calm.read_text() and "hopper-tiny,dt" in calm.read_text()


@pytest.mark.parametrize(
    ("setup", "command", "words"),
    [
        ("false", "true", "rule mine_setup failed"),
        ("true", "echo no >{log}; false", "rule mine failed (log: results/cache/logs/baselines/"),
        ("true", "touch {output} workflow/baselines/mine.py", "rule keep failed"),
    ],
)
def test_a_baseline_whose_rule_failed_shows_as_failed(tmp_path, setup, command, words):
    write(tmp_path / "workflow/baselines/mine.smk", RULE.format(setup=setup, command=command))
    part = {"suite": "smoke", "tasks": "hopper", "methods": "mine", "seeds": 2}
    with chdir(tmp_path):
        plan = make_plan(part)
    config = [f"{key}={value}" for key, value in part.items()]
    output = call(tmp_path, *SNAKEMAKE, "-c2", "all", "--config", *config, fails=True)
    assert f"failed       hopper-tiny / mine / seed 1: {words}" in output
    assert not any((tmp_path / plan.request.trained(run)).exists() for run in plan.runs)
    if "touch" not in command:  # an edited rule has other runs
        assert call(tmp_path, *CONDT, "status", *(f"--{one}" for one in config)).count(words) == 2


def test_ctrl_c_interrupts_a_rule_and_says_how_to_go_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rule = RULE.format(setup="true", command="touch started; sleep 600")
    write(tmp_path / "workflow/baselines/mine.smk", rule)
    part = ["suite=smoke", "tasks=hopper", "methods=mine"]
    status = [*CONDT, "status", *(f"--{one}" for one in part)]
    with launcher(tmp_path / "output") as launch:
        workflow = launch([*SNAKEMAKE, "-c1", "all", "--config", *part])
        wait_until((tmp_path / "started").exists)
        assert "running      hopper-tiny / mine" in call(tmp_path, *status)
        os.killpg(workflow.pid, signal.SIGINT)
        assert workflow.wait()
    output = (tmp_path / "output").read_text()
    assert output.endswith("The same command carries on from here.\n") and "Error" not in output
    assert "interrupted  hopper-tiny / mine" in call(tmp_path, *status)


WORLD = """
import gymnasium
from gymnasium.envs.classic_control import PendulumEnv
gymnasium.register("Mine-v0", PendulumEnv)
"""


def write_task(folder):
    task = "mine: {env: {id: 'world:Mine-v0', step_limit: 5}, source: {kind: file, path: a.npz}}"
    write(folder / "config/tasks/mine.yaml", task)
    rows = np.random.default_rng(0).random((20, 3))
    columns = {"actions": rows[:, :1], "rewards": rows[:, 1], "terminals": np.arange(20) % 5 == 4}
    np.savez(folder / "a.npz", observations=rows, **columns)


def test_an_environment_that_is_edited_meanwhile_gives_no_result(tmp_path):
    """It is found through a relative PYTHONPATH."""
    write(tmp_path / "src/world.py", WORLD)
    write_task(tmp_path)
    edit = f'include: "{SNAKEMAKE[-1]}"\nopen("src/world.py", "a").write("changed = 1")\n'
    write(tmp_path / "Snakefile", edit)
    config = ["-c1", "all", "--config", "suite=smoke", "tasks=mine", "methods=dt", "data_dir=."]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(["src", str(REPOSITORY)])}
    output = call(tmp_path, *SNAKEMAKE[:3], *config, env=variables, fails=True)
    assert "src/world.py has changed since" in output and not measurements(tmp_path / "results")
    call(tmp_path, *SNAKEMAKE, *config, env=variables)


# It doubles its pay once a result exists, as if someone had edited its file at that moment.
FICKLE = """
import glob, gymnasium, numpy as np
from gymnasium.envs.classic_control import PendulumEnv
class Paid(PendulumEnv):
    def step(self, action):
        pay = np.loadtxt("pay") * (2 if glob.glob("results/mine/dt/*.json") else 1)
        return super().step(action)[0], pay, False, False, {}
gymnasium.register("Mine-v0", Paid)
"""


def test_a_change_of_behaviour_stops_this_workflow_and_the_next_until_it_is_fixed(tmp_path):
    write(tmp_path / "world.py", FICKLE)
    write(tmp_path / "pay", "1")
    write_task(tmp_path)
    command = [*SNAKEMAKE, "-c1", "all", "--config", "suite=smoke", "tasks=mine", "methods=dt"]
    command += ["data_dir=.", "seeds=2"]
    during = call(tmp_path, *command, fails=True)
    assert "the behaviour of world:Mine-v0 has changed" in during
    assert not (tmp_path / "reports/smoke/index.html").exists()
    [old] = re.findall(r"^  (results/.+json)$", during, re.MULTILINE)
    (tmp_path / old).unlink()
    assert "10.0 ± 0.0" in call(tmp_path, *command)
    write(tmp_path / "pay", "3")  # and nothing is left to do
    assert "the behaviour of world:Mine-v0 has changed" in call(tmp_path, *command, fails=True)


def test_a_baselines_rule_imports_the_workflows_copy_of_condt(tmp_path):
    show = "import condt; print('from', condt.__file__, flush=True)"
    write(tmp_path / "workflow/show.py", show)
    rule = "#| label: Mine\nrule mine:\n    output: baseline.output\n    run:\n"
    rule += f"        {show}\n        shell('{sys.executable} workflow/show.py')\n"
    write(tmp_path / "workflow/baselines/mine.smk", rule)
    for name in ("condt", "config"):  # as in a checkout
        (tmp_path / name).symlink_to(REPOSITORY / name)
    config = ["--config", "suite=smoke", "tasks=hopper", "methods=mine"]
    output = call(tmp_path, *SNAKEMAKE, "-c1", "--latency-wait=0", "all", *config, fails=True)
    assert output.count(f"from {tmp_path}/.snakemake/condt/") == 2


def test_edited_source_runs_apart_and_redoes_only_its_own_stage_and_those_after(tmp_path):
    for name in ("condt", "config", "workflow"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    shutil.copy(REPOSITORY / "Snakefile", tmp_path)

    def run_with(file, addition):
        """The counts of stores, checkpoints, results and reports. The edit is then undone."""
        path = tmp_path / "condt" / file
        original = path.read_text()
        path.write_text(original + addition)
        config = ["--config", "suite=smoke", "tasks=hopper", "methods=condt"]
        output = call(tmp_path, *SNAKEMAKE[:3], "-c1", "all", *config)
        path.write_text(original)
        kinds = ["results/cache/stores/*", "results/cache/checkpoints/*/*/*"]
        kinds += ["results/hopper-tiny/*/*", "reports/*"]
        return [len(list(tmp_path.glob(kind))) for kind in kinds], output

    assert run_with("models/losses.py", "")[0] == [1, 1, 1, 1]
    pinned = (tmp_path / "reports/smoke/runs.csv").read_text()
    [original] = tmp_path.glob("results/hopper-tiny/*/*")

    counts, output = run_with("models/losses.py", "SimRCRL = RCRL\n")
    assert counts == [1, 2, 2, 2] and "source is edited (training)" in output
    [report] = tmp_path.glob("reports/smoke-edited-*")
    for name in ("scores.md", "scores.tex", "scores.csv", "runs.csv"):
        assert "source was edited (training)" in (report / name).read_text(), name
    assert original.name not in (report / "runs.csv").read_text()
    [edited] = {*tmp_path.glob("results/hopper-tiny/*/*")} - {original}
    assert load_policy(edited).run.training_id in edited.name  # and not the pinned run's weights

    assert run_with("evaluation/rollout.py", "print('here')\n")[0] == [1, 2, 3, 3]
    assert run_with("models/losses.py", "# A note.\n")[0] == [1, 2, 3, 3]
    assert (tmp_path / "reports/smoke/runs.csv").read_text() == pinned and "edited" not in pinned
