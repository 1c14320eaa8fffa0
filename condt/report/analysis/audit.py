"""How much of ConDT's gain over DT each control earns without any contrastive part."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from condt.report.analysis.claims import RELEASED
from condt.report.analysis.grid import Grid, normalized
from condt.report.analysis.statistics import UNKNOWN, Interval, estimate, ratio

GAINERS = ("condt", RELEASED)
CONTROLS = ("dt-mlp", "dt-mlp-fast", "dt-scaled")


@dataclass(frozen=True)
class Explanation:
    domain: str
    method: str
    control: str
    tasks: int
    gain: Interval
    control_gain: Interval
    rest: Interval
    percent: Interval  # of the method's gain; unknown unless that is clearly positive
    data_kind: str


def explain(grid: Grid) -> Iterator[Explanation]:
    for domain, method, control in product(grid.domains, GAINERS, CONTROLS):
        sides = ["dt", method, control]
        tasks, (base, ours, theirs) = grid.matched(normalized, sides, grid.domains[domain])
        if not tasks:
            continue
        gains = ours - base, theirs - base, ours - theirs
        gain, control_gain, rest = (estimate(values).interval() for values in gains)
        fraction = ratio(gains[1], gains[0]) if gain.low > 0 else UNKNOWN
        percent = Interval(*(100 * part for part in fraction))
        figures = gain, control_gain, rest, percent
        yield Explanation(domain, method, control, len(tasks), *figures, grid.data_kind(tasks))
