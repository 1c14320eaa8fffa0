"""What qualifies a score goes wherever the score goes."""

import pytest

from support.synthetic import configure, diverge, edit, write
from tests.report.reading import caption

HOPPER, PEN = "hopper-collected", "pen-collected"
OLD_TORCH = {"versions": {"torch": "2.11.0"}}
GRID = {"suite": "mine", "tasks": [HOPPER, PEN], "methods": "dt,dt-mlp,condt", "seeds": 3}


def target(data):
    data["evaluation"]["final"]["target"] = 9000


def bf16(stage):
    return lambda data: data[stage]["machine"].update(precision="bf16")


def digest(data):
    data["data"]["digest"] = "f" * 64


def results(folder, keys="", **config):
    settings = "settings: {evaluation: {target: 3000}}"
    configure(folder, "suites/mine.yaml", f"extends: quick\n{settings}\n{keys}")
    return write(folder, **GRID | config)


def scopes(files):
    return {row["claim"]: row["scope"] for row in files["claims.csv"]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (target, f"far outside the data ({HOPPER} asks for 9000, but its data has returns of "),
        (bf16("training"), f"differ in precision (bf16 and fp32 on {HOPPER})"),
        (bf16("evaluation"), f"differ in precision (bf16 and fp32 on {HOPPER})"),
        (digest, "differ in their data ("),
    ],
    ids=["target", "training", "evaluation", "data"],
)
def test_every_file_and_verdict_on_the_task_has_it_and_no_other(tmp_path, read, change, words):
    plan = results(tmp_path, "vary: {training.rate: [0.01]}")
    edit(plan, HOPPER, "condt", 1, change)
    edit(plan, HOPPER, "dt@training.rate=0.01", 0, diverge)  # for the table of problems
    files = read(plan)
    for name, content in files.items():
        if name.endswith(".csv") and name not in ("claims.csv", "robustness.csv"):
            for row in content:
                place = " ".join(row.get(key, "") for key in ("task", "tasks", "domain"))
                assert (words in row["caveats"]) == (HOPPER in place or "gym" in place), name
        elif not name.endswith(".csv"):
            assert (words in content) == ("adroit" not in name), name
    assert words in scopes(files)["1"] and words not in scopes(files)["3"]


def test_a_verdict_names_only_what_its_own_pairs_have(tmp_path, read):
    plan = results(tmp_path)
    edit(plan, HOPPER, "dt-mlp", 0, bf16("training"))
    for method in ("dt", "condt"):
        edit(plan, HOPPER, method, 1, bf16("training"))
    edit(plan, HOPPER, "dt", 2, target)
    edit(plan, HOPPER, "condt", 2, diverge)
    files = read(plan)
    assert "precision" not in scopes(files)["1"] and "target" not in scopes(files)["1"]
    assert f"(bf16 and fp32 on {HOPPER})" in files["scores.csv"][0]["caveats"]


def test_an_average_has_no_caveat_of_a_task_that_it_leaves_out(tmp_path, read):
    def score(run):
        return None if run.env == "pen" and run.method == "condt" else 50 + run.seed

    plan = write(tmp_path, score, tasks="adroit", methods="dt,condt", seeds=3)
    edit(plan, "pen-mixture", "dt", 0, lambda d: d["evaluation"]["final"].update(target=1e6))
    caveats = {row["task"]: row["caveats"] for row in read(plan)["scores.csv"]}
    assert "pen-mixture asks for" in caveats["pen-mixture"]
    assert "pen-mixture" not in caveats["Average"]


def test_episodes_that_one_method_holds_out_make_unequal_data(tmp_path, read):
    files = read(results(tmp_path, "overrides: {condt: {training.held_out: 0.1}}"))
    assert f"with 10% held out on {HOPPER})" in scopes(files)["1"]


def test_a_sweeps_far_target_qualifies_only_the_sweep(tmp_path, read):
    plan = results(tmp_path, "vary: {evaluation.target: [2000, 9000]}", methods="dt")
    files = read(plan)
    assert ["far outside" in row["caveats"] for row in files["sweeps.csv"]] == [False, True] * 2
    assert "asks for 9000" in files["tables/sweep-evaluation-target.tex"]
    assert "far outside" not in files["tables/raw-gym.tex"]
    assert "asks for 9000" in caption(plan, "sweep-evaluation.target")


@pytest.mark.parametrize(("method", "shown"), [("dt-rot", True), ("condt-rcrl", False)])
def test_only_the_methods_that_are_shown_add_a_caveat(tmp_path, read, method, shown):
    task, methods = "pen-mixture-replica", "dt,dt-rot,condt-rcrl,condt"
    plan = write(tmp_path, suite="replica", tasks=task, methods=methods, seeds=1)
    edit(plan, task, method, 0, bf16("training"))
    words = "differ in precision"
    assert words in caption(plan, "returns")
    assert (words in caption(plan, "published")) == shown
    assert (words in caption(plan, "embeddings")) == shown
    assert (words in read(plan)["tables/published-adroit.tex"]) == shown


def test_the_tunings_files_have_it(tmp_path, read):
    plan = results(tmp_path, "tune: {grid: {training.rate: [0.01, 0.1]}, seeds: [9]}", methods="dt")
    edit(plan, HOPPER, "dt", 0, target)
    files = read(plan)
    assert "asks for 9000" in files["tables/tuning-grid.tex"]
    assert "asks for 9000" in files["tuning.csv"][0]["caveats"]


def test_a_table_names_no_gap_or_version_of_a_method_that_it_does_not_show(tmp_path, read):
    def score(run):
        return None if run.method == "dt-prod" and run.seed else 50

    task, methods = "pen-mixture-replica", "dt,dt-prod,condt-rcrl,condt"
    plan = write(tmp_path, score, suite="replica", tasks=task, methods=methods, seeds=2)
    for seed in plan.seeds:
        edit(plan, task, "condt-rcrl", seed, lambda d: d["training"]["machine"].update(OLD_TORCH))
    files = read(plan)
    for words in ("mixed version", "1 missing"):
        assert words in files["tables/raw-adroit.tex"]
        assert words not in files["tables/published-adroit.tex"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (
            {"tasks": "pen", "settings": "{training: {steps: 12345}}"},
            "were changed (training.steps = 12345)",
        ),
        ({"tasks": "amidar-dqn"}, "ROM is not the one that made the data (amidar-dqn)"),
    ],
    ids=["settings", "ROM"],
)
def test_what_makes_runs_unlike_the_suites_own_is_named_everywhere(tmp_path, read, config, words):
    plan = write(tmp_path, methods="dt,condt", seeds=2, **config)
    files = read(plan)
    assert words in caption(plan, "returns") and words in files["scores.csv"][0]["caveats"]
    assert all(words in text for name, text in files.items() if name.endswith((".tex", ".md")))


@pytest.mark.parametrize("score", [50, None], ids=["with a result", "with none"])
def test_every_table_that_names_a_replay_replica_says_how_it_was_made(tmp_path, read, score):
    replay = "hopper-medium-replay-replica"

    def scores(run):
        return score if run.task == replay else 50

    part = {"tasks": [replay, "pen-mixture-replica"], "methods": "dt,condt", "seeds": 2}
    files = read(write(tmp_path, scores, suite="replica", **part))
    words = "its policy and gait are new, and its returns were matched to D4RL's on purpose"
    tables = [text for name, text in files.items() if name.startswith("tables/")]
    assert {(replay in text, words in text) for text in tables} == {(True, True), (False, False)}
