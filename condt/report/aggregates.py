"""Scores over many tasks, as Agarwal et al. (2021) advise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import nan

from condt.report import statistics
from condt.report.formats import Table, bounded, csv, span
from condt.report.grid import BASELINE, DOMAINS, Grid, normalized
from condt.report.notes import basis, left_raw
from condt.report.statistics import Array, Interval

UNKNOWN = Interval(nan, nan, nan)


@dataclass(frozen=True)
class Aggregate:
    """The runs of one domain, or of all, with the same tasks and seeds for every method."""

    name: str
    tasks: list[str]
    scores: dict[str, Array]  # (tasks, seeds) for each method

    @property
    def seeds(self) -> str:
        return span(statistics.seed_counts(next(iter(self.scores.values()))))

    @cached_property
    def interquartile_means(self) -> dict[str, Interval]:
        return {m: statistics.interquartile_mean(scores) for m, scores in self.scores.items()}

    @cached_property
    def improvements(self) -> dict[str, Interval]:
        rivals = [method for method in self.scores if method != BASELINE]
        if BASELINE not in self.scores:
            return {}
        return {m: statistics.improvement(self.scores[m], self.scores[BASELINE]) for m in rivals}

    def figures(self, method: str) -> tuple[Interval, Interval, Interval]:
        mean = statistics.estimate(self.scores[method]).interval()
        return self.interquartile_means[method], mean, self.improvements.get(method, UNKNOWN)


def aggregate(grid: Grid) -> list[Aggregate]:
    scopes = {DOMAINS[domain]: grid.referenced(tasks) for domain, tasks in grid.domains.items()}
    scopes = {name: tasks for name, tasks in scopes.items() if tasks}
    if len(scopes) > 1:
        scopes = {"All tasks": grid.referenced(grid.plan.tasks)} | scopes
    found = []
    for name, planned in scopes.items():
        if methods := grid.comparable(planned):
            tasks, scores = grid.matched(normalized, methods, planned)
            if tasks:
                found.append(Aggregate(name, tasks, dict(zip(methods, scores, strict=True))))
    return found


def aggregates_csv(grid: Grid, aggregates: list[Aggregate]) -> str:
    figures = [n + end for n in ("iqm", "mean", "improvement") for end in ("", "_low", "_high")]
    rows = (
        (
            one.name,
            method,
            *(x for figure in one.figures(method) for x in figure),
            " ".join(one.tasks),
            grid.data_kind(one.tasks),
        )
        for one in aggregates
        for method in one.scores
    )
    return csv(["scope", "method", *figures, "tasks", "data_kind"], rows)


def aggregate_tables(grid: Grid, aggregates: list[Aggregate]) -> Iterator[Table]:
    rows = []
    for one in aggregates:
        for method in one.scores:
            middle, mean, chance = one.figures(method)
            counts = str(len(one.tasks)), one.seeds
            figures = bounded(middle), bounded(mean), bounded(chance, 2)
            rows.append([one.name, grid.labels[method], *counts, *figures])
    baseline = grid.labels.get(BASELINE, "DT")
    header = ["Scope", "Method", "Tasks", "Seeds", "IQM", "Mean", f"P(beats {baseline})"]
    notes = [
        basis(grid, grid.referenced(grid.plan.tasks)),
        "Normalized scores, on the tasks and seeds that all these methods have. IQM is the mean of "
        "the middle half of the runs.",
        "Brackets are 95% intervals: t for the mean, and otherwise a bootstrap of seeds within "
        "tasks, which is too narrow with few runs. No verdict rests on them.",
        *left_raw(grid, list(grid.plan.tasks)),
    ]
    if rows:
        yield Table("Aggregate scores", header, rows, notes, words=2)
