"""Each method's score on each task, and its average over each domain."""

from collections.abc import Iterator
from functools import lru_cache
from math import isnan, nan
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from condt.envs.environment import FAMILIES, normalized_score
from condt.report.analysis import caveats
from condt.report.analysis.grid import NORMALIZED, RAW, Grid, step_cap
from condt.report.analysis.notes import context_note, unnormalized_note
from condt.report.analysis.paper import EXPERIMENTS
from condt.report.analysis.results import code_versions
from condt.report.analysis.statistics import (
    NEAR_ZERO,
    UNKNOWN,
    Interval,
    estimate,
    mean_and_std,
    seed_counts,
    std,
    well_above_zero,
)
from condt.report.analysis.wording import (
    ABSENT,
    Label,
    counted,
    number,
    seeds_mark,
    span,
    with_interval,
    with_std,
)
from condt.report.table import Bold, Table, frame, interval

AVERAGE = "Average"  # no task can have this name, since theirs are in lower case
BOLD = "Bold marks the best mean, and all that a paired t-test at 5% cannot tell apart from it."
UNTESTED = "† Too few pairs of runs for that test, so the gap to the best may be noise."
DIVERGED = "A mean that omits diverged runs is never bold, and no gain is taken from it."
PAIRED = "paired by seed, with 95% t intervals that are not corrected for the many comparisons."


class Score(NamedTuple):
    """A row of scores.csv: one method on one task, or on average. NaN means undefined."""

    domain: str
    task: str
    method: str
    label: str
    normalized_mean: float
    normalized_deviation: float
    raw_mean: float
    raw_deviation: float
    seeds: int  # of an average, the fewest on any task
    tasks: int
    gain_points: float
    gain_percent: float
    among_best: bool
    data_kind: str
    capped: bool
    gain_raw: float
    untested: bool  # it trails the best, with too few pairs of runs to test the gap
    code: str  # the digests of its runs
    data_changes: str
    baseline: str
    # From the seeds that both methods have, with 95% intervals.
    paired_gain: float
    paired_gain_low: float
    paired_gain_high: float
    paired_gain_percent: float
    paired_gain_raw: float
    paired_gain_raw_low: float
    paired_gain_raw_high: float
    diverged: int  # of an average, also on the tasks that it leaves out
    caveats: str


Scores = dict[tuple[str, str], Score]  # of one domain, by task (or AVERAGE) and method


@lru_cache(maxsize=1)
def numbers(grid: Grid) -> pd.DataFrame:
    rows: list[Score] = []
    for domain, tasks in grid.domains.items():
        for task in tasks:
            methods = [method for method in grid.plan.methods if grid.results(task, method)]
            rows += _scores(grid, domain, task, methods, [task])
        rows += _scores(grid, domain, AVERAGE, *grid.common(grid.normalizable(tasks)))
    return frame(Score._fields, rows)


def paired_gain(grid: Grid, column: str, method: str, tasks: list[str]) -> tuple[Interval, float]:
    """Over the baseline, and in percent of its mean.

    Unknown if some task has no pair of runs, or if a run of either method diverged.
    """
    paired, (ours, base) = grid.paired(column, [method, grid.baseline], tasks)
    if method == grid.baseline or paired != tasks or grid.diverged(tasks, method, grid.baseline):
        return UNKNOWN, nan
    gain = estimate(ours - base).interval()
    return gain, 100 * gain.value / float(estimate(base).value) if well_above_zero(base) else nan


