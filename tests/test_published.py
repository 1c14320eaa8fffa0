"""The committed results, reports and manual tell one story."""

import csv
import re
import shutil
from collections import defaultdict
from functools import cache
from statistics import fmean

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.stats import ttest_rel

from benchmarks import surprises
from condt import normalized_score
from condt.report import layout
from condt.report.analysis.claims import TAIL
from condt.report.analysis.embeddings import across_bins
from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.statistics import Interval, estimate
from condt.report.analysis.wording import bounded, number, spread
from condt.runs.plan import make_plan
from tests.manual import type_in
from tests.workflow.driving import REPOSITORY, call

SUITES = ["study", "d4rl-sample"]
GYM = {env: f"{env}-medium-replica" for env in ("halfcheetah", "hopper", "walker2d")}


@pytest.fixture(autouse=True)
def without_a_users_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(suite):
    return make_plan({"suite": suite, "results_dir": REPOSITORY / "results"})


@cache
def published(suite):
    return Grid.load(planned(suite))


def text(name):
    return (REPOSITORY / name).read_text(encoding="utf-8")


def rows(suite, table):
    return list(csv.DictReader(text(f"reports/{suite}/{table}.csv").splitlines()))


def figures(suite):
    drawn = [*layout.FIGURES, "contrast", *(["published"] if suite == "replica" else [])]
    return [f"figures/{figure}.png" for figure in drawn]


def effect(claim):
    return bounded(Interval(*(float(claim[key]) for key in ("effect", "low", "high"))), sign="+")


def test_the_readmes_returns_at_the_papers_size_are_the_results():
    grid = published("replica")
    poster = {
        (row["task"], row["method"]): float(row["published_mean"])
        for row in rows("replica", "published")
        if row["source"] == "ConDT poster"
    }
    behind, claimed = [], []
    for env in ("pen", "hammer", "relocate"):
        task = f"{env}-mixture-replica"
        dt, condt = ([raw(result) for result in grid.cell(task, m)] for m in ("dt", "condt"))
        returns = fmean(dt), poster[task, "dt"], fmean(condt), poster[task, "condt"]
        gap = f"{fmean(np.subtract(condt, dt)):+,.0f}".replace("-", "−")
        cells = [env, str(len(dt)), *(f"{value:,.0f}" for value in returns), gap]
        assert f"| {' | '.join(cells)} |" in text("README.md")
        behind += [*np.less(condt, dt)]
        claimed.append(normalized_score(env, returns[3]) - normalized_score(env, returns[1]))
    assert f"behind in {sum(behind)} of the {len(behind)} pairs" in text("README.md")
    adroit = rows("replica", "claims")[2]
    assert f"ConDT − DT is {effect(adroit)}" in text("README.md")
    assert f"verdict is {adroit['verdict']}" in text("README.md")
    assert f"excludes the poster's gain of about {fmean(claimed):.0f} points" in text("README.md")
    assert float(adroit["high"]) < fmean(claimed)
    assert f"level with DT, at {effect(rows('replica', 'claims')[4])}" in text("README.md")
    hammer = [raw(result) for result in grid.cell("hammer-mixture-replica", "condt")]
    assert f"ConDT earns from {min(hammer):,.0f} to {max(hammer):,.0f}" in text("README.md")


def test_the_readmes_check_of_dt_in_gym_is_the_results():
    grid = published("replica")
    theirs = defaultdict(list)
    for row in rows("replica", "published"):
        if row["method"] == "dt" and row["source"].startswith(("DT paper", "CORL")):
            theirs[row["task"]].append(float(row["published_mean"]))
    assert theirs
    for task, scores in theirs.items():
        env, runs = task.split("-")[0], grid.cell(task, "dt")
        data = normalized_score(env, runs[0].data.return_mean)
        ours = fmean(map(normalized, runs))
        cells = [f"{env}-medium", str(len(runs)), *map(number, (data, ours, *scores))]
        assert f"| {' | '.join(cells)} |" in text("README.md")


