"""Scores on one version of a dataset or a simulator never pass for those on another.

https://github.com/kzl/decision-transformer/issues/42
"""

from types import SimpleNamespace

import pytest

from condt.report import layout
from condt.runs.comparable import Scored, mixed_versions
from condt.runs.result import READER, Machine
from condt.runs.run import Folders
from support.synthetic import configure, edit, write
from tests.builders import make_run

CELL = {"tasks": "hopper-medium", "methods": "dt", "seeds": 3}
V0 = f"""
hopper-medium:
  env: hopper
  source:
    kind: d4rl
    dataset: hopper-medium-v0
    folder: gym_mujoco
    file: hopper_medium.hdf5
    bytes: 1000
    sha256: {"a" * 64}
"""


def test_v0_under_the_papers_name_is_labelled_and_gets_no_published_score(tmp_path, read):
    v2 = read(write(tmp_path, lambda run: 50, **CELL))
    configure(tmp_path, "tasks/mine.yaml", V0)
    v0 = read(write(tmp_path, lambda run: 60, **CELL))
    for files, version, score in ((v2, "v2", "50"), (v0, "v0", "60")):
        rows = [(r["env"], r["data_description"], r["normalized_score"]) for r in files["runs.csv"]]
        assert rows == [("hopper", f"D4RL hopper-medium-{version}", score)] * 3
    assert v2["published.csv"] and not v0["published.csv"]


def older(result):
    result["evaluation"]["machine"]["versions"]["mujoco"] = "2.1.0"


@pytest.mark.parametrize(("seeds", "mean"), [("0", "50"), ("12", "80")])
def test_runs_on_another_simulator_than_the_installed_one_are_left_out(tmp_path, read, seeds, mean):
    plan = write(tmp_path, lambda run: 50 if run.seed else 80, **CELL)
    for seed in seeds:
        edit(plan, "hopper-medium", "dt", int(seed), older)
    files = read(plan)
    problems = files["problems.csv"]
    assert [(p["seed"], p["outcome"]) for p in problems] == [(seed, "left out") for seed in seeds]
    assert "mujoco is 2.1.0" in problems[0]["detail"]
    assert files["scores.csv"][0]["normalized_mean"] == mean


def test_installing_another_simulator_redraws_the_report(tmp_path, read, monkeypatch):
    plan = write(tmp_path, lambda run: 50 if run.seed else 80, **CELL)
    edit(plan, "hopper-medium", "dt", 0, older)
    before = layout.stamp(plan)
    monkeypatch.setattr("condt.runs.result.version", lambda package: "2.1.0")
    assert layout.stamp(plan) != before
    assert read(plan)["scores.csv"][0]["normalized_mean"] == "80"


@pytest.mark.parametrize(("kind", "left_out"), [("local", {0, 1}), ("replica", {2})])
def test_a_newer_reader_outvotes_the_others_only_on_a_users_file(kind, left_out):
    def scored(seed, digest, reader):
        run = make_run(seed=seed)
        run = run.model_copy(update={"dataset": run.dataset.model_copy(update={"kind": kind})})
        machine = Machine(device="", precision="", versions={}, code="a")
        evaluation = SimpleNamespace(machine=machine, environment_code=None, behaviour=None)
        return Scored(run, SimpleNamespace(digest=digest, reader=reader), None, evaluation)

    results = [scored(0, "a", 1), scored(1, "a", 1), scored(2, "b", READER)]
    assert {one.run.seed for one in mixed_versions(results, Folders())} == left_out


def test_a_self_reported_methods_seeds_share_one_simulator():
    def scored(seed, version):
        settings = {"outside": {"digest": "a", "hands_back": "result"}}
        run = make_run(seed=seed, **settings)
        machine = Machine(device="", precision="", versions={"mujoco": version}, code="a")
        evaluation = SimpleNamespace(machine=machine, environment_code=None, behaviour=None)
        return Scored(run, SimpleNamespace(digest="a", reader=READER), None, evaluation)

    results = [scored(0, "2.1.0"), scored(1, "3.0.0"), scored(2, "2.1.0")]
    assert {one.run.seed for one in mixed_versions(results, Folders()) if not one.scored} == {1}
