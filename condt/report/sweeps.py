"""Scores against each setting that a suite varies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from condt.report.formats import Table, csv, spread
from condt.report.grid import Grid, Measure, Scored, normalized, raw
from condt.report.notes import basis, mixed_code, raw_digits
from condt.report.statistics import Array, mean_and_deviation
from condt.spec.loading.layers import spelt
from condt.spec.settings import Scalar


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: list[Scalar]  # numbers rise; words keep the suite's order
    # By task and method, the results at each value. Only the methods that the setting affects.
    results: dict[tuple[str, str], list[list[Scored]]]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for task, _ in self.results))

    @property
    def names(self) -> list[str]:
        return [spelt(value) for value in self.values]

    @property
    def numeric(self) -> bool:
        return _numeric(self.values)


def _numeric(values: list[Scalar]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def sweeps(grid: Grid) -> Iterator[Sweep]:
    scored = {str(result.run): result for result in grid.scored}
    for setting in dict.fromkeys(point.setting for point in grid.plan.points):
        points = [point for point in grid.plan.points if point.setting == setting]
        values = list(dict.fromkeys(point.value for point in points))
        sweep = Sweep(setting, sorted(values) if _numeric(values) else values, {})
        for point in points:
            key = point.run.task, point.run.base_method
            cells = sweep.results.setdefault(key, [[] for _ in values])
            if result := scored.get(str(point.run)):
                cells[sweep.values.index(point.value)].append(result)
        yield sweep


def score_of(grid: Grid, task: str) -> Measure:
    return normalized if grid.referenced([task]) else raw


def _summary(measure: Measure, results: list[Scored]) -> tuple[float, float]:
    values: Array = np.array([[measure(result) for result in results] or [np.nan]])
    return mean_and_deviation(values)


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
        text = spread(*_summary(measure, results), raw_digits(grid, task) if measure is raw else 1)
        return text + f" (n={len(results)})" * (0 < len(results) < len(grid.plan.seeds))

    for sweep in sweeps(grid):
        rows = [
            [task, grid.labels[method], "normalized" if grid.referenced([task]) else "raw"]
            + [cell(task, results) for results in cells]
            for (task, method), cells in sweep.results.items()
        ]
        runs = (point.run for point in grid.plan.points if point.setting == sweep.setting)
        notes = [
            basis(grid, sweep.tasks),
            *mixed_code(grid, (run for run in runs if run.is_variant)),
            "Mean ± deviation over training seeds, with every other setting as in the suite. "
            "problems.csv names any run that a mean lacks. No verdict rests on these scores, and "
            "the best of many flatters a method.",
        ]
        header = ["Task", "Method", "Unit", *sweep.names]
        yield Table(f"Score against {sweep.setting}", header, rows, notes, words=3)
