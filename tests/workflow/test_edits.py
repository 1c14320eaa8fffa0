"""Edits that land while a workflow runs, and rules that fail."""

import shutil
import sys
from contextlib import chdir

import pytest

from condt.runs.plan import make_plan
from tests.workflow.driving import CONDT, REPOSITORY, SNAKEMAKE, call, measurements, write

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
