"""How much of ConDT's gain over DT each control earns without any contrastive part."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats
from condt.report.analysis.claims import LEVEL, RELEASED
from condt.report.analysis.grid import NORMALIZED, Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.statistics import TAIL, UNKNOWN, effect, ratio
from condt.report.analysis.wording import as_effect, with_interval
from condt.report.table import Table, frame, interval, interval_columns

METHODS = ("condt", RELEASED)
CONTROLS = ("dt-mlp", "dt-mlp-fast", "dt-scaled")


def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for domain, method, control in product(grid.domains, METHODS, CONTROLS):
        sides = ["dt", method, control]
        tasks, (base, ours, theirs) = grid.paired(NORMALIZED, sides, grid.domains[domain])
        if not tasks or grid.diverged(grid.normalizable(grid.domains[domain]), *sides):
            continue
        gaps = ours - base, theirs - base, ours - theirs
        gain, control_gain, rest = map(effect, gaps)
        fraction = ratio(theirs - base, ours - base, TAIL) if gain.low > 0 else UNKNOWN
        figures = *gain, *control_gain, *rest, *(100 * part for part in fraction)
        context = grid.data_kind(tasks), caveats.column(grid, tasks)
        rows.append([domain, method, control, len(tasks), *figures, *context])
    intervals = interval_columns("gain", "control_gain", "rest", "percent_explained")
    return frame(["domain", "method", "control", "tasks", *intervals, "data_kind", "caveats"], rows)


def tables(grid: Grid, audit: pd.DataFrame) -> Iterator[Table]:
    rows = []
    for row in audit.itertuples():
        names = FAMILIES[row.domain].title, grid.labels[row.method], grid.labels[row.control]
        rest = as_effect(interval(row, "rest"))
        explained = with_interval(interval(row, "percent_explained"), 0, unit="%")
        rows.append([*names, rest, explained, row.tasks])
    header = ["Domain", "Method", "Control", "Method − control", "Explained", "Tasks"]
    notes = [
        "A control is DT with one choice copied from the authors' code, and no contrastive loss. "
        "Method − control is in normalized points, paired by seed. Explained is the control's gain "
        "over DT as a percentage of the method's gain, and is given only where the method clearly "
        f"beats DT. Brackets are {LEVEL} intervals, as in the verdicts.",
        "The controls' percentages do not add up to 100. Of these choices, ConDT as the paper "
        "describes it has only the return scale.",
    ]
    if rows:
        tasks = [t for d in audit["domain"] for t in grid.domains[d] if t in grid.scored_tasks]
        context = context_note(grid, tasks, ["dt", *audit["method"], *audit["control"]])
        title = "How much of the gain the controls explain"
        yield Table("audit", title, frame(header, rows), notes, context, 3, group_columns=2)
