"""How much of ConDT's gain over DT each control earns without any contrastive part."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from condt.report.aggregates import UNKNOWN
from condt.report.claims import RELEASED
from condt.report.formats import Table, bounded, csv
from condt.report.grid import BASELINE, DOMAINS, Grid, normalized
from condt.report.notes import basis
from condt.report.statistics import Interval, estimate, ratio
from condt.spec.environments import Domain

GAINERS = ("condt", RELEASED)
CONTROLS = ("dt-mlp", "dt-mlp-fast", "dt-scaled")


@dataclass(frozen=True)
class Explanation:
    domain: Domain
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
        sides = [BASELINE, method, control]
        tasks, (base, ours, theirs) = grid.matched(normalized, sides, grid.domains[domain])
        if not tasks:
            continue
        gains = ours - base, theirs - base, ours - theirs
        gain, control_gain, rest = (estimate(values).interval() for values in gains)
        share = ratio(gains[1], gains[0]) if gain.low > 0 else UNKNOWN
        percent = Interval(*(100 * part for part in share))
        figures = gain, control_gain, rest, percent
        yield Explanation(domain, method, control, len(tasks), *figures, grid.data_kind(tasks))


def audit_csv(found: list[Explanation]) -> str:
    names = ("gain", "control_gain", "rest", "percent_explained")
    figures = [name + end for name in names for end in ("", "_low", "_high")]
    rows = (
        (
            *(e.domain, e.method, e.control, e.tasks),
            *(*e.gain, *e.control_gain, *e.rest, *e.percent, e.data_kind),
        )
        for e in found
    )
    return csv(["domain", "method", "control", "tasks", *figures, "data_kind"], rows)


def audit_tables(grid: Grid, found: list[Explanation]) -> Iterator[Table]:
    rows = [
        [DOMAINS[e.domain], grid.labels[e.method], grid.labels[e.control], str(e.tasks)]
        + [bounded(gain, sign="+") for gain in (e.gain, e.control_gain, e.rest)]
        + [bounded(e.percent, 0, unit="%")]
        for e in found
    ]
    header = ["Domain", "Method", "Control", "Tasks", "Gain", "Control's gain", "Rest", "Explained"]
    notes = [
        basis(grid, grid.referenced(grid.plan.tasks)),
        "Gains over DT in normalized points, paired by seed on the tasks that the control applies "
        "to, with 95% intervals. Explained is the control's gain as a share of the method's, given "
        "only where the method's is clearly above zero.",
        "The controls copy choices of the authors' code, and their shares do not add up. ConDT as "
        "the paper describes it shares only the return scale with them.",
    ]
    if rows:
        yield Table("What explains the gain", header, rows, notes, words=3)
