"""What a verdict depends on, and how the authors' gain is set against ours."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from condt.envs.environment import environment
from condt.report.analysis.grid import Grid
from condt.report.analysis.statistics import effect, percent_gains
from condt.report.analysis.verdicts import best_method
from support.synthetic import ADROIT_REPLICAS, GYM_REPLICAS, diverge, edit, noisy, write

PEN = "pen-mixture-replica"
ADROIT = {"suite": "replica", "tasks": ADROIT_REPLICAS, "methods": "dt,condt"}
BEST_RETURN, SNAPSHOTS = "at the data's best return", "mean of the last three snapshots"


def gaining(gain, noise=1):
    """ConDT leads DT's 50 by `gain`, or by `gain[env]`, with noise that has a mean of zero."""

    def score(run):
        lead = gain[run.env] if isinstance(gain, dict) else gain
        return 50 + (lead + noise * (run.seed - 2)) * (run.method == "condt")

    return score


def shift(plan, find, points):
    """Add normalized points to the episodes that `find` picks from each of ConDT's evaluations."""
    for run in (run for run in plan.runs if run.method == "condt"):
        env = environment(run.env)

        def change(data, step=points / 100 * (env.expert_return - env.random_return)):
            episodes = find(data["evaluation"])
            episodes["returns"] = [value + step for value in episodes["returns"]]

        edit(plan, run.task, run.method, run.seed, change)


def readings(files, claim):
    rows = (row for row in files["robustness.csv"] if row["claim"] == claim)
    return {row["reading"]: (float(row["effect"] or "nan"), row["verdict"]) for row in rows}


def test_each_reading_has_its_own_effect_and_the_protocol_keeps_the_verdict(tmp_path, read):
    plan = write(tmp_path, gaining({"pen": 30, "hammer": 0, "relocate": 0}), **ADROIT)
    shift(plan, lambda evaluation: evaluation["sweep"][4], -20)
    shift(plan, lambda evaluation: evaluation["curve"][-3]["episodes"], 6)
    shift(plan, lambda evaluation: evaluation["curve"][-4]["episodes"], 99)
    files = read(plan)
    assert readings(files, "3") == {
        "protocol": (approx(10), "supported"),
        BEST_RETURN: (approx(-10), "contradicted"),
        SNAPSHOTS: (approx(12), "supported"),
        f"without {PEN}": (approx(0), "inconclusive"),
        "without hammer-mixture-replica": (approx(15), "supported"),
        "without relocate-mixture-replica": (approx(15), "supported"),
    }
    claim = files["claims.csv"][2]
    words = "the verdict depends on the target and pen"
    assert (claim["verdict"], claim["robustness"]) == ("supported", words)
    assert "3. ConDT beats DT in Adroit" in files["tables/claims.tex"]
    assert words in files["tables/claims.tex"]
    assert not readings(files, "8")


def test_in_atari_the_best_return_is_the_consistent_protocol(tmp_path, read):
    plan = write(tmp_path, gaining(10), tasks="qbert", methods="dt,condt")
    shift(plan, lambda evaluation: evaluation["consistent"], 5)
    assert readings(read(plan), "2")[BEST_RETURN] == (approx(15), "supported")


@pytest.mark.parametrize(
    ("settings", "lacking"),
    [("{training: {snapshots: 2}}", SNAPSHOTS), ("{evaluation: {sweep: [0.5]}}", BEST_RETURN)],
)
def test_a_reading_that_the_runs_lack_withholds_the_word_reproduced(
    tmp_path, read, settings, lacking
):
    files = read(write(tmp_path, gaining(30), **ADROIT, settings=settings))
    assert readings(files, "3")[lacking][1] == "not tested"
    claim = files["claims.csv"][2]
    assert claim["robustness"] == "same verdict under the readings that the runs allow"
    assert "neither confirmed nor ruled out" in claim["evidence"]


def test_too_few_seeds_without_a_task_are_no_dependence_on_it(tmp_path, read):
    plan = write(tmp_path, gaining(30), **ADROIT | {"tasks": "pen,hammer", "seeds": 3})
    claim = read(plan)["claims.csv"][2]
    assert claim["verdict"] == "supported" and "depends" not in claim["robustness"]


@pytest.mark.parametrize(
    ("gain", "noise", "outcome"),
    [
        (19, 1, "reproduced"),
        (30, 1, "reproduced"),
        (8, 1, "present, but smaller than reported"),
        (0, 1, "not reproduced"),
        (-20, 1, "not reproduced"),
        (5, 10, "neither confirmed nor ruled out"),
    ],
)
def test_the_reported_gain_is_set_against_our_interval(tmp_path, read, gain, noise, outcome):
    """The paper's returns in pen are 1,465 and 2,016, and D4RL's scale spans 2,980.6."""
    files = read(write(tmp_path, gaining(gain, noise), **ADROIT | {"tasks": PEN}))
    words = f"The authors gain +18.5 points on these tasks. That gain is {outcome}."
    assert words in files["claims.csv"][2]["evidence"] and words in files["tables/claims.tex"]


