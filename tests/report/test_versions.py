"""Scores on one version of a dataset or a simulator never pass for those on another.

https://github.com/kzl/decision-transformer/issues/42
"""

from support.synthetic import configure, edit, write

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


def test_a_run_on_another_simulator_is_named_and_shares_no_mean(tmp_path, read):
    def older(result):
        result["evaluation"]["machine"]["versions"]["mujoco"] = "2.1.0"

    plan = write(tmp_path, lambda run: 50 if run.seed else 80, **CELL)
    edit(plan, "hopper-medium", "dt", 0, older)
    files = read(plan)
    [problem], cell = files["problems.csv"], files["scores.csv"][0]
    assert (problem["seed"], problem["outcome"]) == ("0", "left out")
    assert "mujoco" in problem["detail"] and "2.1.0" in problem["detail"]
    assert cell["normalized_mean"] == "50"


def test_results_of_a_misread_file_do_not_count_where_the_file_is_absent(tmp_path, read):
    """The machine that has the file gave its runs new identities, which this one cannot know."""
    cell = {"suite": "smoke", "tasks": "mine", "methods": "dt", "data_dir": tmp_path}

    def pin(more=""):
        source = f"{{kind: file, path: mine.hdf5, sha256: {'a' * 64}{more}}}"
        configure(tmp_path, "tasks/mine.yaml", f"mine: {{env: hopper, source: {source}}}")

    pin()
    without_the_file = write(tmp_path, lambda run: 20, seeds=2, **cell)
    assert len(read(without_the_file)["runs.csv"]) == 2
    pin(", reread: true")
    told = write(tmp_path, lambda run: None if run.seed else 70, seeds=2, **cell)
    assert [row["normalized_score"] for row in read(told)["runs.csv"]] == ["70"]
    pin()
    files = read(without_the_file)
    assert not files["runs.csv"]
    assert ["add 'reread: true'" in row["detail"] for row in files["problems.csv"]] == [True] * 2
