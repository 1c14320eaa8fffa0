"""One comparison of two methods on a grid: its paired runs, its effect and its finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, isnan, log10, nan

import numpy as np

from condt.report.analysis import statistics
from condt.report.analysis.claims import Comparison
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import UNKNOWN, Array, Interval, estimate, seed_counts
from condt.report.analysis.wording import Label, as_effect, counted, plural, span, with_interval


@dataclass(frozen=True)
class Evidence:
    comparison: Comparison
    name: Label
    tasks: list[str]
    ours: Array  # (tasks, seeds)
    theirs: Array
    finding: int  # 1 for the claim, -1 against it, else 0
    lead: float  # the effect in the claim's direction
    withheld: bool  # the leader has diverged runs, which its mean omits: no finding and no effect
    scale_digits: int  # the decimals that the measure's scale needs

    @property
    def differences(self) -> Array:
        return self.comparison.differences(self.ours, self.theirs)

    @property
    def effect(self) -> Interval:
        if self.withheld:
            return UNKNOWN
        return statistics.effect(self.differences, self.comparison.tail)

    @property
    def has_interval(self) -> bool:
        return not isnan(self.effect.low)

    @property
    def ratio(self) -> Interval:
        """Unknown where the rival's mean is too near zero, or below it, to divide by."""
        one = self.comparison
        least = 10.0**-self.scale_digits if one.measure == RAW else statistics.NEAR_ZERO
        if self.withheld or not statistics.well_above_zero(self.theirs, least):
            return UNKNOWN
        found = statistics.ratio(self.ours, self.theirs, one.tail, one.factor)
        return found if self.has_interval else Interval(found.value, nan, nan)

    @property
    def effect_text(self) -> str:
        """A small effect gets more decimals, so that the interval's wider end has two figures."""
        widest = np.nan_to_num(np.abs(self.effect)).max()
        digits = 1 - floor(log10(widest)) if widest > 1e-6 else 0
        return as_effect(self.effect, max(self.scale_digits, digits))

    @property
    def seeds(self) -> list[int]:
        return seed_counts(self.ours).tolist()

    @property
    def runs_text(self) -> str:
        seeds = f"{span(self.seeds)} {plural('seed', max(self.seeds))}"
        return f"{counted(len(self.tasks), 'task')} × {seeds}"

    def __str__(self) -> str:
        if self.withheld:
            return f"{self.name}: no effect is given, since the leading method has diverged runs."
        effect = f"{self.name} in {self.comparison.unit} is {self.effect_text}"
        text = f"{effect}, from {self.runs_text}."
        if not self.finding and (self.effect.low > 0 or self.effect.high < 0):
            text += " The interval excludes zero, but the sign-flip test is not significant."
        if self.comparison.factor != 1 and not isnan(self.ratio.value):
            text += f" The ratio of their means is {with_interval(self.ratio, 2)}."
        return text


def evidence_for(grid: Grid, comparison: Comparison, tasks: list[str]) -> Evidence | None:
    sides = comparison.method, comparison.rival
    used, values = grid.pairs(comparison.measure, *sides, tasks)
    if not used:
        return None
    lead = comparison.sign * float(estimate(comparison.differences(*values)).value)
    leader = comparison.rival if lead < 0 else comparison.method
    withheld = bool(lead and grid.diverged(tasks, leader))
    finding = 0 if withheld else int(comparison.finding(*values))
    factor = "" if comparison.factor == 1 else f"{comparison.factor:g} × "
    name = Label.of(grid.labels[comparison.method], f" − {factor}", grid.labels[comparison.rival])
    digits = 1 if comparison.measure == NORMALIZED else 3
    if comparison.measure == RAW:
        digits = max(1, *map(grid.raw_digits, used))
    return Evidence(comparison, name, used, values[0], values[1], finding, lead, withheld, digits)


def weakest(parts: Iterable[Evidence]) -> Evidence:
    """The part that decides a claim, since all parts must hold and one failure contradicts it."""
    return min(parts, key=lambda part: (part.finding, part.lead))
