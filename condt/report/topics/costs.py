"""What a run of each method costs. An external baseline's training is not measured."""

from collections.abc import Iterator
from math import isnan, nan

import numpy as np
import pandas as pd

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats
from condt.report.analysis.grid import RAW, Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.wording import ABSENT, Label, number
from condt.report.table import Table, frame

TIMES = ["training_seconds", "pretraining_seconds", "evaluation_seconds"]


def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for domain, planned in grid.domains.items():
        for method in grid.methods(planned):
            # A method that runs on only some tasks is compared with the others on those.
            tasks, methods = grid.common([t for t in planned if grid.is_planned(t, method)], RAW)
            if method in methods:
                rows.append([domain, method, *_costs(grid, method, tasks)])
    columns = ["domain", "method", "parameters", *TIMES, "training_relative_to_dt", "devices"]
    return frame([*columns, "data_kind", "training_relative_to_baseline", "caveats"], rows)


def _costs(grid: Grid, method: str, tasks: list[str]) -> list[object]:
    """Times come from the device with most of the method's runs. A tie goes to the baseline's."""
    ours, theirs = _by_device(grid, method, tasks), _by_device(grid, grid.baseline, tasks)

    def most_runs_then_baselines(device: str) -> tuple[int, bool]:
        return len(ours[device]), device in theirs

    device = max(ours, key=most_runs_then_baselines, default="")

    def typical(column: str, method: str) -> float:
        """The median over seeds, since the clock keeps running while a job is paused."""
        runs = _by_device(grid, method, tasks).get(device)
        if runs is None:
            return nan
        return runs[column].astype(float).groupby(runs["task"]).median().mean(skipna=False)

    def relative_to(other: str) -> float:
        seconds = typical("training_seconds", other)
        return typical("training_seconds", method) / seconds if seconds > 0 else nan

    return [
        np.fmax.reduce(grid.values("parameters", method, tasks), axis=1).mean(),
        *(typical(column, method) for column in TIMES),
        relative_to("dt"),
        device,
        grid.data_kind(tasks),
        relative_to(grid.baseline),
        caveats.column(grid, tasks),
    ]


def _by_device(grid: Grid, method: str, tasks: list[str]) -> dict[str, pd.DataFrame]:
    """The method's runs, for each device and precision that trained it on all of the tasks."""
    runs = grid.runs[(grid.runs["method"] == method) & grid.runs["task"].isin(tasks)]
    groups = runs.groupby(["device", "precision"], dropna=False)
    return {
        "" if pd.isna(device) else f"{device} ({precision})": own
        for (device, precision), own in groups
        if own["task"].nunique() == len(tasks)
    }


def tables(grid: Grid, costs: pd.DataFrame) -> Iterator[Table]:
    rows = [
        [FAMILIES[cost.domain].title, grid.labels[cost.method], cost.devices or ABSENT]
        + [ABSENT if isnan(cost.parameters) else f"{cost.parameters:,.0f}"]
        + [getattr(cost, column) for column in TIMES]
        + [number(cost.training_relative_to_baseline, 2)]
        for cost in costs.itertuples()
    ]
    header = ["Domain", "Method", "Device", "Parameters", "Training (s)", "Pre-training (s)"]
    header += ["Evaluation (s)", Label.of("Training / ", grid.baseline_label, "'s")]
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        "Each figure is the median over seeds, averaged over tasks. Training includes "
        "pre-training. Times are wall-clock, so other jobs on the machine lengthen them.",
        "A row's times and ratio use only the runs on its device, and are left out unless one "
        "device ran every task.",
    ]
    if any(run.is_external for run in grid.planned_runs):
        notes.append("An external baseline's training is not measured.")
    for method, parent in dict.fromkeys((run.method, run.trained_as) for run in grid.planned_runs):
        if parent:
            label = grid.labels.get(parent, parent)
            notes.append(f"{grid.labels[method]} trains nothing: its training is {label}'s.")
    for method in dict.fromkeys(run.method for run in grid.planned_runs if run.parent):
        notes.append(f"The times of {grid.labels[method]} do not include its parent's training.")
    if rows:
        yield Table("costs", "Cost of a run", frame(header, rows), notes, 3, group_columns=1)
