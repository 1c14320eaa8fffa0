"""Snakemake's options that redo or delete finished work, and its graph of a finished grid."""

import os
import re
import shutil
import signal
from contextlib import chdir
from pathlib import Path

import pytest

from condt.jobs.attempts import job
from condt.jobs.graph import JobGraph
from condt.runs.plan import make_plan
from tests.workflow.driving import SNAKEMAKE, call, measurements, wait_until, write
from tests.workflow.test_kills import launcher

pytestmark = [pytest.mark.slow, pytest.mark.ci]

FILES = {
    "config/config.yaml": "suite: mine",
    "config/suites/mine.yaml": "extends: smoke\ntasks: hopper-tiny\nmethods: [dt, warm, own]\n",
    "config/methods/warm.yaml": "label: Warm\ninit: {method: dt}\ncheck: false\n",
    "workflow/baselines/own.smk": """#| label: Own
#| hands_back: result
rule own:
    input:
        baseline.dataset,
    output:
        baseline.output,
    shell:
        "cp scores.json {output:q}"
""",
    "scores.json": '{"returns": [1, 1], "lengths": [1, 1]}',
}
EVERYTHING = {"dataset": 1, "export": 1, "own": 1, "keep": 1, "train": 2, "evaluate": 3}


def snakemake(*arguments, **options):
    return call(Path.cwd(), *SNAKEMAKE, "-c1", *arguments, **options)


def planned(*arguments):
    table = snakemake("--dry-run", *arguments)
    jobs = re.findall(rf"^({'|'.join(EVERYTHING)}) +(\d+)$", table, re.MULTILINE)
    return {rule: int(count) for rule, count in jobs}


def outputs(stage):
    """Of dt, and then of its warm start, or of the baseline."""
    return [one.output for one in JobGraph(make_plan({})).of_stage(stage)]


def contents(*stages):
    paths = [path for stage in stages for path in outputs(stage)]
    files = [path / "manifest.yaml" if path.is_dir() else path for path in paths]
    return {file: file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    for name, text in FILES.items():
        write(folder / name, text)
    with chdir(folder):
        snakemake()
    return folder


@pytest.fixture(autouse=True)
def folder(finished, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDT_INVOCATION", "")
    with chdir(shutil.copytree(finished, tmp_path / "copy")):
        yield Path.cwd()


@pytest.mark.parametrize(
    ("rule", "jobs"),
    [
        ("dataset", EVERYTHING),
        ("train", {"train": 2, "evaluate": 2}),
        ("evaluate", {"evaluate": 3}),
        ("own", {"own": 1, "keep": 1, "evaluate": 1}),
    ],
)
def test_a_forced_rule_is_redone_with_all_that_follows_from_it(rule, jobs):
    assert planned("--forcerun", rule) == jobs


def test_a_forced_file_is_redone_with_all_that_follows_from_it():
    parent, child = outputs("train")
    assert planned("all", "--forcerun", parent) == {"train": 2, "evaluate": 2}
    assert planned(child, "--force") == {"train": 1}


def test_forceall_makes_every_file_again_and_the_report_follows(folder):
    before, trained = measurements(folder / "results"), contents("train")
    [store] = outputs("dataset")
    write(store / "old", "")
    write(folder / "scores.json", '{"returns": [7, 7], "lengths": [1, 1]}')
    assert "Scores" in snakemake("--forceall")
    assert not (store / "old").exists()
    assert all(path.read_bytes() != old for path, old in trained.items())  # they record timings
    changed = [
        path for path, new in measurements(folder / "results").items() if new != before[path]
    ]
    assert [path.parent.name for path in changed] == ["own"]
    assert "hopper-tiny,own,0,7," in (folder / "reports/mine/runs.csv").read_text()
    assert "Nothing to be done" in snakemake("--dry-run")


def test_a_forced_training_starts_afresh_and_leaves_no_result_of_the_old_weights(folder):
    plan = make_plan({})
    run, *others = plan.runs
    write(plan.request.training_state(run.training_key), "a state that cannot be resumed")
    result = plan.request.result(run.result_key)
    shutil.copy(result, result.with_name(f"seed0-{run.training_id}-0therev.json"))
    snakemake(plan.request.trained(run), "--force")
    assert {*measurements(folder / "results")} == {Path(f"{o.result_key}.json") for o in others}


@pytest.mark.parametrize("rule", ["train", "own"])
def test_a_forced_job_that_fails_loses_nothing(folder, rule):
    before = contents("train", "keep", "evaluate")
    (folder / "scores.json").unlink()
    snakemake("--forcerun", rule, env=os.environ | {"CONDT_SAVE_SECONDS": "soon"}, fails=True)
    assert contents("train", "keep", "evaluate") == before
    assert planned() == {}


def test_a_forced_job_that_is_killed_loses_nothing_and_can_be_forced_again(folder):
    before = contents("dataset", "train", "evaluate")
    [store] = outputs("dataset")
    with launcher(folder / "output") as launch:
        workflow = launch([*SNAKEMAKE, "-c1", "--forcerun", "dataset"])
        wait_until(lambda: any(store.parent.glob(".forced-*")))
        os.killpg(workflow.pid, signal.SIGKILL)
        workflow.wait()
    assert contents("dataset", "train", "evaluate") == before
    assert planned() == {}
    snakemake(store, "--force")


def test_a_cluster_forces_only_if_a_failure_would_keep_the_old_output(folder):
    for name in ("sinfo", "sacct", "sacctmgr", "squeue", "scontrol"):
        write(folder / "bin" / name, "#!/bin/sh\n")
        (folder / "bin" / name).chmod(0o755)
    variables = os.environ | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    cluster = ["--executor=slurm", "--jobs=1", "--forcerun", "evaluate"]
    assert "Add --keep-incomplete" in snakemake(*cluster, env=variables, fails=True, timeout=200)


def test_delete_all_output_reaches_the_files_behind_a_missing_one(folder):
    outputs("train")[1].unlink()
    snakemake("--delete-all-output")
    assert not [path for stage in EVERYTHING for path in outputs(stage) if path.exists()]
    assert not (folder / "reports/mine/index.html").exists()
    assert planned() == EVERYTHING


def test_a_clone_draws_every_rule_and_asking_for_a_finished_result_redoes_nothing(folder):
    shutil.rmtree(folder / "results/cache")
    rules = set(re.findall(r'label = "(\w+)"', snakemake("--rulegraph")))
    assert rules == {*EVERYTHING, "report", "all"}
    first, *others = outputs("evaluate")
    first.unlink()
    assert planned(first, *others) == {"dataset": 1, "train": 1, "evaluate": 1}


def test_a_run_that_another_process_finishes_meanwhile_is_kept(folder):
    plan, before = make_plan({}), contents("train", "evaluate")
    run = plan.runs[0]
    files = [plan.request.trained(run), plan.request.result(run.result_key)]
    for file in files:
        file.unlink()
    with launcher(folder / "output") as launch:
        with job(plan.request.log(run.training_key, "train")):
            workflow = launch([*SNAKEMAKE, "-c1", files[1]])
            wait_until(lambda: "Waiting for another" in (folder / "output").read_text())
            for file in files:
                file.write_bytes(before[file])
        assert workflow.wait() == 0
    assert contents("train", "evaluate") == before


def test_a_file_of_other_settings_is_refused_without_a_traceback():
    output = snakemake("-n", outputs("evaluate")[0], "--config", "lr=0.5", fails=True)
    assert "Give the --config keys" in output and "Traceback" not in output
