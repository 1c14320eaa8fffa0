"""Users' tasks in the report. No simulator knows their environments, so none can be started."""

import re

import pytest
from pytest import approx

from condt.identity import python_digest
from condt.report import layout
from condt.report.analysis.agreement import Outcome, agreement
from condt.report.analysis.grid import Grid
from condt.report.build import report_files
from condt.runs.behaviour import Behaviour
from support.synthetic import configure, edit, write

PIN = "a" * 64
TASKS = f"""
plain:
  env: {{id: Absent-v0, step_limit: 50, kwargs: {{wind: 2}}}}
  source: {{kind: minari, path: D4RL/pen/human-v2, sha256: {PIN}}}
scaled:
  env: {{id: Absent-v1, step_limit: 50, random_return: -1, expert_return: 1}}
  source: {{kind: file, path: b.hdf5, sha256: {PIN}}}
gym:
  env: {{id: Absent-v2, step_limit: 50, random_return: 0, expert_return: 1}}
  source: {{kind: file, path: b.hdf5, sha256: {PIN}}}
"""
PAIR = {"methods": "dt,condt", "seeds": 3}


@pytest.fixture(autouse=True)
def tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configure(tmp_path, "tasks/mine.yaml", TASKS)


def score(run):
    if run.task == "plain":
        return {"dt": [100, 200, 300], "condt": [190, 300, 410]}[run.method][run.seed]
    return 10 * run.seed + 20 * (run.method == "condt")


def test_a_task_without_reference_scores_is_reported_raw(tmp_path, read):
    files = read(write(tmp_path, score, tasks="plain", **PAIR))
    assert {row["normalized_score"] for row in files["runs.csv"]} == {""}
    cells = [
        (r["raw_mean"], r["paired_gain_raw"], r["normalized_mean"]) for r in files["scores.csv"]
    ]
    assert cells == [("200", "", ""), ("300", "100", "")]
    assert "| plain | 3 | 40.0 | 200.0 ± 100.0 | **300.0 ± 110.0** |" in files["scores.md"]
    assert "| plain | +100.0 [too few seeds] |" in files["scores.md"]
    assert "ormalized" not in files["scores.md"] and "nan" not in files["scores.md"]
    assert "Minari's data (not D4RL's)" in files["scores.tex"]
    assert files["aggregates.csv"] == files["published.csv"] == []
    assert {row["verdict"] for row in files["claims.csv"]} == {"not tested"}


def test_it_changes_no_aggregate_average_or_claim_of_other_tasks(tmp_path, read):
    both = read(write(tmp_path, score, tasks="hopper-medium,scaled,plain", **PAIR))
    without = read(write(tmp_path, score, tasks="hopper-medium,scaled", **PAIR))
    assert both["aggregates.csv"] == without["aggregates.csv"]
    assert both["claims.csv"] == without["claims.csv"]
    assert [row for row in both["scores.csv"] if row["task"] != "plain"] == without["scores.csv"]
    assert "because they have no reference scores: plain." in both["scores.md"]


def test_a_task_with_reference_scores_is_normalized_by_them(tmp_path, read):
    files = read(write(tmp_path, score, tasks="hopper-medium,scaled", **PAIR))
    assert "| scaled | 3 | 40.0 | 10.0 ± 10.0 | **30.0 ± 10.0** |" in files["scores.md"]
    assert "| scaled | 3 | −0.20 | −0.80 ± 0.20 | **−0.40 ± 0.20** |" in files["scores.md"]
    assert files["aggregates.csv"][0]["tasks"] == "hopper-medium scaled"
    assert "other environments than the paper's" in files["claims.csv"][7]["scope"]


def test_a_tasks_name_does_not_put_it_into_a_domains_claim(tmp_path, read):
    configure(tmp_path, "suites/own.yaml", "extends: paper\ntasks: [gym]")
    assert read(write(tmp_path, suite="own", **PAIR))["claims.csv"][0]["verdict"] == "not tested"


def test_new_reference_scores_redraw_the_report_from_the_same_results(tmp_path, read):
    before = write(tmp_path, score, tasks="plain", **PAIR)
    scale = "random_return: 0, expert_return: 400, kwargs"
    configure(tmp_path, "tasks/mine.yaml", TASKS.replace("kwargs", scale))
    after = write(tmp_path, lambda run: None, tasks="plain", **PAIR)
    assert float(read(after)["runs.csv"][0]["normalized_score"]) == approx(25)
    assert layout.stamp(before) != layout.stamp(after)


