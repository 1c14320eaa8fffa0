"""The tables of scores against a setting."""

from collections.abc import Iterator

import numpy as np

from condt.report.analysis.grid import Grid, Measure, Scored, normalized, raw
from condt.report.analysis.statistics import Array, mean_and_std
from condt.report.analysis.sweeps import score_of, sweeps
from condt.report.analysis.wording import spread
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note, mixed_code


def _summary(measure: Measure, results: list[Scored]) -> tuple[float, float]:
    values: Array = np.array([[measure(result) for result in results] or [np.nan]])
    return mean_and_std(values)


def sweeps_csv(grid: Grid) -> str:
    columns = ["setting", "value", "task", "method", "seeds"]
    columns += ["normalized_mean", "normalized_deviation", "raw_mean", "raw_deviation"]
    columns += ["data_kind"]
    rows = (
        (
            *(sweep.setting, value if sweep.numeric else name, task, method, len(results)),
            *(*_summary(normalized, results), *_summary(raw, results), grid.data_kind([task])),
        )
        for sweep in sweeps(grid)
        for (task, method), cells in sweep.results.items()
        for value, name, results in zip(sweep.values, sweep.names, cells, strict=True)
    )
    return csv(columns, rows)


def sweep_tables(grid: Grid) -> Iterator[Table]:
    def cell(task: str, results: list[Scored]) -> str:
        measure = score_of(grid, task)
        text = spread(*_summary(measure, results), grid.raw_digits(task) if measure is raw else 1)
        return text + f" (n={len(results)})" * (0 < len(results) < len(grid.plan.seeds))

    for sweep in sweeps(grid):
        rows = [
            [
                grid.task_label(task),
                grid.labels[method],
                "normalized" if grid.referenced([task]) else "raw",
            ]
            + [cell(task, results) for results in cells]
            for (task, method), cells in sweep.results.items()
        ]
        runs = (point.run for point in grid.plan.points if point.setting == sweep.setting)
        notes = [
            context_note(grid, sweep.tasks),
            *mixed_code(grid, (run for run in runs if run.is_variant)),
            "Mean ± deviation over training seeds, with every other setting as in the suite. "
            "problems.csv names any run that a mean lacks. No verdict rests on these scores, and "
            "the best of many flatters a method.",
        ]
        header = ["Task", "Method", "Unit", *sweep.names]
        yield Table(
            f"Score against {sweep.setting}",
            header,
            rows,
            notes,
            words=3,
            groups=1,
            kind="sweep",
            part=sweep.setting,
            csv="sweeps.csv",
        )
