"""The paired runs behind one comparison, and how many more would settle it."""

from dataclasses import dataclass
from math import floor, isnan, log10

import numpy as np

from condt.report.analysis import statistics
from condt.report.analysis.claims import Comparison
from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.statistics import Array, Interval, estimate, fewest_seeds, seed_counts
from condt.report.analysis.wording import Label, bounded, counted, span


@dataclass(frozen=True)
class Evidence:
    """One comparison's paired runs."""

    comparison: Comparison
    name: Label
    tasks: list[str]
    ours: Array  # (tasks, seeds)
    theirs: Array
    finding: int
    withheld: bool  # the side that would win has diverged runs, so its mean flatters it
    scale_digits: int  # the decimals that the measure's scale needs

    @property
    def differences(self) -> Array:
        return self.comparison.differences(self.ours, self.theirs)

    @property
    def effect(self) -> Interval:
        return estimate(self.differences).interval(self.comparison.tail)

    @property
    def digits(self) -> int:
        """More for a small effect, so that the interval's wider end has two figures."""
        widest = np.nanmax(np.abs(self.effect))
        return max(self.scale_digits, 1 - floor(log10(widest)) if widest > 1e-6 else 0)

    @property
    def lead(self) -> float:
        """The effect in the claim's direction."""
        return self.comparison.sign * self.effect.value

    @property
    def seeds(self) -> list[int]:
        return seed_counts(self.ours).tolist()

    def __str__(self) -> str:
        seeds = f"{span(self.seeds)} seed{'s' * (max(self.seeds) > 1)}"
        effect = f"{bounded(self.effect, self.digits, '+')} {self.comparison.unit}"
        return f"{self.name}: {effect}, from {counted(len(self.tasks), 'task')} × {seeds}."


def gather(grid: Grid, comparison: Comparison, tasks: list[str]) -> Evidence | None:
    """From the tasks with two pairs of runs, since one pair shows no noise; else from any."""
    sides = [comparison.method, comparison.rival]
    used, values = grid.matched(comparison.measure, sides, tasks, least=2)
    if not used:
        used, values = grid.matched(comparison.measure, sides, tasks)
    if not used:
        return None
    finding = int(comparison.finding(*values))
    winner = sides[finding < 0]
    withheld = bool(finding) and any(p.kind == "diverged" for p in grid.unscored(tasks, [winner]))
    factor = "" if comparison.factor == 1 else f"{comparison.factor:g} × "
    name = Label.of(grid.labels[comparison.method], f" − {factor}", grid.labels[comparison.rival])
    digits = 1 if comparison.measure is normalized else 3
    if comparison.measure is raw:
        digits = max(1, *map(grid.raw_digits, used))
    ours, theirs = values
    return Evidence(
        comparison, name, used, ours, theirs, finding * (not withheld), withheld, digits
    )


def to_settle(evidence: tuple[Evidence, ...]) -> tuple[int | None, list[str]]:
    """About how many seeds would give a verdict, and that in words."""
    if any(one.withheld for one in evidence):
        return None, ["No verdict is given for a method with diverged runs: its mean omits them."]
    unsettled = [one for one in evidence if not one.finding]
    least = max(fewest_seeds(len(one.tasks)) for one in unsettled)
    if any(isnan(one.effect.low) for one in unsettled):
        return least, [f"One seed shows no noise. A verdict takes at least {least} seeds a task."]

    def needed(one: Evidence) -> float:
        return statistics.seeds_to_settle(one.differences, one.comparison.tail) or np.inf

    # One comparison that fails would settle it; to hold, all must.
    against = [needed(one) for one in unsettled if one.lead < 0]
    seeds = min(against) if against else max(map(needed, unsettled))
    reasons = []
    if any(sum(one.seeds) < statistics.FEWEST_PAIRS for one in unsettled):
        reasons = [f"No verdict rests on fewer than {statistics.FEWEST_PAIRS} pairs of runs."]
    elif any(one.effect.low > 0 or one.effect.high < 0 for one in unsettled):
        reasons = ["The interval excludes zero, but the sign-flip test is not significant."]
    if seeds == np.inf:
        return None, [*reasons, f"Even {statistics.MOST_SEEDS:,} seeds a task would not settle it."]
    advice = f"About {seeds} seeds a task would settle it, if this effect and its noise are real."
    return int(seeds), [*reasons, advice]