def _scores(
    grid: Grid, domain: str, name: str, methods: list[str], tasks: list[str]
) -> Iterator[Score]:
    if not methods:
        return
    values = {method: grid.values(NORMALIZED, method, tasks) for method in methods}
    means = {method: float(estimate(values[method]).value) for method in methods}
    returns = {method: grid.values(RAW, method, tasks) for method in methods}
    raw_means = {m: nan if name == AVERAGE else float(np.nanmean(returns[m])) for m in methods}
    ranked, order = (values, means) if grid.normalizable(tasks) else (returns, raw_means)
    # A task on which every run of a method diverged drops out of the average, but still counts.
    planned = grid.normalizable(grid.domains[domain]) if name == AVERAGE else tasks
    diverged = {method: grid.diverged(planned, method) for method in methods}
    best = max(methods, key=lambda method: (not diverged[method], order[method]))
    has_percent = grid.baseline in values and well_above_zero(values[grid.baseline])
    changes = [change for task in tasks for change in grid.plan.tasks[task].changes()]
    for method in methods:
        results = [result for task in tasks for result in grid.results(task, method)]
        behind = order[method] < order[best]
        least_gap = estimate(ranked[best] - ranked[method]).interval().low
        fair = not grid.diverged(planned, method, grid.baseline)
        base = means.get(grid.baseline, nan) if fair else nan
        gain, percent = paired_gain(grid, NORMALIZED, method, tasks) if fair else (UNKNOWN, nan)
        raw_gain = UNKNOWN if name == AVERAGE else paired_gain(grid, RAW, method, tasks)[0]
        yield Score(
            domain=domain,
            task=name,
            method=method,
            label=grid.labels[method],
            normalized_mean=means[method],
            normalized_deviation=std(values[method]),
            raw_mean=raw_means[method],
            raw_deviation=nan if name == AVERAGE else std(returns[method]),
            seeds=int(seed_counts(returns[method]).min()),
            tasks=len(tasks),
            gain_points=means[method] - base,
            gain_percent=100 * (means[method] / base - 1) if has_percent else nan,
            among_best=not diverged[method] and (not behind or least_gap <= 0),
            data_kind=grid.data_kind(tasks),
            capped=any(step_cap(result.run) for result in results),
            gain_raw=raw_means[method] - raw_means.get(grid.baseline, nan) if fair else nan,
            untested=not diverged[method] and behind and isnan(least_gap),
            code=" + ".join(code_versions(results)),
            data_changes=", ".join(dict.fromkeys(changes)),
            baseline=grid.baseline,
            paired_gain=gain.value,
            paired_gain_low=gain.low,
            paired_gain_high=gain.high,
            paired_gain_percent=percent,
            paired_gain_raw=raw_gain.value,
            paired_gain_raw_low=raw_gain.low,
            paired_gain_raw_high=raw_gain.high,
            diverged=diverged[method],
            caveats=caveats.column(grid, planned),
        )


def by_domain(scores: pd.DataFrame) -> Iterator[tuple[str, Scores]]:
    for domain, rows in scores.groupby("domain", sort=False):
        yield domain, {(row.task, row.method): row for row in rows.itertuples()}


def tables(grid: Grid, all_scores: pd.DataFrame) -> Iterator[Table]:
    for domain, scores in by_domain(all_scores):
        if normalizable := grid.normalizable(grid.domains[domain]):
            yield _normalized_table(grid, domain, scores)
        yield _raw_table(grid, domain, scores)
        compared = {score.task for score in scores.values() if not isnan(score.paired_gain_raw)}
        if compared.intersection(normalizable):
            yield _gain_table(grid, domain, scores)
        if compared.difference(normalizable):
            yield _raw_gain_table(grid, domain, scores)


def _normalized_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.normalizable(grid.domains[domain])
    methods, (_, averaged) = grid.methods(tasks), grid.common(tasks)

    def cells(task: str) -> list[str]:
        return [normalized_cell(grid, scores, task, method) for method in methods]

    rows = [
        [grid.task_label(t), seed_range(grid, t, methods), number(data_score(grid, t)), *cells(t)]
        for t in tasks
    ]
    expert = EXPERIMENTS[domain].expert if domain in EXPERIMENTS else "an expert"
    notes = [
        context_note(grid, tasks),
        "The last model at the target fixed in advance: mean ± std over training seeds. "
        f"Random play is 0 and {expert} is 100.",
        bold_note(scores, [*tasks, AVERAGE]),
        *unnormalized_note(grid, grid.domains[domain]),
        *average_note(grid, tasks),
    ]
    if averaged and len(tasks) > 1:
        data = number(fmean(data_score(grid, task) for task in averaged))
        rows.append([average_name(averaged), "", data, *cells(AVERAGE)])
    means = [scores.get((AVERAGE, method)) for method in methods]
    if any(mean and not isnan(mean.paired_gain) for mean in means):
        rows.append([Label.of("Gain over ", grid.baseline_label), "", "", *map(_gain_cell, means)])
        notes.append(f"Gains are {PAIRED}")
    header = ["Task", "Seeds", "Data", *(grid.labels[method] for method in methods)]
    if FAMILIES[domain].clipped_rewards:  # its data has no normalized score
        for row in (header, *rows):
            del row[2]
    return Table(
        f"normalized-{domain}",
        f"{FAMILIES[domain].title}: normalized score",
        frame(header, rows),
        notes,
        summary_rows=len(rows) - len(tasks),
        on_page=False,
    )


