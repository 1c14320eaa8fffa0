"""A suite's own claims and baseline."""

import pytest
import yaml
from pytest import approx
from scipy import stats

from condt.errors import InputError
from condt.runs.plan import make_plan
from support.synthetic import configure, noisy, write

CLAIM = {"name": "FiLM beats DT", "better": "film", "than": "dt"}
SCORES = {"dt": [40, 52, 61, 45, 58], "film": [50, 60, 72, 54, 70], "condt": [50, 60, 72, 54, 70]}
FIGURES = ("verdict", "effect", "low", "high", "pairs", "ratio", "ratio_low", "seeds_to_settle")
TASKS = "\n".join(
    f"{name}: {{env: {{id: Absent-v0, step_limit: 5}}, source: {{kind: file, path: a.hdf5, "
    f"sha256: {'a' * 64}}}}}"
    for name in ("plain", "other")
)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configure(tmp_path, "methods/film.yaml", "label: FiLM")
    configure(tmp_path, "tasks/mine.yaml", TASKS)

    def written(score=lambda run: SCORES[run.method][run.seed], tasks="hopper-medium", **keys):
        keys = {"extends": "paper", "tasks": tasks, "methods": [*SCORES], **keys}
        configure(tmp_path, "suites/mine.yaml", yaml.safe_dump(keys))
        return write(tmp_path, score, suite="mine")

    return written


def own(files):
    return files["claims.csv"][8:]


@pytest.mark.parametrize(("seeds", "verdict"), [(5, "supported"), (3, "inconclusive")])
def test_a_claim_is_judged_as_the_papers_is(suite, read, seeds, verdict):
    files = read(suite(claims=[CLAIM | {"tasks": "gym"}], seeds=seeds))
    papers, [ours] = files["claims.csv"][0], own(files)
    assert [ours[key] for key in FIGURES] == [papers[key] for key in FIGURES]
    assert (ours["claim"], ours["verdict"]) == ("FiLM beats DT", verdict)
    assert ours["scope"] == "the paper's data and size"


@pytest.mark.parametrize(("count", "level"), [(1, 0.992), (12, 0.992), (50, 0.998)])
def test_many_claims_widen_their_own_intervals_and_not_the_papers(suite, read, count, level):
    files = read(suite(claims=[CLAIM | {"name": f"Try {n}"} for n in range(count)]))
    expected = stats.ttest_rel(SCORES["film"], SCORES["dt"]).confidence_interval(level)
    assert (float(own(files)[0]["low"]), float(own(files)[0]["high"])) == approx(tuple(expected))
    assert files["claims.csv"][:8] == read(suite())["claims.csv"]


@pytest.mark.parametrize(
    ("keys", "verdict", "scope"),
    [
        ({"tasks": "hopper-medium"}, "supported", "the paper's data and size"),
        ({"tasks": "pong"}, "contradicted", "the paper's data and size"),
        ({"tasks": "hopper, pong"}, "inconclusive", "the paper's data and size"),
        ({"tasks": "gym", "than": ["dt", "condt"]}, "contradicted", "the paper's data and size"),
        ({"tasks": "gym", "times": 2}, "contradicted", "the paper's data and size"),
        ({"tasks": "adroit"}, "not tested", "no adroit task was chosen"),
        ({"than": "dt-rot"}, "not tested", "needs dt-rot"),
    ],
)
def test_a_claim_follows_its_keys(suite, read, keys, verdict, scope):
    def score(run):
        return noisy(film=20 if run.env == "hopper" else -20, condt=40)(run)

    [row] = own(read(suite(score, ["hopper-medium", "pong-dqn"], claims=[CLAIM | keys])))
    assert (row["verdict"], row["scope"].partition("; the target")[0]) == (verdict, scope)


def test_a_lone_task_without_reference_scores_is_judged_raw(suite, read):
    claims = [CLAIM | {"tasks": "plain"}, CLAIM | {"name": "Both"}]
    lone, both = own(read(suite(tasks=["plain", "other"], claims=claims)))
    assert (lone["verdict"], lone["unit"], lone["effect"]) == ("supported", "raw return", "10")
    assert both["verdict"] == "not tested" and "a claim for each task" in both["scope"]
    _, beside = own(read(suite(tasks=["plain", "hopper-medium"], claims=claims)))
    assert beside["scope"].endswith("plain left out, having no reference scores")


def test_gains_are_over_the_suites_baseline_and_the_papers_claims_stay(suite, read):
    files = read(suite(baseline="FiLM"))
    row = files["scores.csv"][0]
    expected = stats.ttest_rel(SCORES["dt"], SCORES["film"]).confidence_interval(0.992)
    assert (row["method"], row["baseline"], row["paired_gain"]) == ("dt", "film", "-10")
    assert float(row["gain_margin"]) == approx(expected.high + 10)
    assert [row["improvement"] for row in files["aggregates.csv"]] == ["0.24", "", "0.5"]
    assert "Gym: gain over FiLM" in files["scores.md"] and "P(beats FiLM)" in files["scores.md"]
    assert files["claims.csv"] == read(suite())["claims.csv"]


