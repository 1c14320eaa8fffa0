"""The smoke suite through the real Snakemake, and what it redoes afterwards."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

from tests.builders import SIX

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
RESULTS = "mes résultats"  # every path passes through a shell


def snakemake(folder, *arguments, config=(), cores=8, fails=False):
    command = [sys.executable, "-m", "snakemake", "-s", SNAKEFILE, "--cores", str(cores)]
    command += [*arguments, "--config", "suite=smoke", f"results_dir={RESULTS}", *config]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert bool(done.returncode) == fails, output
    return output


def planned_jobs(folder, *config):
    table = snakemake(folder, "all", "--dry-run", config=config)
    jobs = re.findall(r"^(dataset|train|evaluate|report) +(\d+)$", table, re.MULTILINE)
    return {rule: int(count) for rule, count in jobs}


def results(folder):
    paths = (folder / RESULTS).glob("*/*/*.json")
    return {path.relative_to(folder): json.loads(path.read_text()) for path in paths}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    (folder / "output").write_text(snakemake(folder, "all"))
    return folder


@pytest.fixture
def clone(smoke, tmp_path):
    """Results and the report, with no data, checkpoint or Snakemake metadata."""
    ignored = shutil.ignore_patterns("cache", ".snakemake")
    return shutil.copytree(smoke, tmp_path / "clone", ignore=ignored)


def test_every_run_reaches_the_table_with_its_own_score(smoke):
    with (smoke / "reports/smoke/runs.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["task"], row["method"]): row for row in csv.DictReader(file)}
    assert set(rows) == {(f"{env}-tiny", m) for env in ("hopper", "pen", "pong") for m in SIX}
    scales = {"hopper": (-20.272305, 3234.3), "pen": (96.262799, 3076.8331), "pong": (-20.7, 14.6)}
    for result in results(smoke).values():
        row = rows[result["run"]["task"], result["run"]["method"]]
        raw = fmean(result["evaluation"]["final"]["returns"])
        low, high = scales[result["run"]["env"]]
        assert float(row["raw_return"]) == pytest.approx(raw, abs=1e-3)
        score = 100 * (raw - low) / (high - low)
        assert float(row["normalized_score"]) == pytest.approx(score, abs=1e-3)


def test_the_summary_says_what_runs_where_and_on_what(smoke):
    output = (smoke / "output").read_text()
    for fact in ("suite 'smoke'", "18 are still to do", "Device", "collected from", "suite=NAME"):
        assert fact in output


def test_the_output_is_short_and_ends_with_the_scores_and_the_report(smoke):
    lines = (smoke / "output").read_text().splitlines()
    assert len(lines) < 60 and any("runs finished, about" in line for line in lines)
    assert lines[-1] == "The report is at reports/smoke/index.html"
    with (smoke / "reports/smoke/runs.csv").open(encoding="utf-8-sig") as file:
        pen = [row["normalized_score"] for row in csv.DictReader(file) if row["task"] == "pen-tiny"]
    assert lines[-4].split() == [
        "pen-tiny",
        "(normalized,",
        "capped)",
        *(f"{float(one):.1f}" for one in pen),
    ]


def test_a_second_run_does_nothing_and_shows_the_scores_again(smoke):
    output = snakemake(smoke, "all")
    assert "Nothing to be done" in output
    assert "\n".join((smoke / "output").read_text().splitlines()[-9:]) in output
    assert not any((smoke / ".snakemake/condt").iterdir())


def test_one_more_method_trains_alone_in_a_clone(clone):
    jobs = planned_jobs(clone, "methods=dt,condt,dt-mlp-fast")
    assert jobs == {"dataset": 1, "train": 1, "evaluate": 1, "report": 1}


@pytest.mark.slow
@pytest.mark.ci
def test_one_more_seed_trains_alone(smoke):
    assert planned_jobs(smoke, "seeds=2") == {"train": 18, "evaluate": 18, "report": 1}


def test_a_changed_setting_retrains_its_runs_and_a_changed_evaluation_none(smoke):
    (smoke / "config/suites").mkdir(parents=True)
    (smoke / "config/suites/edited.yaml").write_text(
        "extends: smoke\n"
        "settings: {rotation: {buckets: 3}}\n"
        "overrides: {pen+dt: {evaluation: {episodes: 3}}}"
    )
    assert planned_jobs(smoke, "suite=edited") == {"train": 3, "evaluate": 4, "report": 1}


@pytest.mark.slow
@pytest.mark.ci
def test_a_deleted_result_returns_identical_on_other_cores_and_alone(smoke, clone):
    """https://github.com/kzl/decision-transformer/issues/46"""
    (path,) = (clone / RESULTS / "hopper-tiny/condt").iterdir()
    path.unlink()
    output = snakemake(clone, path.relative_to(clone), cores=1)
    assert output.count("Training ") == 1

    def without_timings(result):
        for stage in ("training", "evaluation"):
            result[stage] = {k: v for k, v in result[stage].items() if "seconds" not in k}
        return result

    before, after = (results(folder)[path.relative_to(clone)] for folder in (smoke, clone))
    assert without_timings(after) == without_timings(before)


@pytest.mark.slow
@pytest.mark.ci
def test_a_failed_report_leaves_the_last_one(clone):
    def report():
        return {p: p.read_bytes() for p in (clone / "reports").rglob("*") if p.is_file()}

    (clone / "reports/smoke/notes.txt").write_text("mine")
    before, path = report(), clone / min(results(clone))
    path.write_text(path.read_text()[:500])
    last_lines = "\n".join(snakemake(clone, "all", fails=True).splitlines()[-4:])
    assert re.search("The report failed.*not a whole result", last_lines)
    assert report() == before


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("how", [["--until", "evaluate"], ["--touch"]])
def test_an_old_reports_scores_are_never_shown_as_current(clone, how):
    assert "Scores" not in snakemake(
        clone, "all", *how, config=["tasks=pong", "methods=dt", "seeds=2"]
    )


@pytest.mark.slow
@pytest.mark.ci
def test_figures_of_no_results_names_the_suites_that_have_some(clone):
    output = snakemake(clone, "figures", config=["suite=quick"], fails=True)
    assert "These suites have results: smoke" in output
    assert not (clone / "reports/quick").exists()


def test_a_misspelt_key_stops_the_workflow_with_no_traceback(tmp_path):
    output = snakemake(tmp_path, "all", config=["seed=3"], fails=True)
    assert "Unknown key 'seed'. Did you mean 'seeds'?" in output
    assert "Traceback" not in output
    assert not (tmp_path / RESULTS).exists()


@pytest.mark.slow
@pytest.mark.ci
def test_a_disk_that_is_too_small_stops_the_workflow_before_any_job(tmp_path):
    (tmp_path / "config/tasks").mkdir(parents=True)
    (tmp_path / "config/tasks/huge.yaml").write_text(
        "huge: {env: pong, source: {kind: collected, episodes: 1e9}}"
    )
    output = snakemake(tmp_path, "datasets", config=["tasks=huge"], fails=True)
    assert "Make room" in output
    assert "Traceback" not in output
    assert not (tmp_path / RESULTS).exists()
    assert not list(tmp_path.glob(".snakemake/locks/*"))
