"""The workflow as a module of a user's own, as docs/running.md shows it."""

import re
import sys

import pytest

from tests.manual import blocks
from tests.workflow.driving import REPOSITORY, call, measurements, write

pytestmark = [pytest.mark.slow, pytest.mark.ci]

SUITE = "extends: smoke\ntasks: hopper-tiny\nmethods: [dt, own]\n"
RULE = """#| label: Own
#| hands_back: result
rule own:
    output:
        baseline.output,
    shell:
        "cp scores.json {output:q}"
"""


def snakemake(folder, *arguments, **options):
    return call(folder, sys.executable, "-m", "snakemake", "-c1", *arguments, **options)


def planned(folder, *arguments):
    table = snakemake(folder, "--dry-run", *arguments)
    return set(re.findall(r"^bench_(\w+) +\d+$", table, re.MULTILINE))


@pytest.fixture
def folder(tmp_path):
    [(_, snakefile)] = blocks("Importing the workflow")
    snakefile = snakefile.replace("path/to/condt", str(REPOSITORY))
    write(tmp_path / "Snakefile", snakefile.replace("smoke", "mine"))
    write(tmp_path / "config/suites/mine.yaml", SUITE)
    write(tmp_path / "workflow/baselines/own.smk", RULE)
    write(tmp_path / "scores.json", '{"returns": [1, 1], "lengths": [1, 1]}')
    return tmp_path


def append(folder, text):
    with (folder / "Snakefile").open("a") as file:
        file.write(f"\n{text}\n")


def test_renamed_rules_run_once_and_are_forced_by_their_new_names(folder):
    append(folder, "use rule train from bench as bench_train with:\n    priority: 5")
    snakemake(folder, "paper", "--config", "suite=for-the-outer-workflow")
    assert len(measurements(folder / "results")) == 2
    assert "hopper-tiny,own" in (folder / "paper/scores.csv").read_text()
    assert planned(folder, "bench_all") <= {"report", "all"}
    forced = planned(folder, "bench_all", "--forcerun", "bench_train", "bench_own")
    assert forced == {"train", "own", "keep", "evaluate", "report", "all"}


def test_a_tuning_runs_under_renamed_rules(folder):
    tune = "tune: {grid: {lr: [0.001, 0.002]}, seeds: [100]}\n"
    write(folder / "config/suites/mine.yaml", SUITE + tune)
    snakemake(folder, "bench_all")
    assert len(measurements(folder / "results")) == 4
    snakemake(folder, "bench_all", "--forcerun", "bench_evaluate")


def test_a_second_config_is_refused(folder):
    text = (folder / "Snakefile").read_text().partition("rule paper")[0]
    append(folder, text.replace("bench", "other").replace('"mine"', '"smoke"'))
    assert "only one config" in snakemake(folder, "--dry-run", "bench_all", fails=True)
