"""What a run of each method costs, in parameters and in counted arithmetic.

Clock times depend on the machine and on its other jobs, so only runs.csv has them.
"""

from collections.abc import Iterator
from math import isnan, nan
from statistics import fmean

import numpy as np
import pandas as pd

from condt.config.roles import ACTING
from condt.envs.environment import FAMILIES
from condt.jobs.estimate import training_flops
from condt.report.analysis import caveats
from condt.report.analysis.grid import RAW, Grid
from condt.report.analysis.notes import average_note, context_note
from condt.report.analysis.wording import ABSENT, Label, number
from condt.report.table import Table, frame
from condt.runs.run import Run


def _flops(run: Run) -> float:
    """Unknown where a user's code trains."""
    if run.is_external or any(role not in ACTING for role, _ in run.settings.user_parts):
        return nan
    return training_flops(run)


def numbers(grid: Grid) -> pd.DataFrame:
    flops = {(run.task, run.method): _flops(run) for run in grid.planned_runs}
    rows = []
    for domain, planned in grid.domains.items():
        for method in grid.methods(planned):
            # A method that runs on only some tasks is compared with the others on those.
            tasks, methods = grid.common([t for t in planned if grid.is_planned(t, method)], RAW)
            if method not in methods:
                continue
            parameters = np.fmax.reduce(grid.values("parameters", method, tasks), axis=1).mean()
            ours = fmean(flops[task, method] for task in tasks)
            base = fmean(flops.get((task, grid.baseline), nan) for task in tasks)
            context = grid.data_kind(tasks), caveats.column(grid, tasks)
            rows.append([domain, method, parameters, ours, ours / base, *context])
    columns = ["domain", "method", "parameters", "training_flops", "flops_relative_to_baseline"]
    return frame([*columns, "data_kind", "caveats"], rows)


def tables(grid: Grid, costs: pd.DataFrame) -> Iterator[Table]:
    rows = [
        [
            FAMILIES[cost.domain].title,
            grid.labels[cost.method],
            ABSENT if isnan(cost.parameters) else f"{cost.parameters:,.0f}",
            number(cost.training_flops / 1e12, 2),
            number(cost.flops_relative_to_baseline, 2),
        ]
        for cost in costs.itertuples()
    ]
    relative = Label.of("Training / ", grid.baseline_label, "'s")
    header = ["Domain", "Method", "Parameters", "Training (TFLOP)", relative]
    tasks = grid.averaged(RAW)
    notes = [
        "Means over tasks. Training counts the multiplications and additions of the weights' "
        "layers, with pre-training. The count is an estimate, and time need not follow it. "
        "runs.csv has each run's clock time and device.",
        *average_note(grid, tasks),
    ]
    if costs["training_flops"].isna().any():
        notes.append("The training of a user's class or of an external baseline is not counted.")
    for method, parent in dict.fromkeys((run.method, run.trained_as) for run in grid.planned_runs):
        if parent:
            label = grid.labels.get(parent, parent)
            notes.append(f"{grid.labels[method]} trains nothing: its training is {label}'s.")
    for method in dict.fromkeys(run.method for run in grid.planned_runs if run.parent):
        notes.append(f"The counts of {grid.labels[method]} do not include its parent's training.")
    if rows:
        context = context_note(grid, tasks, costs["method"])
        cells = frame(header, rows)
        yield Table("costs", "Cost of a run", cells, notes, context, 2, group_columns=1)