def test_the_readmes_gains_in_gym_are_the_results():
    _, paired = published("replica").matched(normalized, ["dt", "condt"], [*GYM.values()])
    means = np.nanmean(paired, axis=2)  # (methods, tasks)
    seeds = np.isfinite(paired[0]).sum(axis=1)
    for env, count, dt, condt in zip(GYM, seeds, *means, strict=True):
        scores = number(dt), number(condt), number(condt - dt, sign="+")
        assert f"| {env}-medium | {count} | {' | '.join(scores)} |" in text("README.md")
    dt, condt = means.mean(axis=1)
    gain = f"{number(condt - dt, sign='+')} points, or {number(100 * (condt / dt - 1), sign='+')}%"
    assert gain in text("README.md")
    gym = rows("replica", "claims")[0]
    assert f"verdict in Gym is {gym['verdict']}" in text("README.md")
    low, high = ttest_rel(*paired[::-1, 1, :2]).confidence_interval(1 - 2 * TAIL)
    assert effect(gym) == bounded(Interval(np.diff(means[:, 1])[0], low, high), sign="+")
    assert f"two pairs, gives {effect(gym)}" in text("README.md")


def test_the_studys_snapshots_in_hopper_are_the_results():
    for method in ("dt", "condt"):
        for result in published("replica").cell(GYM["hopper"], method):
            curve = (fmean(point.episodes.returns) for point in result.evaluation.curve)
            scores = (number(normalized_score("hopper", value)) for value in curve)
            name = f"{published('replica').labels[method]}, seed {result.run.seed}"
            assert f"| {name} | {' | '.join(scores)} |" in text("docs/study.md")


def miss(result):
    """The mean distance from a target to its mean return. The last target is beyond the data."""
    return fmean(abs(fmean(at.returns) - at.target) for at in result.evaluation.sweep[:-1])


def test_the_studys_ranks_losses_and_misses_in_gym_are_the_results():
    expected = []
    for env, task in GYM.items():
        for result in (r for m in ("dt", "condt") for r in published("replica").cell(task, m)):
            training = result.training
            ranks = map(training.ranks.get, ("initial", "pretrained", "final"))
            losses = {p.step: p.action for p in training.losses if p.phase == "train"}
            cells = [
                env,
                published("replica").labels[result.run.method],
                str(result.run.seed),
                training.machine.precision,
                *("–" if rank is None else number(rank) for rank in ranks),
                *(f"{losses[step]:.3f}" for step in (10_000, 100_000)),
                f"{miss(result):,.0f}",
            ]
            expected.append(f"| {' | '.join(cells)} |")
    assert re.findall(r"^\| \w+ \| (?:Con)?DT \|.*", text("docs/study.md"), re.M) == expected


def test_the_studys_runs_and_verdicts_at_the_papers_size_are_the_reports():
    scored = published("replica").scored
    assert f"ended at {len(scored)} runs" in text("docs/study.md")
    runs = rows("replica", "runs")
    assert len(runs) == len(scored)
    seconds = sum(float(run["training_seconds"]) + float(run["evaluation_seconds"]) for run in runs)
    assert f"They took {seconds / 3600:.0f} core-hours" in text("docs/study.md")
    *most, last = (r["claim"] for r in rows("replica", "claims") if r["verdict"] == "inconclusive")
    assert f"claims {', '.join(most)} and {last} inconclusive" in text("docs/study.md")


def test_the_verdict_on_embeddings_at_the_papers_size_is_the_reports():
    [claim] = (row for row in rows("replica", "claims") if row["claim"] == "8")
    assert f"separate returns is {claim['verdict']}" in text("README.md")
    gaps = re.findall(r"ConDT − DT: (.+?\]) cosine", claim["evidence"])
    assert f"| {' | '.join(gaps)} |" in text("docs/study.md")
    grid = published("replica")
    tasks, (dt, condt) = grid.matched(across_bins, ["dt", "condt"], grid.begun)
    assert len(tasks) == 6
    for task, gap in zip(tasks, np.nanmean(condt - dt, axis=1), strict=True):
        assert f"{gap:+.3f} in {task.split('-')[0]}".replace("-", "−") in text("docs/study.md")


