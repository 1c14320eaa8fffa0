"""The committed results, reports and docs agree."""

import re
from collections import defaultdict
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from benchmarks import doc_tables, surprises
from benchmarks.doc_tables import PAIR, REPLAY, grid, judged, whole
from condt.report import layout
from condt.report.analysis import paper
from condt.report.analysis.claims import RELEASED
from condt.report.analysis.grid import NORMALIZED, RAW
from condt.report.analysis.statistics import estimate
from condt.report.analysis.verdicts import best_method, judge
from condt.runs.plan import make_plan
from support.synthetic import ADROIT_REPLICAS, GYM_REPLICAS, SIX_REPLICAS
from tests.manual import copy_tracked_files, type_in
from tests.workflow.driving import REPOSITORY

PEN, HAMMER, RELOCATE = ADROIT_REPLICAS
SUITES = ["study", "d4rl-sample"]
REPORTS = [*SUITES, "study-games", "replica"]


@pytest.fixture(autouse=True)
def without_a_users_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text(name):
    return (REPOSITORY / name).read_text(encoding="utf-8")


def unquoted(page, numbers):
    """Those that the page's prose lacks. Its sentences are free to change."""
    prose = doc_tables.MARKED.sub("", text(page))
    return [x for x in numbers if not re.search(rf"(?<![\d.,]){re.escape(x)}(?![.,]?\d)", prose)]


@pytest.mark.parametrize("page", doc_tables.PAGES, ids=lambda page: page.name)
def test_the_tables_of_results_are_current(page):
    written = page.read_text(encoding="utf-8")
    assert written == doc_tables.updated(written), "run: python -m benchmarks.doc_tables"


def test_every_generated_table_is_on_a_page():
    pages = "".join(page.read_text(encoding="utf-8") for page in doc_tables.PAGES)
    assert {name for _, name, _ in doc_tables.MARKED.findall(pages)} >= {*doc_tables.TABLES}


def changed_by(verdict):
    return {check.reading.subject for check in verdict.checks if check.sign != verdict.sign}


def test_the_verdicts_in_words_still_hold():
    """New runs at the paper's size need only `make publish`, unless they overturn a sentence."""
    claims = {verdict.claim.name: verdict for verdict in judge(grid())}
    assert {claims[name].word for name in ("1", "3", "3-released")} == {"inconclusive"}
    assert {claims[name].word for name in "678"} == {"contradicted"}
    assert all(changed_by(claims[name]) >= {"the target", "pen"} for name in "67")
    assert "fall short of that gain, but this depends on the target and pen" in claims["3"].reported
    assert claims["8"].aside.finding == 1

    best = best_method(grid())
    assert (best.claim.statement, best.word) == ("DT+Prod beats DT", "supported")
    assert not changed_by(best)
    assert judged("dt-prod", "dt", "gym").word == judged("condt-no-prod", "dt").word
    assert judged("condt-no-prod", "dt").word == "inconclusive"

    assert judged(RELEASED, "condt", "adroit").word == "supported"
    assert "the target" in changed_by(judged(RELEASED, "condt", "adroit"))
    assert claims["3-released"].checks[0].sign == 1  # at the data's best return
    released = claims["3-released"].decisive.effect.value
    assert released == approx(fmean(map(doc_tables.authors_gain, ADROIT_REPLICAS)), abs=3)
    assert released < judged("dt-prod", "dt", "adroit").decisive.effect.value


@pytest.mark.parametrize(
    ("suite", "method", "word"),
    [
        ("d4rl-sample", "condt", "contradicted"),
        ("d4rl-sample", RELEASED, "contradicted"),
        ("d4rl-sample-released", RELEASED, "inconclusive"),
    ],
)
def test_the_verdicts_on_the_samples_still_hold(suite, method, word):
    assert judged(method, "dt", suite=suite).word == word


@pytest.mark.parametrize("method", ["condt", RELEASED])
def test_the_authors_gain_on_the_replay_tasks_is_neither_found_nor_ruled_out_yet(method):
    verdict = judged(method, "dt", *REPLAY)
    assert not verdict.sign, "answer it in the prose"
    if verdict.evidence and verdict.decisive.has_interval:
        theirs = fmean(map(doc_tables.authors_gain, verdict.decisive.tasks))
        assert theirs <= verdict.decisive.effect.high, "answer it in the prose"


