"""The table of scores over many tasks."""

from collections.abc import Iterator

from condt.report.analysis.aggregates import Aggregate
from condt.report.analysis.grid import Grid
from condt.report.analysis.wording import bounded
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note, left_raw


def aggregates_csv(grid: Grid, aggregates: list[Aggregate]) -> str:
    figures = [n + end for n in ("iqm", "mean", "improvement") for end in ("", "_low", "_high")]
    rows = (
        (
            one.name,
            method,
            *(x for figure in one.figures(method) for x in figure),
            " ".join(one.tasks),
            grid.data_kind(one.tasks),
            grid.baseline,
        )
        for one in aggregates
        for method in one.scores
    )
    return csv(["scope", "method", *figures, "tasks", "data_kind", "baseline"], rows)


def aggregate_tables(grid: Grid, aggregates: list[Aggregate]) -> Iterator[Table]:
    rows = []
    for one in aggregates:
        for method in one.scores:
            iqm, mean, improvement = one.figures(method)
            counts = str(len(one.tasks)), one.seeds
            figures = bounded(iqm), bounded(mean), bounded(improvement, 2)
            rows.append([one.name, grid.labels[method], *counts, *figures])
    chance = grid.baseline_label.amid("P(beats ", ")")
    header = ["Scope", "Method", "Tasks", "Seeds", "IQM", "Mean", chance]
    notes = [
        context_note(grid, grid.referenced(grid.plan.tasks)),
        "Normalized scores, on the tasks and seeds that all these methods have. IQM is the mean of "
        "the middle half of the runs.",
        "Brackets are 95% intervals: t for the mean, and otherwise a bootstrap of seeds within "
        "tasks, which is too narrow with few runs. No verdict rests on them.",
        *left_raw(grid, list(grid.plan.tasks)),
    ]
    if rows:
        yield Table(
            "Aggregate scores",
            header,
            rows,
            notes,
            words=2,
            groups=1,
            kind="aggregates",
            csv="aggregates.csv",
        )
