"""Results in a notebook, and from several machines."""

import shutil

import pandas as pd
import pytest
from pytest import approx

import condt
from condt.errors import InputError
from support.synthetic import diverge, edit, write

PART = {"tasks": "pong", "methods": "dt,condt", "seeds": 3}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path, lambda run: 10 * run.seed + 50 * (run.method == "condt"), **PART)


def test_a_run_is_a_row_with_its_scores_and_settings(plan, read):
    runs = condt.load_results("paper", **PART)
    means = runs.groupby("method")["normalized_score"].mean()
    assert means.to_dict() == approx({"dt": 10, "condt": 60})
    assert set(runs["training.batch"]) == {512}
    assert runs["contrast.latent"].fillna(0).tolist() == [0] * 3 + [256] * 3
    columns = list(read(plan)["runs.csv"][0])
    assert list(runs.columns[: len(columns)]) == columns


@pytest.mark.parametrize(("table", "rows"), [("curves", 30), ("targets", 36), ("losses", 180)])
def test_a_point_of_a_run_is_a_row(plan, table, rows):
    frame = condt.load_results("paper", table, **PART)
    assert len(frame) == rows and list(frame.columns[:3]) == ["task", "method", "seed"]


def test_runs_that_do_not_count_are_left_out_with_a_warning(plan):
    edit(plan, "pong-dqn", "dt", 1, diverge)
    with pytest.warns(UserWarning, match="1 of 6 runs have no score"):
        assert len(condt.load_results("paper", **PART)) == 5
    assert condt.load_results("paper", "problems", **PART)["problem"].tolist() == ["diverged"]
    with pytest.warns(UserWarning, match="no score in nowhere"):
        assert condt.load_results("paper", results_dir="nowhere", **PART).empty
    with pytest.raises(InputError, match="Did you mean 'curves'"):
        condt.load_results("paper", "curve")


def test_results_copied_together_give_the_tables_of_one_machine(tmp_path, read):
    whole = read(write(tmp_path / "one", **PART))
    parts = {"a": {"seeds": [0, 1]}, "b": {"seeds": [1, 2], "methods": "dt"}}
    for name, part in (parts | {"c": {"seeds": [2], "methods": "condt"}}).items():
        write(tmp_path / name, **PART | part)
        shutil.copytree(tmp_path / name / "results", tmp_path / "results", dirs_exist_ok=True)
    merged = write(tmp_path, lambda run: None, **PART)
    assert read(merged) == whole and not merged.unfinished

    def elsewhere(data):
        data["training"]["machine"] |= {"device": "Other GPU", "precision": "bf16"}

    edit(merged, "pong-dqn", "condt", 2, elsewhere)
    files = read(merged)
    assert [row | {"caveats": ""} for row in files["scores.csv"]] == [
        row | {"caveats": ""} for row in whole["scores.csv"]
    ]
    assert "Other GPU" in files["tables/machines.tex"]
    assert pd.DataFrame(files["problems.csv"])["outcome"].tolist() == ["counted"]