@pytest.mark.parametrize("suite", ["replica", "replica-target"])
def test_the_studys_returns_at_each_of_pens_targets_are_the_results(suite):
    cells = [published(suite).cell("pen-mixture-replica", m) for m in ("dt", "condt")]
    dt, condt = ([raw(result) for result in cell] for cell in cells)
    low, high = ttest_rel(condt, dt).confidence_interval(0.95)
    gap = f"{fmean(condt) - fmean(dt):+,.0f} [{low:+,.0f}, {high:+,.0f}]".replace("-", "−")
    returns = cells[0][0].evaluation.final.target, fmean(dt), fmean(condt)
    row = " | ".join([f"`{suite}`", *(f"{value:,.0f}" for value in returns), gap])
    assert f"| {row} |" in text("docs/study.md")


def test_the_readmes_findings_are_the_reports():
    expected = []
    for suite, domain, claim in [
        ("d4rl-sample", "gym", 0),
        ("study", "gym", 0),
        ("study", "adroit", 2),
        ("study", "atari", 1),
    ]:
        verdict = rows(suite, "claims")[claim]
        # The domain's average comes after its tasks; a lone task has none.
        last = {row["method"]: row for row in rows(suite, "scores") if row["domain"] == domain}
        dt, condt = (number(float(last[m]["normalized_mean"])) for m in ("dt", "condt"))
        expected.append((suite, dt, condt, effect(verdict), verdict["verdict"]))
    cell = r" ([^|]+) \|"
    assert (
        re.findall(rf"^\| \[([\w-]+)\][^|]*\|[^|]*\|{cell * 4}$", text("README.md"), re.M)
        == expected
    )


@pytest.mark.parametrize("suite", SUITES)
def test_the_studys_verdicts_are_the_reports(suite):
    stated = re.findall(r"^\| (\d[\w-]*)\. .*\|(.*)\|(.*)\|$", text("docs/study.md"), re.M)
    verdicts = {claim: both[SUITES.index(suite)].strip() for claim, *both in stated}
    reported = {row["claim"]: row["verdict"] for row in rows(suite, "claims")}
    assert {c: v for c, v in verdicts.items() if v not in ("", "not tested")} == {
        c: v for c, v in reported.items() if v != "not tested"
    }


def test_the_readmes_picture_is_a_reports():
    [picture] = re.findall(r'(?:!\[.*?\]\(|src=")([^)"]*)', text("README.md"))
    assert picture in {f"reports/replica/{name}" for name in figures("replica")}


def at_rate(suite, rate, method, measure):
    """A sweep's scores at one rate, as (tasks, seeds)."""
    grid = published(suite)
    results = {str(result.run): result for result in grid.scored}
    runs = [p.run for p in grid.plan.points if (p.value, p.run.base_method) == (rate, method)]
    runs.sort(key=lambda run: (run.task, run.seed))
    return np.reshape([measure(results[str(run)]) for run in runs], (-1, len(grid.plan.seeds)))


@pytest.mark.parametrize("rate", ["2e-3", "6e-3"])
def test_the_comparisons_at_one_rate_are_the_results(rate):
    dt, condt = (
        at_rate("d4rl-sample-same-rate", float(rate), method, normalized)
        for method in ("dt", "condt")
    )
    gap = bounded(estimate(condt - dt).interval(TAIL), sign="+")
    pong = [at_rate("pong-checks", float(rate), method, raw) for method in ("dt-prod", "condt")]
    for cells in (
        [number(dt.mean()), number(condt.mean()), gap],
        [spread(returns.mean(), returns.std(ddof=1)) for returns in pong],
    ):
        assert f"| {rate} | {' | '.join(cells)} |" in text("docs/study.md")


