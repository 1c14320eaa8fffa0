"""The committed results, reports and docs agree."""

import re
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import ttest_rel

from benchmarks import doc_tables, surprises
from benchmarks.doc_tables import ADROIT, GYM, PAIR, TASKS, claim, grid, report, swept, whole
from condt.report import layout
from condt.report.analysis.claims import RELEASED, TAIL, Comparison
from condt.report.analysis.grid import NORMALIZED, RAW
from condt.report.analysis.statistics import Interval, estimate
from condt.report.analysis.verdicts import evidence_for
from condt.report.analysis.wording import number, with_interval
from condt.runs.plan import make_plan
from tests.builders import SIX
from tests.manual import copy_tracked_files, type_in
from tests.workflow.driving import REPOSITORY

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
    assert {name for _, name, _ in doc_tables.MARKED.findall(pages)} == {*doc_tables.TABLES}


def test_the_findings_in_words_still_hold():
    """New runs at the paper's size need only `make publish`, unless they overturn a sentence."""
    verdicts = {name: claim("replica", name).verdict for name in "13678"}
    assert verdicts == dict.fromkeys("13", "inconclusive") | dict.fromkeys("678", "contradicted")
    assert doc_tables.overall(NORMALIZED, "dt-prod", "dt")[1] == "supported"
    assert 1 < claim("replica", "1").ratio_high < 1.1
    assert 0 < claim("replica", "3").high < fmean(map(doc_tables.posters_gain, ADROIT))
    runs = grid("replica").runs
    relocate = runs[(runs["task"] == ADROIT["relocate"]) & runs["method"].isin(SIX)]
    relocate = relocate.groupby("method")[NORMALIZED]
    best, means = relocate.max(), relocate.mean()
    assert best.drop("dt-prod").max() < 20
    assert means.drop("dt-prod").max() < 10 < means["dt-prod"] <= best["dt-prod"] < 50
    for env, margin in {"halfcheetah": 3, "hopper": 10, "walker2d": 10}.items():
        ours = grid("replica").values(NORMALIZED, "dt", [GYM[env]])
        assert np.nanmax(abs(ours - doc_tables.published(GYM[env], "dt", "DT paper"))) <= margin
        dt, condt = (misses(GYM[env], method) for method in PAIR)
        assert all(condt[seed] < dt[seed] for seed in dt.keys() & condt.keys())


def misses(task, method):
    return {r.run.seed: doc_tables.miss(r) for r in grid("replica").results(task, method)}


def test_the_findings_on_the_authors_code_still_hold():
    tasks = [*ADROIT.values()]

    def gain(ours, theirs):
        return evidence_for(grid("replica"), Comparison(ours, theirs, NORMALIZED), tasks)

    for rival, verdict in {"condt": "supported", "dt": "inconclusive"}.items():
        pairs = gain(RELEASED, rival).differences
        assert (pairs > 0).sum() > 0.9 * np.isfinite(pairs).sum()
        assert doc_tables.overall(NORMALIZED, RELEASED, rival)[1] == verdict
    over_dt = gain(RELEASED, "dt").effect
    assert -1 < over_dt.low < 0
    assert not unquoted("README.md", [with_interval(over_dt, sign="+")])
    posters = fmean(map(doc_tables.posters_gain, ADROIT))
    assert not unquoted("docs/study.md", [number(posters, sign="+")])
    assert abs(over_dt.value - posters) < 3
    assert over_dt.value < gain("dt-prod", "dt").effect.value


@pytest.mark.parametrize("rival", ["dt-prod", "condt-rcrl"])
def test_condts_deficit_is_inconclusive_without_pen(rival):
    _, verdict = doc_tables.overall(NORMALIZED, "condt", rival, without_pen=True)
    assert verdict == "inconclusive"