@pytest.mark.parametrize("sides", [("dt-mlp", "dt"), (RELEASED, "dt-mlp")], ids=" ".join)
def test_the_encoders_part_in_adroit_has_no_verdict_yet(sides):
    assert not judged(*sides, "adroit").sign, "answer it in the prose"


@pytest.mark.parametrize(
    ("ours", "theirs", "at_best_return", "over_snapshots"),
    [
        ("condt", "dt", (8.1, -12.2, 28.5), (-11.5, -24.4, 1.4)),
        (RELEASED, "dt", (19.8, 8.4, 31.2), (4.9, -1.5, 11.3)),
    ],
)
def test_the_other_readings_match_a_separate_analysis(ours, theirs, at_best_return, over_snapshots):
    """Of Adroit, which is complete. Its intervals leave out exactly 5% / 12 on each side."""
    checks = judged(ours, theirs, "adroit").checks
    for check, expected in zip(checks, (at_best_return, over_snapshots), strict=False):
        assert estimate(check.decisive.differences).interval(0.05 / 12) == approx(
            expected, abs=0.05
        )


def test_the_authors_scores_give_their_stated_gains():
    """Their summary has 19.6% in Adroit, and ratios of 1.71 and 2.85 in Qbert."""

    def ratio(task, method="condt"):
        dt, other = paper.authors_returns(task, "dt", method)
        return other / dt

    assert fmean(map(ratio, paper.tasks_in(("adroit",)))) == approx(1.196, abs=0.001)
    assert [ratio("qbert-dqn"), ratio("qbert-dqn", "condt-no-prod")] == approx(
        [1.71, 2.85], abs=0.005
    )
    assert not paper.authors_returns("seaquest-dqn", "condt")
    percents = [f"{100 * ratio(task) - 100:.1f}" for task in REPLAY]
    assert not unquoted("docs/study.md", percents)


def test_dt_is_within_its_margin_and_misses_its_targets_by_more_than_condt():
    def misses(task, method):
        """The last target is beyond the data."""
        sweeps = {r.run.seed: r.evaluation.sweep[:-1] for r in grid().results(task, method)}
        return {seed: sum(abs(t.mean_return - t.target) for t in s) for seed, s in sweeps.items()}

    for task, margin in zip(GYM_REPLICAS, (10, 3, 10), strict=True):
        theirs = paper.sources()["DT paper, Table 2"].scores[doc_tables.original(task)]["dt"][0]
        assert np.nanmax(abs(grid().values(NORMALIZED, "dt", [task]) - theirs)) <= margin
        dt, condt = (misses(task, method) for method in PAIR)
        assert all(condt[seed] < dt[seed] for seed in dt.keys() & condt.keys())


@pytest.mark.parametrize("method", ["dt-prod", RELEASED])
def test_in_relocate_the_best_methods_are_unsolved_and_still_doubling(method):
    evaluations = [result.evaluation for result in grid().results(RELOCATE, method)]
    before = fmean(one.curve[-2].episodes.mean_return for one in evaluations)
    assert fmean(one.final.mean_return for one in evaluations) > 2 * before
    assert np.nanmax(grid().values(NORMALIZED, method, [RELOCATE])) < 50


def test_precision_does_not_explain_the_products_lead_in_adroit():
    runs = grid().runs[grid().runs["task"].isin(ADROIT_REPLICAS)]
    runs = runs.pivot(index=["task", "seed"], columns="method")
    scores, precision = runs[NORMALIZED], runs["precision"]
    assert (scores["dt-prod"] > scores["dt"]).all()
    for rival in PAIR:
        alike = scores[precision["dt-prod"] == precision[rival]]
        assert len(alike) and (alike["dt-prod"] > alike[rival]).all()


def test_the_headline_agrees_with_pandas_and_scipy_on_the_committed_runs():
    runs = pd.read_csv(REPOSITORY / "reports/replica/runs.csv")
    scores = runs.pivot(index=["task", "seed"], columns="method")[NORMALIZED]
    gaps = (scores["condt"] - scores["dt"]).dropna()
    for task in SIX_REPLICAS:
        expected = f"{gaps[task].mean():+.1f} ({len(gaps[task])})".replace("-", "−")
        assert doc_tables.gain_on(task, "condt") == expected
    low, high = stats.ttest_1samp(gaps[PEN], 0).confidence_interval(0.992)
    assert judged("condt", "dt", "pen").decisive.effect[1:] == approx((low, high))