def test_the_follow_ups_figures_are_the_results():
    ours, theirs = (
        published("d4rl-sample-released").values(
            normalized, method, [*planned("d4rl-sample").tasks]
        )
        for method in ("condt-released", "dt")
    )
    assert f"it is {bounded(estimate(ours - theirs).interval(TAIL), sign='+')}" in text(
        "docs/study.md"
    )
    mixture = published("replica").cell("relocate-mixture-replica", "dt")[0]
    [experts] = published("replica-checks").scored
    [iql] = published("replica-iql").scored
    assert f"DT earns {raw(mixture):,.0f}, where" in text("docs/study.md")
    assert f"{normalized(iql):.1f} on `hopper-medium-replica`" in text("docs/baselines.md")
    assert f"the same DT earns {raw(experts):,.0f} after" in text("docs/study.md")


def test_dt_beats_random_play_everywhere_and_mostly_nears_its_data():
    percents = [
        surprises.mean(grid, surprises.percent_of_data, task, "dt")
        for grid in map(published, SUITES)
        for task in grid.plan.tasks
    ]
    assert len(percents) == 15 and min(percents) > 0
    assert sum(percent >= 80 for percent in percents) >= 12


def test_a_share_of_the_data_starts_at_random_play_in_the_datas_units():
    """Seaquest's enemies are worth 20 points, and Dopamine's random play earns 68: a few hits."""
    [result, *_] = published("study-games").cell("seaquest-collected", "dt")
    assert (fmean(result.evaluation.final.clipped_returns), result.data.return_mean) == (
        12.5,
        39.75,
    )
    assert surprises.percent_of_data(result) == pytest.approx(100 * (12.5 - 3.4) / 36.35, abs=4)


@pytest.mark.parametrize("suite", SUITES)
def test_each_method_has_the_best_rate_of_one_grid_on_other_seeds(suite):
    study, trials = planned(suite), planned(f"{suite}-rates")
    assert not {*study.seeds} & {*trials.seeds}
    results = {str(result.run): result for result in Grid.load(trials).scored}

    def group(run):
        return run.base_method, run.environment.domain == "atari"

    scores = defaultdict(lambda: defaultdict(list))
    for point in trials.points:
        scores[group(point.run)][point.value].append(normalized(results[str(point.run)]))
    assert len({tuple(by_rate) for by_rate in scores.values()}) == 1
    for run in study.runs:
        means = {rate: fmean(found) for rate, found in scores[group(run)].items()}
        assert run.settings.training.rate == max(means, key=means.get), run


@pytest.mark.parametrize("suite", SUITES)
def test_an_added_method_starts_in_the_middle_of_the_grid_of_rates(suite, tmp_path):
    (tmp_path / "config/methods").mkdir(parents=True)
    (tmp_path / "config/methods/mine.yaml").write_text("{label: Mine, conditioning: product}")
    rates = {run.settings.training.rate for run in planned(suite).runs if run.method == "mine"}
    assert rates == {2e-3}


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("suite", "missing"), [*((suite, 0) for suite in SUITES), ("replica", 126)]
)
def test_a_clone_with_no_data_redraws_the_committed_report(suite, missing, tmp_path):
    for name in call(REPOSITORY, "git", "ls-files").splitlines():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / name)
    redrawn = tmp_path / "reports" / suite
    committed = redrawn.rename(tmp_path / "committed")

    type_in(tmp_path, f"snakemake --cores 1 figures --config suite={suite}")

    mend = f"differs from its results; run: make publish SUITE={suite}"
    for name in layout.TABLES:
        assert (redrawn / name).read_bytes() == (committed / name).read_bytes(), f"{name} {mend}"
    for name in figures(suite):
        assert np.array_equal(imread(redrawn / name), imread(committed / name)), f"{name} {mend}"
    problems = [row["problem"] for row in rows(suite, "problems")]
    assert problems.count("missing") == missing
    assert {*problems} == ({"missing", "mixed version"} if missing else set())