def _raw_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)
    rows = [
        [grid.task_label(task), seed_range(grid, task, methods)]
        + [number(data_return(grid, task), grid.raw_digits(task))]
        + [raw_cell(grid, scores, task, method) for method in methods]
        for task in tasks
    ]
    notes = [
        context_note(grid, tasks),
        f"Mean ± std over training seeds. {data_note(domain)}",
        bold_note(scores, tasks),
        *reference_note(grid, domain),
    ]
    data = "Data (clipped)" if FAMILIES[domain].clipped_rewards else "Data"
    header = ["Task", "Seeds", data, *(grid.labels[method] for method in methods)]
    title = f"{FAMILIES[domain].title}: raw return"
    return Table(f"raw-{domain}", title, frame(header, rows), notes, on_page=False)


def _gain_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.normalizable(grid.domains[domain])
    paired = [score for score in scores.values() if not isnan(score.paired_gain)]
    methods = [method for method in grid.methods(tasks) if method in {s.method for s in paired}]
    rows = [
        [grid.task_label(task), *(_gain_cell(scores.get((task, m))) for m in methods)]
        for task in tasks
        if task in {score.task for score in paired}
    ]
    means = [scores.get((AVERAGE, method)) for method in methods]
    summary = []
    if averaged := grid.common(tasks)[1]:
        if len(tasks) > 1:
            summary.append([average_name(averaged), *map(_gain_cell, means)])
        percents = (mean.paired_gain_percent if mean else nan for mean in means)
        summary.append(["In percent", *(number(value, sign="+", unit="%") for value in percents)])
    notes = [context_note(grid, tasks), f"Normalized points, {PAIRED}", *average_note(grid, tasks)]
    notes += no_gain_note(grid, tasks)
    if any(mean and not mean.diverged and isnan(mean.paired_gain_percent) for mean in means):
        notes.append(
            f"No percentage is given where {grid.baseline_label} scores below {NEAR_ZERO:g}, or "
            "within two standard errors of zero."
        )
    title = Label.of(f"{FAMILIES[domain].title}: gain over ", grid.baseline_label)
    cells = frame(["Task", *(grid.labels[method] for method in methods)], rows + summary)
    return Table(f"gain-{domain}", title, cells, notes, summary_rows=len(summary))


def _raw_gain_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = [task for task in grid.domains[domain] if not grid.normalizable([task])]
    methods = [method for method in grid.methods(tasks) if method != grid.baseline]

    def cell(task: str, method: str) -> str:
        return _gain_cell(scores.get((task, method)), "paired_gain_raw", grid.raw_digits(task))

    rows = [[grid.task_label(task), *(cell(task, m) for m in methods)] for task in tasks]
    notes = [
        context_note(grid, tasks),
        f"Raw returns, {PAIRED} These tasks have no reference scores, so they enter no average.",
        *no_gain_note(grid, tasks),
    ]
    title = Label.of(f"{FAMILIES[domain].title}: raw gain over ", grid.baseline_label)
    header = ["Task", *(grid.labels[method] for method in methods)]
    return Table(f"raw-gain-{domain}", title, frame(header, rows), notes)


def protocol_tables(grid: Grid, runs: pd.DataFrame) -> Iterator[Table]:
    """For a domain with clipped rewards, whose runs are evaluated in two ways."""
    protocols = {
        "headline": ("target", RAW),
        "consistent": ("consistent_target", "consistent_raw_return"),
    }
    runs = runs[runs["method"].isin(grid.plan.methods)]  # without the variants of a sweep
    for domain, tasks in grid.domains.items():
        if runs.loc[runs["domain"] == domain, "consistent_target"].isna().all():
            continue
        methods = grid.methods(tasks)
        rows = []
        for task in tasks:
            for protocol, (target, column) in protocols.items():
                asked = np.concatenate([grid.values(target, m, [task])[0] for m in methods])
                targets = dict.fromkeys(f"{x:g}".replace("-", "−") for x in asked if not isnan(x))
                if targets:
                    cells = (_protocol_cell(grid, column, task, method) for method in methods)
                    rows.append([grid.task_label(task), protocol, ", ".join(targets), *cells])
        notes = [
            context_note(grid, tasks),
            "Both rows are raw returns. The headline asks for a raw score and subtracts raw "
            "rewards, although the model learned from clipped ones. The consistent protocol asks "
            "for the data's best clipped return and subtracts clipped rewards.",
        ]
        header = ["Task", "Protocol", "Target", *(grid.labels[method] for method in methods)]
        title = f"{FAMILIES[domain].title}: raw return under both protocols"
        yield Table(f"protocols-{domain}", title, frame(header, rows), notes, 2, group_columns=1)


