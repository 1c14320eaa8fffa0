"""The score of every run, and of each method on each task and domain."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan, nan

import numpy as np

from condt.report.analysis.grid import Grid, Measure, Scored, cap, codes, normalized, raw
from condt.report.analysis.statistics import (
    UNKNOWN,
    Interval,
    estimate,
    seed_counts,
    std,
    well_above_zero,
)

AVERAGE = "Average"  # no task can have this name, since theirs are in lower case


@dataclass(frozen=True)
class Score:
    """One method on one task, or on average over several. NaN stands for what is undefined."""

    domain: str
    task: str
    method: str
    label: str
    normalized_mean: float
    normalized_std: float
    raw_mean: float
    raw_std: float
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

    @property
    def gain(self) -> Interval:
        return Interval(self.paired_gain, self.paired_gain_low, self.paired_gain_high)

    @property
    def raw_gain(self) -> Interval:
        return Interval(self.paired_gain_raw, self.paired_gain_raw_low, self.paired_gain_raw_high)


Scores = dict[tuple[str, str], Score]  # by task, or AVERAGE, and method


def consistent(result: Scored) -> float:
    episodes = result.evaluation.consistent
    return episodes.mean_return if episodes else nan


def paired_gain(
    grid: Grid, measure: Measure, method: str, tasks: list[str], tail: float = 0.025
) -> tuple[Interval, float]:
    """Over the baseline, and in percent of its mean. Unknown if some task has no pair of runs."""
    paired, (ours, base) = grid.matched(measure, [method, grid.baseline], tasks)
    if method == grid.baseline or paired != tasks:
        return UNKNOWN, nan
    gain = estimate(ours - base).interval(tail)
    return gain, 100 * gain.value / float(estimate(base).value) if well_above_zero(base) else nan


def domain_scores(grid: Grid, domain: str) -> Scores:
    rows = {
        task: ([method for method in grid.plan.methods if grid.cell(task, method)], [task])
        for task in grid.domains[domain]
    } | {AVERAGE: grid.common(grid.referenced(grid.domains[domain]))}
    return {
        (name, score.method): score
        for name, (methods, tasks) in rows.items()
        if methods
        for score in _row(grid, domain, name, methods, tasks)
    }


def _row(
    grid: Grid, domain: str, name: str, methods: list[str], tasks: list[str]
) -> Iterator[Score]:
    values = {method: grid.values(normalized, method, tasks) for method in methods}
    means = {method: float(estimate(values[method]).value) for method in methods}
    returns = {method: grid.values(raw, method, tasks) for method in methods}
    raw_means = {m: nan if name == AVERAGE else float(np.nanmean(returns[m])) for m in methods}
    ranked, order = (values, means) if grid.referenced(tasks) else (returns, raw_means)
    best = max(methods, key=order.__getitem__)
    base = means.get(grid.baseline, nan)
    has_percent = grid.baseline in values and well_above_zero(values[grid.baseline])
    changes = [change for task in tasks for change in grid.plan.tasks[task].changes()]
    for method in methods:
        results = [result for task in tasks for result in grid.cell(task, method)]
        behind = order[method] < order[best]
        least_gap = estimate(ranked[best] - ranked[method]).interval().low
        gain, percent = paired_gain(grid, normalized, method, tasks)
        raw_gain = UNKNOWN if name == AVERAGE else paired_gain(grid, raw, method, tasks)[0]
        yield Score(
            domain=domain,
            task=name,
            method=method,
            label=grid.labels[method],
            normalized_mean=means[method],
            normalized_std=std(values[method]),
            raw_mean=raw_means[method],
            raw_std=nan if name == AVERAGE else std(returns[method]),
            seeds=int(seed_counts(returns[method]).min()),
            tasks=len(tasks),
            gain_points=means[method] - base,
            gain_percent=100 * (means[method] / base - 1) if has_percent else nan,
            among_best=not behind or least_gap <= 0,
            data_kind=grid.data_kind(tasks),
            capped=any(cap(result.run) for result in results),
            gain_raw=raw_means[method] - raw_means.get(grid.baseline, nan),
            untested=behind and isnan(least_gap),
            code=" + ".join(codes(results)),
            data_changes=", ".join(dict.fromkeys(changes)),
            baseline=grid.baseline,
            paired_gain=gain.value,
            paired_gain_low=gain.low,
            paired_gain_high=gain.high,
            paired_gain_percent=percent,
            paired_gain_raw=raw_gain.value,
            paired_gain_raw_low=raw_gain.low,
            paired_gain_raw_high=raw_gain.high,
        )
