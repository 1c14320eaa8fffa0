"""The table of what a run costs."""

from collections.abc import Iterator
from dataclasses import astuple
from math import isnan

from condt.report.analysis.costs import Cost, devices_of
from condt.report.analysis.grid import DOMAINS, Grid
from condt.report.analysis.wording import ABSENT, number
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note


def costs_csv(found: list[Cost]) -> str:
    return csv(list(Cost.__annotations__), map(astuple, found))


def cost_tables(grid: Grid, found: list[Cost]) -> Iterator[Table]:
    rows = [
        [DOMAINS[cost.domain], grid.labels[cost.method]]
        + [ABSENT if isnan(cost.parameters) else f"{cost.parameters:,.0f}"]
        + [number(seconds) for seconds in astuple(cost)[3:6]]
        + [number(cost.training_relative_to_baseline, 2)]
        for cost in found
    ]
    header = ["Domain", "Method", "Parameters", "Training (s)", "of it, pre-training"]
    header += ["Evaluation (s)", grid.baseline_label.amid("Training / ", "'s")]
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        "For one run: the median over seeds, averaged over tasks. Times are by the clock, so other "
        "jobs on the machine count too.",
    ]
    if devices := "; ".join(devices_of(grid.scored)):
        notes.append(f"Trained on {devices}. No ratio is given across devices or precisions.")
    if any(run.outside for run in grid.runs):
        notes.append("An outside baseline's training is not measured.")
    for method, parent in dict.fromkeys((r.method, r.trained_as) for r in grid.runs):
        if parent:
            label = grid.labels.get(parent, parent)
            notes.append(f"{grid.labels[method]} trains nothing: its training is {label}'s.")
    if rows:
        yield Table(
            "Cost of a run", header, rows, notes, words=2, groups=1, kind="costs", csv="costs.csv"
        )
