"""Splitting a grid among machines."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from condt.errors import InputError
from condt.jobs.estimate import GPU, seconds
from condt.jobs.shards import own_shard
from condt.runs.plan import make_plan
from condt.runs.result import Result
from support import synthetic
from tests.workflow.driving import REPOSITORY, SNAKEMAKE, call, measurements, write
from tests.workflow.test_kills import launcher

TUNED = """
extends: smoke
tasks: [hopper-tiny]
methods: [dt]
seeds: 2
tune: {grid: {lr: [0.001, 0.002]}, seeds: [100, 101]}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with chdir(tmp_path):
        yield tmp_path


def shards(count, **config):
    plans = (make_plan(config | {"shard": f"{n}/{count}"}) for n in range(1, count + 1))
    return [own_shard(plan).all_runs for plan in plans]


def finish(runs, score=lambda run: 50):
    for run in runs:
        made = Result.model_validate(synthetic.result(run, score(run)))
        made.save(Path("results", f"{run.result_key}.json"))


@pytest.mark.parametrize("count", [3, 4, 7])
def test_shards_cover_the_grid_once_keep_methods_together_and_cost_alike(count):
    parts = shards(count, suite="paper")
    keys = sorted(run.result_key for part in parts for run in part)
    assert keys == sorted(run.result_key for run in make_plan({"suite": "paper"}).runs)
    assert sum(len({(run.task, run.seed) for run in part}) for part in parts) == 16 * 5
    costs = [sum(sum(seconds(run, GPU)) for run in part) for part in parts]
    assert max(costs) < 1.05 * min(costs)


def test_neither_results_nor_a_machines_own_method_moves_the_split():
    def groups():
        return [{(run.task, run.seed) for run in part} for part in shards(3, suite="paper")]

    before = groups()
    finish(shards(3, suite="paper")[0][:12])
    write(
        Path("config/methods/mine.yaml"),
        "label: Mine\nonly: [pen]\nsettings: {training.steps: 1e7}",
    )
    assert groups() == before


def test_no_shard_starts_a_final_run_until_it_has_all_the_tunings_results():
    write(Path("config/suites/tuned.yaml"), TUNED)
    first, second = shards(2, suite="tuned")
    assert [{run.seed for run in part} for part in (first, second)] == [{100}, {101}]
    # Each shard's own runs favour another learning rate.
    finish(first, lambda run: 60 if run.settings.training.rate == 0.001 else 50)
    assert shards(2, suite="tuned") == [first, second]
    finish(second, lambda run: 10 if run.settings.training.rate == 0.001 else 50)
    finals = [(run.seed, run.settings.training.rate) for [run] in shards(2, suite="tuned")]
    assert finals == [(0, 0.002), (1, 0.002)]


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "2/0", "a/b", "0.5", "1/4"])
def test_a_shard_that_cannot_exist_is_refused(shard):
    with pytest.raises(InputError, match="shard"):
        own_shard(make_plan({"suite": "smoke", "shard": shard}))


@pytest.mark.slow
@pytest.mark.ci
def test_two_machines_tune_merge_and_run_their_shards(folder):
    def run(machine, *config):
        write(folder / machine / "config/suites/tuned.yaml", TUNED)
        return call(folder / machine, *SNAKEMAKE, "-c2", "all", "--config", "suite=tuned", *config)

    def merge():
        for source, target in ("ab", "ba"):
            skip = shutil.ignore_patterns("cache")
            shutil.copytree(
                f"{source}/results", f"{target}/results", ignore=skip, dirs_exist_ok=True
            )
        return len(measurements(folder / "a/results"))

    assert "run each shard again" in run("a", "shard=1/2") + run("b", "shard=2/2")
    assert merge() == 4
    assert "without shard=" in run("a", "shard=1/2") + run("b", "shard=2/2")
    assert merge() == 6
    assert "of which 0 are still to do" in run("a")
    assert (folder / "a/reports/tuned/index.html").exists()


SHARED_SETUP = """#| label: Own
#| hands_back: result
rule own_setup:
    output:
        directory(baseline.scratch),
    shell:
        "mkdir {output}"


rule own:
    input:
        baseline.dataset,
        baseline.scratch,
    output:
        baseline.output,
    shell:
        "cp scores.json {output}"
"""


@pytest.mark.slow
@pytest.mark.ci
def test_shards_of_a_users_class_and_rule_run_together_in_one_folder(folder):
    (folder / "config/methods").mkdir(parents=True)
    for name in ("film.yaml", "film.py"):
        shutil.copy(REPOSITORY / "examples/config/methods" / name, folder / "config/methods")
    write(folder / "workflow/baselines/own.smk", SHARED_SETUP)
    write(folder / "scores.json", '{"returns": [1, 1], "lengths": [1, 1]}')
    config = ["--config", "suite=smoke", "tasks=hopper", "methods=film,own", "seeds=2"]
    call(folder, *SNAKEMAKE, "-c1", "datasets", *config)
    with launcher(folder / "output") as launch:
        both = [launch([*SNAKEMAKE, "-c1", "all", *config, f"shard={n}/2"]) for n in (1, 2)]
        assert [shard.wait() for shard in both] == [0, 0], (folder / "output").read_text()
    assert len(measurements(folder / "results")) == 4
