"""Scores over many tasks, as Agarwal et al. (2021) advise."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from condt.report.analysis import statistics
from condt.report.analysis.grid import DOMAINS, Grid, normalized
from condt.report.analysis.statistics import UNKNOWN, Array, Interval
from condt.report.analysis.wording import span


@dataclass(frozen=True)
class Aggregate:
    """The runs of one domain, or of all, with the same tasks and seeds for every method."""

    name: str
    tasks: list[str]
    scores: dict[str, Array]  # (tasks, seeds) for each method
    baseline: str

    @property
    def seeds(self) -> str:
        return span(statistics.seed_counts(next(iter(self.scores.values()))))

    @property
    def runs(self) -> int:
        """Of each method."""
        return int(statistics.seed_counts(next(iter(self.scores.values()))).sum())

    @cached_property
    def interquartile_means(self) -> dict[str, Interval]:
        return {m: statistics.interquartile_mean(scores) for m, scores in self.scores.items()}

    @cached_property
    def improvements(self) -> dict[str, Interval]:
        rivals = [method for method in self.scores if method != self.baseline]
        if self.baseline not in self.scores:
            return {}
        return {
            m: statistics.improvement(self.scores[m], self.scores[self.baseline]) for m in rivals
        }

    def figures(self, method: str) -> tuple[Interval, Interval, Interval]:
        mean = statistics.estimate(self.scores[method]).interval()
        return self.interquartile_means[method], mean, self.improvements.get(method, UNKNOWN)


def _over(grid: Grid, name: str, planned: Iterable[str]) -> Aggregate | None:
    referenced = grid.referenced(planned)
    if not (methods := grid.comparable(referenced)):
        return None
    tasks, scores = grid.matched(normalized, methods, referenced)
    by_method = dict(zip(methods, scores, strict=True))
    return Aggregate(name, tasks, by_method, grid.baseline) if tasks else None


def aggregate(grid: Grid) -> list[Aggregate]:
    each = (_over(grid, DOMAINS[domain], tasks) for domain, tasks in grid.domains.items())
    domains = [one for one in each if one]
    overall = _over(grid, "All tasks", grid.plan.tasks) if len(domains) > 1 else None
    # A method that has not begun a domain takes it out for all, and the name would then mislead.
    if overall and all({*one.tasks} & {*overall.tasks} for one in domains):
        return [overall, *domains]
    return domains