def test_the_numbers_in_the_studys_prose_are_current():
    hammer = grid().results(HAMMER, "dt")[0].evaluation
    numbers = [played.mean_return for played in (hammer.curve[-2].episodes, hammer.final)]
    numbers += [grid("replica-target").values(RAW, method, [PEN]).mean() for method in PAIR]
    numbers += [grid("replica-checks").runs[RAW].item(), grid().results(PEN)[0].data.return_max]
    assert not unquoted("docs/study.md", map(whole, numbers))


def test_the_readmes_picture_is_committed_with_a_report():
    [picture] = re.findall(r'(?:!\[.*?\]\(|src=")([^)"]*)', text("README.md"))
    assert picture.startswith("reports/") and (REPOSITORY / picture).is_file()


@pytest.mark.slow
@pytest.mark.ci
def test_dt_beats_random_play_everywhere_and_mostly_nears_its_data():
    percents = [
        surprises.mean(grid(suite), surprises.percent_of_data, task, "dt")
        for suite in SUITES
        for task in grid(suite).plan.tasks
    ]
    assert len(percents) == 15 and min(percents) > 0
    assert sum(percent >= 80 for percent in percents) >= 12


@pytest.mark.slow
@pytest.mark.ci
def test_a_percentage_of_the_data_starts_at_random_play_in_the_datas_units():
    """Seaquest's enemies are worth 20 points, and Dopamine's random play earns 68: a few hits."""
    [result, *_] = grid("study-games").results("seaquest-collected", "dt")
    assert (fmean(result.evaluation.final.clipped_returns), result.data.return_mean) == (
        12.5,
        39.75,
    )
    assert surprises.percent_of_data(result) == pytest.approx(100 * (12.5 - 3.4) / 36.35, abs=4)


@pytest.mark.parametrize("suite", SUITES)
def test_each_method_has_the_best_rate_of_one_grid_on_other_seeds(suite):
    study, trials = make_plan({"suite": suite}), grid(f"{suite}-rates")
    assert not {*study.seeds} & {*trials.plan.seeds}
    results = trials.runs.set_index(["task", "method", "seed"])[NORMALIZED]

    def group(run):
        return run.base_method, run.environment.domain == "atari"

    scores = defaultdict(lambda: defaultdict(list))
    for _, rate, run in trials.plan.points:
        scores[group(run)][rate].append(results[run.task, run.method, run.seed])
    assert len({tuple(by_rate) for by_rate in scores.values()}) == 1
    for run in study.runs:
        means = {rate: fmean(found) for rate, found in scores[group(run)].items()}
        assert run.settings.training.rate == max(means, key=means.get), run


@pytest.mark.parametrize("suite", SUITES)
def test_an_added_method_starts_in_the_middle_of_the_grid_of_rates(suite, tmp_path):
    (tmp_path / "config/methods").mkdir(parents=True)
    (tmp_path / "config/methods/mine.yaml").write_text("{label: Mine, conditioning: product}")
    plan = make_plan({"suite": suite, "seeds": 1})
    assert {run.settings.training.rate for run in plan.runs if run.method == "mine"} == {2e-3}


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("suite", REPORTS)
def test_a_clone_with_no_data_redraws_the_committed_report(suite, tmp_path):
    copy_tracked_files(tmp_path)
    redrawn = tmp_path / "reports" / suite
    committed = redrawn.rename(tmp_path / "committed")

    type_in(tmp_path, f"snakemake --cores 1 figures --config suite={suite}")

    hint = f"differs from its results; run: make publish SUITE={suite}"
    for name in (name for name in layout.table_files() if name.endswith(".csv")):
        assert (redrawn / name).read_bytes() == (committed / name).read_bytes(), f"{name} {hint}"
    assert {f.name for f in redrawn.glob("*/*")} == {f.name for f in committed.glob("*/*")}, hint
    for name in (layout.MARKDOWN, layout.LATEX):
        assert numbers_in(redrawn / name) == numbers_in(committed / name), f"{name} {hint}"
    allowed = {"missing", "diverged", "mixed version"} if suite == "replica" else set()
    assert {*pd.read_csv(committed / "problems.csv")["problem"]} <= allowed


def numbers_in(path):
    return sorted(re.findall(r"[−+]?\d+(?:\.\d+)?", path.read_text(encoding="utf-8")))