@pytest.mark.parametrize(
    ("shift", "outcome"), [(1, Outcome.WITHIN_NOISE), (900, Outcome.DIFFERENT)]
)
def test_two_sets_of_raw_results_are_compared_raw(tmp_path, shift, outcome):
    write(tmp_path / "a", score, tasks="plain", **PAIR)
    write(tmp_path / "b", lambda run: score(run) + shift, tasks="plain", **PAIR)
    found, lines = agreement(tmp_path / "a/results", tmp_path / "b/results")
    assert found == outcome and f"+{shift}.000 [" in lines[0] and "in raw return" in lines[0]


@pytest.mark.parametrize(("target", "far"), [(150, False), (151, True), (-50, False), (-51, True)])
def test_a_target_far_outside_the_data_is_named(tmp_path, read, target, far):
    """https://github.com/takuseno/d4rl-atari/issues/13"""
    plan = write(tmp_path, score, tasks="plain", methods="dt", seeds=1)
    edit(plan, "plain", "dt", 0, lambda data: data["evaluation"]["final"].update(target=target))
    warning = f"{abs(target)}.0, but its data has returns of 0.0 to 100.0"
    assert (warning in read(plan)["scores.md"]) == far


def paying(reward, repeats=True):
    stretch = (1, 1, 0), (reward, reward, 0)
    return Behaviour(processor="Test CPU", repeats=repeats, episodes=[[stretch]])


def behaving(folder, *behaviours):
    plan = write(folder, score, tasks="plain", methods="dt", seeds=3)
    for seed, one in enumerate(behaviours):
        record = {"behaviour": one and one.model_dump(), "environment_code": {"world.py": "a"}}
        edit(plan, "plain", "dt", seed, lambda d, r=record: d["evaluation"].update(r))
    return plan


@pytest.mark.parametrize(("present", "mean"), [(None, "150"), (1, "150"), (2, "300"), (3, "150")])
def test_the_present_behaviour_counts_or_else_the_majoritys(tmp_path, read, present, mean):
    plan = behaving(tmp_path, paying(1), paying(1 + 1e-7), paying(2))
    if present:
        paying(present).save(plan.request.behaviour(plan.runs[0]))
    assert read(plan)["scores.csv"][0]["raw_mean"] == mean


def test_a_result_from_before_behaviour_was_recorded_counts_and_is_named(tmp_path, read):
    files = read(behaving(tmp_path, None, paying(1), paying(1)))
    assert [(row["seed"], row["outcome"]) for row in files["problems.csv"]] == [("0", "counted")]
    assert files["scores.csv"][0]["raw_mean"] == "200"


def test_an_environment_that_does_not_repeat_is_named_and_counts(tmp_path, read):
    files = read(behaving(tmp_path, *[paying(1, repeats=False)] * 3))
    problems = [(row["problem"], row["outcome"]) for row in files["problems.csv"]]
    assert problems == [("not repeatable", "counted")] * 3
    assert "Absent-v0 does not repeat from its seed." in files["scores.tex"]


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [("CartPole-v1", []), ("Hopper-v5", ["left out"]), ("world:World-v0", ["counted"])],
)
def test_another_mujoco_matters_as_far_as_the_environment_uses_it(tmp_path, read, name, outcomes):
    configure(tmp_path, "tasks/mine.yaml", TASKS.replace("Absent-v0", f"'{name}'"))
    plan = write(tmp_path, score, tasks="plain", methods="dt", seeds=3)
    edit(
        plan, "plain", "dt", 0, lambda d: d["evaluation"]["machine"]["versions"].update(mujoco="2")
    )
    assert [row["outcome"] for row in read(plan)["problems.csv"]] == outcomes


def test_current_code_is_preferred_to_older_code_and_an_extra_module_is_no_conflict(tmp_path, read):
    (tmp_path / "world.py").write_text("reward = 2")
    today = {"world.py": python_digest(tmp_path / "world.py")}
    plan = write(tmp_path, lambda run: run.seed, tasks="plain", methods="dt", seeds=5)
    for seed, code in enumerate([{"world.py": "old"}] * 3 + [today, today | {"lazy.py": "a"}]):
        edit(
            plan, "plain", "dt", seed, lambda d, c=code: d["evaluation"].update(environment_code=c)
        )
    assert [row["seed"] for row in read(plan)["runs.csv"]] == ["3", "4"]


def test_a_page_of_raw_returns_has_their_gains_and_never_speaks_of_normalized(tmp_path):
    grid = Grid.load(write(tmp_path, tasks="plain", **PAIR | {"seeds": 5}))
    page = report_files(grid)["index.html"]
    header = page[page.index("<header>") : page.index("</header>")]
    assert 'id="figure-gains"' in header and re.search(r"<i>seed 2</i> [\d.]+</p>", page)
    assert not re.search(r"ormalized|\bnan\b", re.sub('"data:[^"]*"', "", page))
