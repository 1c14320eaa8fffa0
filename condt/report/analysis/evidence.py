"""The paired runs behind one comparison, and how many more would settle it."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from condt.report.analysis import statistics
from condt.report.analysis.claims import TAIL, Comparison
from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.statistics import Array, Interval, estimate, fewest_seeds, seed_counts
from condt.report.analysis.wording import bounded, counted, span


@dataclass(frozen=True)
class Evidence:
    """One comparison's paired runs."""

    part: Comparison
    name: str
    tasks: list[str]
    ours: Array  # (tasks, seeds)
    theirs: Array
    finding: int
    withheld: bool  # the side that would win has diverged runs, so its mean flatters it

    @property
    def differences(self) -> Array:
        return self.part.differences(self.ours, self.theirs)

    @property
    def effect(self) -> Interval:
        return estimate(self.differences).interval(TAIL)

    @property
    def lead(self) -> float:
        """The effect in the claim's direction."""
        return self.part.sign * self.effect.value

    @property
    def seeds(self) -> list[int]:
        return seed_counts(self.ours).tolist()

    def __str__(self) -> str:
        digits = 1 if self.part.measure in (normalized, raw) else 3
        runs = f"{counted(len(self.tasks), 'task')} × {span(self.seeds)} seed"
        effect = bounded(self.effect, digits, "+")
        return f"{self.name}: {effect} {self.part.unit}, from {runs}{'s' * (max(self.seeds) > 1)}."


def gather(grid: Grid, part: Comparison, tasks: list[str]) -> Evidence | None:
    """From the tasks with two pairs of runs, since one pair shows no noise; else from any."""
    sides = [part.method, part.rival]
    used, values = grid.matched(part.measure, sides, tasks, least=2)
    if not used:
        used, values = grid.matched(part.measure, sides, tasks)
    if not used:
        return None
    finding = int(part.finding(*values))
    winner = sides[finding < 0]
    withheld = bool(finding) and any(p.kind == "diverged" for p in grid.unscored(tasks, [winner]))
    factor = "" if part.factor == 1 else f"{part.factor:g} × "
    name = f"{grid.labels[part.method]} − {factor}{grid.labels[part.rival]}"
    return Evidence(part, name, used, values[0], values[1], 0 if withheld else finding, withheld)


def to_settle(evidence: tuple[Evidence, ...]) -> tuple[int | None, list[str]]:
    """About how many seeds would give a verdict, and that in words."""
    if any(one.withheld for one in evidence):
        return None, ["No verdict is given for a method with diverged runs: its mean omits them."]
    open_parts = [one for one in evidence if not one.finding]
    least = max(fewest_seeds(len(one.tasks)) for one in open_parts)
    if any(isnan(one.effect.low) for one in open_parts):
        return least, [f"One seed shows no noise. A verdict takes at least {least} seeds a task."]

    def needed(one: Evidence) -> float:
        return statistics.seeds_to_settle(one.differences, TAIL) or np.inf

    # One part that fails would settle it; to hold, all must.
    against = [needed(one) for one in open_parts if one.lead < 0]
    seeds = min(against) if against else max(map(needed, open_parts))
    reasons = []
    if any(sum(one.seeds) < statistics.FEWEST_PAIRS for one in open_parts):
        reasons = [f"No verdict rests on fewer than {statistics.FEWEST_PAIRS} pairs of runs."]
    elif any(one.effect.low > 0 or one.effect.high < 0 for one in open_parts):
        reasons = ["The interval excludes zero, but the sign-flip test does not rule out luck."]
    if seeds == np.inf:
        return None, [*reasons, f"Even {statistics.MOST_SEEDS:,} seeds a task would not settle it."]
    advice = f"About {seeds} seeds a task would settle it, if this effect and its noise are real."
    return int(seeds), [*reasons, advice]
