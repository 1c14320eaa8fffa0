"""All that a report says of a grid, each part worked out once."""

from dataclasses import dataclass, field
from functools import cached_property

from condt.report.analysis import published
from condt.report.analysis.aggregates import Aggregate, aggregate
from condt.report.analysis.curves import Curves
from condt.report.analysis.grid import Grid
from condt.report.analysis.paper import Paper
from condt.report.analysis.scores import Scores, domain_scores
from condt.report.analysis.verdicts import Verdict, judge


@dataclass(frozen=True)
class Findings:
    grid: Grid
    paper: Paper = field(default_factory=Paper)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return judge(self.grid, self.paper)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """Of the domains that have any."""
        found = {domain: domain_scores(self.grid, domain) for domain in self.grid.domains}
        return {domain: scores for domain, scores in found.items() if scores}

    @cached_property
    def aggregates(self) -> list[Aggregate]:
        return aggregate(self.grid)

    @cached_property
    def curves(self) -> Curves:
        return Curves(self.grid)

    @cached_property
    def comparable(self) -> list[tuple[str, str]]:
        return published.comparable(self.grid, self.paper)

    @cached_property
    def matches(self) -> list[published.Match]:
        return list(published.matches(self.grid, self.comparable))