@pytest.mark.parametrize(("gain", "other", "ours"), [(0, 20, "fall short of"), (20, -20, "reach")])
def test_nothing_is_called_reproduced_or_not_unless_every_reading_agrees(
    tmp_path, read, gain, other, ours
):
    plan = write(tmp_path, gaining(gain), **ADROIT)
    shift(plan, lambda evaluation: evaluation["sweep"][4], other)
    evidence = read(plan)["claims.csv"][2]["evidence"]
    assert f"Our runs {ours} that gain, but this depends on the target." in evidence
    assert "reproduced" not in evidence


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"suite": "replica", "tasks": GYM_REPLICAS}, "cannot be compared yet"),
        # (3076 − 2393) / 32.546 and (4803 − 4070) / 124.152 points are 21.0 and 5.9.
        (
            {"tasks": "hopper-medium,hopper-medium-replay,halfcheetah-medium-replay"},
            "On hopper-medium-replay and halfcheetah-medium-replay, the authors gain +13.4 points, "
            "and we +5.0 [",
        ),
        # A score of 50 is a return of 1607, 5927 and 2297, so 5 points are 10.1, 10.5 and 10.0%.
        ({"tasks": "gym"}, "percentage of raw return, the authors gain +10.0, and we +10.2 ["),
    ],
    ids=["other tasks", "some of the tasks", "all of the tasks"],
)
def test_gym_is_compared_on_the_same_tasks_and_in_the_same_unit(tmp_path, read, config, words):
    files = read(write(tmp_path, gaining(5), methods="dt,condt", **config))
    assert words in files["claims.csv"][0]["evidence"]


def test_a_small_model_is_not_compared_with_the_authors(tmp_path, read):
    plan = write(tmp_path, gaining(20), **ADROIT, settings="{training: {steps: 20000}}")
    assert "authors" not in read(plan)["claims.csv"][2]["evidence"]


def test_the_interval_of_a_mean_percentage_has_its_coverage():
    """Two tasks gain 20% and 0%, at very different scales."""
    rng = np.random.default_rng(0)
    theirs = rng.normal([[1000], [50]], [[100], [5]], (2000, 2, 10))
    ours = rng.normal([[1200], [50]], [[100], [5]], (2000, 2, 10))
    intervals = [effect(percents, 0.05) for percents in percent_gains(ours, theirs)]
    assert np.mean([low < 10 < high for _, low, high in intervals]) == approx(0.9, abs=0.02)


def test_the_best_method_leads_on_shared_runs_and_not_on_its_easier_tasks(tmp_path):
    gains = {"dt-prod": {"hopper": 2, "pen": 20}, "condt": {"pen": 15}}

    def score(run):
        gain = gains.get(run.method, {"hopper": 0, "pen": 0}).get(run.env)
        return None if gain is None else noisy()(run) / 10 + gain

    plan = write(tmp_path, score, tasks="hopper-medium,pen", methods="dt,dt-prod,condt")
    best = best_method(Grid.load(plan))
    assert best.claim.statement == "DT+Prod beats DT"
    assert best.decisive.effect.value == approx(11, abs=0.5)
    edit(plan, "hopper-medium", "dt-prod", 0, diverge)
    assert best_method(Grid.load(plan)).claim.statement == "ConDT beats DT"


def test_a_control_with_a_few_runs_in_one_domain_is_not_the_best_method(tmp_path):
    def score(run):
        if run.method == "dt-mlp" and (run.env == "hopper" or run.seed > 2):
            return None
        return noisy(dt_prod=20, dt_mlp=30)(run)

    part = {"tasks": "hopper-medium,adroit", "methods": "dt,dt-prod,dt-mlp"}
    best = best_method(Grid.load(write(tmp_path, score, **part)))
    assert (best.claim.statement, best.word) == ("DT+Prod beats DT", "supported")


def test_the_baseline_may_be_the_best_method(tmp_path):
    scores = {"dt": [50, 60, 72, 54, 70], "condt": [40, 52, 61, 45, 58]}
    plan = write(tmp_path, lambda r: scores[r.method][r.seed], tasks="pen", methods=[*scores])
    best = best_method(Grid.load(plan))
    low, high = stats.ttest_rel(scores["dt"], scores["condt"]).confidence_interval(0.992)
    assert (best.claim.statement, best.decisive.effect) == (
        "DT beats ConDT",
        approx((10, low, high)),
    )