def test_precision_does_not_explain_the_products_lead_in_adroit():
    runs = report("replica", "runs")
    runs = runs[runs["task"].isin(ADROIT.values())]
    runs = runs.pivot(index=["task", "seed"], columns="method")
    scores, precision = runs[NORMALIZED], runs["precision"]
    assert (scores["dt-prod"] > scores["dt"]).all()
    for rival in PAIR:
        alike = scores[precision["dt-prod"] == precision[rival]]
        assert len(alike) and (alike["dt-prod"] > alike[rival]).all()


@pytest.mark.parametrize("name", "567")
def test_the_studys_comparisons_agree_with_the_reports_claims(name):
    tables = (doc_tables.which_part_helps(), doc_tables.simrcrl_against_rcrl())
    rows = {row[0]: row[-2:] for table in tables for row in table if row[1] == name}
    found = claim("replica", name)
    if found.verdict == "not tested":
        assert ["–", "not run"] in rows.values()
    elif np.isnan(found.effect):  # the leader has diverged runs
        assert rows[found.comparison][1] == found.verdict
    elif found.pairs < 5 or np.isnan(found.low):
        assert rows[found.comparison] == ["–", "too few seeds"]
    else:
        interval = with_interval(Interval(found.effect, found.low, found.high), sign="+")
        assert rows[found.comparison] == [interval, found.verdict], "the claim's weakest part"


def test_scipy_gives_the_same_interval_in_pen():
    _, [[dt], [condt]] = grid("replica").paired(RAW, PAIR, [ADROIT["pen"]])
    low, high = ttest_rel(condt, dt, nan_policy="omit").confidence_interval(0.95)
    assert f"[{whole(low, '+')}, {whole(high, '+')}]" in doc_tables.markdown("targets_in_pen")


def test_a_difference_in_one_task_uses_only_the_seeds_of_both_methods():
    scores = report("replica", "runs").pivot(index=["task", "seed"], columns="method")[NORMALIZED]
    for task in TASKS.values():
        gaps = (scores["condt"] - scores["dt"])[task].dropna()
        expected = f"{gaps.mean():+.1f} ({len(gaps)})".replace("-", "−")
        assert doc_tables.task_difference(NORMALIZED, "condt", "dt", task) == expected


def test_the_numbers_in_the_studys_prose_are_current():
    def gap(ours, theirs):
        return with_interval(estimate(ours - theirs).interval(TAIL), sign="+")

    def at_rate(suite, column, method, rate):
        return swept(suite, column, method, "training.rate", rate)

    def scores(suite, method, without=()):
        tasks = [task for task in grid(suite).plan.tasks if task not in without]
        return grid(suite).values(NORMALIZED, method, tasks)

    numbers = [
        gap(scores(suite, "condt-released"), scores(suite, "dt"))
        for suite in ("d4rl-sample", "d4rl-sample-released")
    ]
    weakest = grid("d4rl-sample-checks").plan.tasks
    numbers.append(gap(*(scores("d4rl-sample", m, weakest) for m in ("condt", "dt"))))
    for rate in (2e-3, 6e-3):
        dt, condt = (at_rate("d4rl-sample-same-rate", NORMALIZED, m, rate) for m in PAIR)
        numbers.append(gap(condt, dt))
    numbers += [number(at_rate("pong-checks", RAW, m, 2e-3).mean()) for m in ("dt-prod", "condt")]
    qbert = claim("study-games", "4")
    numbers.append(with_interval(Interval(qbert.ratio, qbert.ratio_low, qbert.ratio_high), 2))
    hammer = grid("replica").results(ADROIT["hammer"], "dt")[0].evaluation
    numbers += [whole(played.mean_return) for played in (hammer.curve[-2].episodes, hammer.final)]
    numbers.append(whole(grid("replica-checks").runs[RAW].item()))
    assert not unquoted("docs/study.md", numbers)
    assert not unquoted("docs/baselines.md", [number(grid("replica-iql").runs[NORMALIZED].item())])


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
    assert {*report(suite, "problems")["problem"]} <= allowed


def numbers_in(path):
    return sorted(re.findall(r"[−+]?\d+(?:\.\d+)?", path.read_text(encoding="utf-8")))