def _protocol_cell(grid: Grid, column: str, task: str, method: str) -> str:
    text = with_std(*mean_and_std(grid.values(column, method, [task])), grid.raw_digits(task))
    return text + diverged_mark(grid, task, method)


def diverged_mark(grid: Grid, task: str, method: str) -> str:
    return seeds_mark(0, 0, grid.diverged([task], method))


def normalized_cell(grid: Grid, scores: Scores, task: str, method: str) -> str:
    if not (score := scores.get((task, method))):
        return ABSENT + diverged_mark(grid, task, method)
    return _with_marks(grid, score, with_std(score.normalized_mean, score.normalized_deviation))


def raw_text(grid: Grid, score: Score) -> str:
    return with_std(score.raw_mean, score.raw_deviation, grid.raw_digits(score.task))


def raw_cell(grid: Grid, scores: Scores, task: str, method: str) -> str:
    if not (score := scores.get((task, method))):
        return ABSENT + diverged_mark(grid, task, method)
    return _with_marks(grid, score, raw_text(grid, score))


def _gain_cell(score: Score | None, column: str = "paired_gain", digits: int = 1) -> str:
    return with_interval(interval(score, column), digits, "+") if score else ABSENT


def _with_marks(grid: Grid, score: Score, text: str) -> str:
    """Bold or †, and the number of seeds if another score in the table has more."""
    tasks = grid.domains[score.domain]
    most = max(len(grid.results(task, method)) for task in tasks for method in grid.plan.methods)
    text += "†" * score.untested + seeds_mark(score.seeds, most, score.diverged)
    return Bold(text) if score.among_best else text


def data_return(grid: Grid, task: str) -> float:
    return next((result.data.return_mean for result in grid.results(task)), nan)


def data_score(grid: Grid, task: str) -> float:
    """A sum of clipped rewards has no normalized score."""
    if grid.environment(task).clipped_rewards:
        return nan
    return normalized_score(grid.plan.tasks[task].env, data_return(grid, task))


def seed_range(grid: Grid, task: str, methods: list[str]) -> str:
    """How many seeds a row's scores have. Empty cells do not count: "0–2" reads as three seeds."""
    return span([len(results) for m in methods if (results := grid.results(task, m))] or [0])


def average_name(tasks: list[str]) -> str:
    return f"{AVERAGE} of {counted(len(tasks), 'task')}"


def bold_note(scores: Scores, rows: list[str]) -> str:
    shown = [score for score in scores.values() if score.task in rows]
    untested, diverged = any(s.untested for s in shown), any(s.diverged for s in shown)
    return " ".join([BOLD, *[UNTESTED] * untested, *[DIVERGED] * diverged])


def no_gain_note(grid: Grid, tasks: list[str]) -> list[str]:
    note = "No gain is given where a run of the method or of the baseline diverged."
    return [note] if grid.diverged(tasks, *grid.plan.methods) else []


def data_note(domain: str) -> str:
    clipped = ", with rewards clipped to ±1, unlike the scores" * FAMILIES[domain].clipped_rewards
    return f"Data is the mean return of the dataset's episodes{clipped}."


def average_note(grid: Grid, planned: list[str]) -> list[str]:
    tasks = grid.normalizable(planned)
    _, averaged = grid.common(tasks)
    lacking = ", ".join(task for task in tasks if task not in averaged)
    note = f"The average leaves out what some method lacks: {lacking}."
    return [note] if averaged and lacking else []


def reference_note(grid: Grid, domain: str) -> list[str]:
    scales = {}
    for task in grid.normalizable(grid.domains[domain]):
        env, digits = grid.environment(task), max(2, grid.raw_digits(task))
        ends = (number(end, digits) for end in (env.random_return, env.expert_return))
        scales[task if env.is_custom else grid.plan.tasks[task].env] = " and ".join(ends)
    listed = "; ".join(f"{name} {ends}" for name, ends in scales.items())
    source = FAMILIES[domain].references_from
    note = f"The returns that are normalized to 0 and 100, from {source}: {listed}."
    return [note] if scales else []
