"""Scores against each setting that a suite varies."""

from collections.abc import Iterator
from dataclasses import dataclass

from condt.config.layers import value_text
from condt.config.settings import Scalar
from condt.report.analysis.grid import Grid, Measure, Scored, normalized, raw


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
        return [value_text(value) for value in self.values]

    @property
    def numeric(self) -> bool:
        return _numeric(self.values)


def _numeric(values: list[Scalar]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def sweeps(grid: Grid) -> Iterator[Sweep]:
    scored = {str(result.run): result for result in grid.scored}
    tasks, methods = list(grid.plan.tasks), list(grid.plan.methods)
    for setting in dict.fromkeys(point.setting for point in grid.plan.points):
        points = [point for point in grid.plan.points if point.setting == setting]
        points.sort(key=lambda p: (tasks.index(p.run.task), methods.index(p.run.base_method)))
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
