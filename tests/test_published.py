"""The committed results, reports and docs agree."""

import re
import shutil
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import ttest_rel

from benchmarks import doc_tables, surprises
from benchmarks.doc_tables import ADROIT, GYM, PAIR, claim, effect, grid, report, whole
from condt import normalized_score
from condt.report import layout
from condt.report.analysis.claims import TAIL
from condt.report.analysis.grid import NORMALIZED, RAW
from condt.report.analysis.statistics import estimate
from condt.report.analysis.wording import number, with_interval
from condt.runs.plan import make_plan
from tests.manual import type_in
from tests.workflow.driving import REPOSITORY, call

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


def test_the_numbers_in_the_readmes_prose_are_current():
    _, scores = grid("replica").paired(NORMALIZED, PAIR, [*GYM.values()])
    dt, condt = estimate(scores).value
    hammer = grid("replica").values(RAW, "condt", [ADROIT["hammer"]])
    numbers = [number(condt - dt, sign="+"), number(100 * (condt / dt - 1), sign="+", unit="%")]
    numbers += [effect(claim("replica", name)) for name in "135"]
    numbers += [whole(np.nanmin(hammer)), whole(np.nanmax(hammer))]
    assert not unquoted("README.md", numbers)


def test_the_adroit_interval_excludes_the_posters_gain():
    dt, condt = (
        fmean(
            normalized_score(env, doc_tables.published(task, method, "ConDT poster"))
            for env, task in ADROIT.items()
        )
        for method in PAIR
    )
    assert claim("replica", "3").high < condt - dt


def test_scipy_gives_the_same_intervals_in_pen_and_hopper():
    _, [[dt], [condt]] = grid("replica").paired(RAW, PAIR, [ADROIT["pen"]])
    low, high = ttest_rel(condt, dt, nan_policy="omit").confidence_interval(0.95)
    assert f"[{whole(low, '+')}, {whole(high, '+')}]" in doc_tables.markdown("targets_in_pen")
    _, [[dt], [condt]] = grid("replica").paired(NORMALIZED, PAIR, [GYM["hopper"]])
    expected = ttest_rel(condt, dt, nan_policy="omit").confidence_interval(1 - 2 * TAIL)
    assert (claim("replica", "1").low, claim("replica", "1").high) == pytest.approx(expected)


def test_the_numbers_in_the_studys_prose_are_current():
    replica, runs = grid("replica"), report("replica", "runs")
    assert len(runs) == len(replica.scored)
    hours = (runs["training_seconds"] + runs["evaluation_seconds"]).sum() / 3600
    _, (dt, condt) = replica.paired("across", PAIR, replica.scored_tasks)
    numbers = [str(len(runs)), whole(hours)]
    numbers += [number(gap, 3, "+") for gap in np.nanmean(condt - dt, axis=1)]
    released = grid("d4rl-sample-released")
    _, (dt, condt) = released.paired(NORMALIZED, ["dt", "condt-released"], [*released.plan.tasks])
    numbers.append(with_interval(estimate(condt - dt).interval(TAIL), sign="+"))
    numbers.append(whole(replica.values(RAW, "dt", [ADROIT["relocate"]])[0, 0]))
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
    for name in call(REPOSITORY, "git", "ls-files").splitlines():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / name)
    redrawn = tmp_path / "reports" / suite
    committed = redrawn.rename(tmp_path / "committed")

    type_in(tmp_path, f"snakemake --cores 1 figures --config suite={suite}")

    hint = f"differs from its results; run: make publish SUITE={suite}"
    for name in (name for name in layout.table_files() if name.endswith(".csv")):
        assert (redrawn / name).read_bytes() == (committed / name).read_bytes(), f"{name} {hint}"
    assert {f.name for f in redrawn.glob("*/*")} == {f.name for f in committed.glob("*/*")}, hint
    for name in (layout.MARKDOWN, layout.LATEX):
        assert numbers_in(redrawn / name) == numbers_in(committed / name), f"{name} {hint}"
    unfinished = {"missing", "mixed version"} if suite == "replica" else set()
    assert {*report(suite, "problems")["problem"]} == unfinished


def numbers_in(path):
    return sorted(re.findall(r"[−+]?\d+(?:\.\d+)?", path.read_text(encoding="utf-8")))