def test_a_gain_rests_on_pairs_alone(suite, read):
    def score(run):
        return None if run.method == "film" and run.seed > 1 else SCORES[run.method][run.seed]

    row = read(suite(score))["scores.csv"][1]
    assert {key: value for key, value in row.items() if "gain" in key} == {
        **{"paired_gain": "9", "gain_margin": ""},
        **{"paired_gain_raw": "292.9115074", "gain_raw_margin": ""},
    }


def test_a_suite_inherits_claims_and_may_drop_them(suite, tmp_path):
    suite(claims=[CLAIM])
    for text, count in (("", 1), ("claims: []", 0)):
        configure(tmp_path, "suites/child.yaml", f"extends: mine\n{text}")
        assert len(make_plan({"suite": "child"}).reporting.claims) == count


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"claims": [CLAIM | {"better": "flim"}]}, "claim 'FiLM beats DT'.*Did you mean 'film'"),
        ({"claims": [CLAIM | {"tasks": "gim"}]}, "Unknown task 'gim'. Did you mean 'gym'"),
        ({"claims": [CLAIM | {"than": "film"}]}, "cannot beat itself"),
        ({"claims": [CLAIM | {"name": 3}]}, "numbers are the paper's"),
        ({"claims": [CLAIM, CLAIM]}, "two claims are named"),
        ({"claims": [{"name": "Half", "better": "film"}]}, "than: Field required"),
        ({"baseline": "td"}, "baseline: Unknown method 'td'"),
        ({"method_order": ["flim"]}, "method_order: Unknown method"),
        ({"method_colours": {"dt": None}}, "a code in quotes"),
        ({"figure_width": 0}, "figure_width"),
    ],
)
def test_a_mistake_is_named_before_any_run(suite, keys, message):
    with pytest.raises(InputError, match=message):
        suite(**keys)


def test_a_small_effect_keeps_its_sign_and_its_figures(suite, read):
    files = read(suite(lambda run: 50 - 0.046 * (run.method == "film"), claims=[CLAIM]))
    assert "FiLM − DT in normalized points is −0.046 [" in own(files)[0]["evidence"]
    assert "| −0.0 [−0.0, −0.0] | +0.0 [+0.0, +0.0] |" in files["scores.md"]


def test_a_method_that_holds_episodes_out_is_named(suite, read):
    files = read(suite(claims=[CLAIM], overrides={"film": {"training.held_out": 0.1}}))
    assert own(files)[0]["scope"].startswith("some episodes held out; ")
    assert "FiLM held 10% of the episodes out of training." in files["scores.md"]


def test_a_worse_method_does_not_earn_twice_a_negative_return(suite, read):
    """In Pong these scores are returns near −10 and −14, and −14 is above 2 × −10."""
    claim = CLAIM | {"measure": "raw", "times": 2}
    files = read(suite(noisy(dt=-20, film=-30), "pong-dqn", claims=[claim], seeds=10))
    [row] = own(files)
    assert row["verdict"] == "not tested" and "negative" in row["scope"]


@pytest.mark.parametrize(
    ("named", "tasks", "seeds_in_pen", "chosen", "lacking"),
    [
        ("hopper, pen", "pen-mixture", 0, {}, "pen-mixture"),
        ("hopper, pen", "pen-mixture", 1, {}, "pen-mixture"),
        ("hopper, pen", "pen-mixture", 5, {"tasks": "hopper"}, "pen-mixture"),
        ([], "pen-mixture", 5, {"tasks": "hopper"}, "pen-mixture"),
        ("gym", "walker2d-medium", 5, {"tasks": "hopper"}, "walker2d-medium"),
        ("hopper, pong", "pen-mixture", 5, {}, "pong"),
        ("hopper, plain", "plain", 5, {}, "plain"),
    ],
    ids=["no runs", "one pair", "not chosen", "all", "a domain", "not in the suite", "no scale"],
)
def test_a_claim_is_not_supported_on_a_part_of_its_tasks(
    suite, read, tmp_path, named, tasks, seeds_in_pen, chosen, lacking
):
    def score(run):
        done = run.env != "pen" or run.seed < seeds_in_pen
        return SCORES[run.method][run.seed] if done else None

    claims = [CLAIM | {"tasks": named}, CLAIM | {"name": "In hopper", "tasks": "hopper"}]
    suite(score, ["hopper-medium", tasks], claims=claims)
    part, whole = own(read(write(tmp_path, score, suite="mine", **chosen)))
    assert (part["verdict"], whole["verdict"]) == ("inconclusive", "supported")
    assert f"not judged on {lacking}" in part["scope"]
