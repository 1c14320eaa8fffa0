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
