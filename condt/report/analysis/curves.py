"""The numbers of the line charts, which the figures, the page and the CSV files share."""

from dataclasses import dataclass, field
from functools import cached_property
from math import isnan
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from condt.report.analysis import frames
from condt.report.analysis.grid import Grid, Measure, Scored, raw
from condt.report.analysis.statistics import Array


class Line(NamedTuple):
    """The mean over seeds at each x, and the worst and the best seed."""

    x: Array
    mean: Array
    low: Array
    high: Array


@dataclass
class Panel:
    """One task's, by method."""

    lines: dict[str, Line] = field(default_factory=dict)
    levels: dict[str, float] = field(default_factory=dict)  # final scores, where there is no line
    data_range: tuple[float, float] | None = None  # where x is a return
    clipped: bool = False  # whether returns are sums of clipped rewards


@dataclass(frozen=True)
class Chart:
    x_label: str
    y_label: str
    panels: dict[str, Panel]  # of the tasks that have anything to show
    log: bool = False  # whether y is on a log scale where it can be


@dataclass(frozen=True)
class Curves:
    grid: Grid

    @cached_property
    def _results(self) -> list[Scored]:
        return [result for task in self.grid.plan.tasks for result in self.grid.on(task)]

    @cached_property
    def returns(self) -> pd.DataFrame:
        return frames.over_seeds(frames.curves(self._results), ["step", "episodes"], "raw_return")

    @cached_property
    def targets(self) -> pd.DataFrame:
        by = ["target", "episodes", "rewards"]
        return frames.over_seeds(frames.targets(self._results), by, "achieved")

    @cached_property
    def losses(self) -> pd.DataFrame:
        return frames.over_seeds(frames.losses(self._results), ["loss", "step"], "value")

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By the name of the figure."""
        steps, targets = "Training steps", self._panels(self.targets, "target", _achieved)
        for task, panel in targets.items():
            first = self.grid.on(task)[0]
            panel.data_range = first.data.return_min, first.data.return_max
            panel.clipped = first.run.environment.clipped_rewards

        def loss(name: str) -> dict[str, Panel]:
            return self._panels(self.losses[self.losses["loss"] == name], "step")

        return {
            "curves": Chart(steps, "Raw return", self._panels(self.returns, "step", raw)),
            "losses": Chart(steps, "Action loss", loss("action"), log=True),
            "held-out": Chart(steps, "Held-out action loss", loss("held_out"), log=True),
            "contrast": Chart(steps, "Auxiliary loss", loss("contrast")),
            "targets": Chart("Requested return", "Achieved return", targets),
        }

    def _panels(
        self, means: pd.DataFrame, x: str, level: Measure | None = None
    ) -> dict[str, Panel]:
        means = means.sort_values(x, kind="stable")
        values = means[[x, "mean", "min", "max"]].to_numpy(float)
        rows = means.groupby(["task", "method"]).indices
        panels: dict[str, Panel] = {}
        for task in self.grid.plan.tasks:
            panel = Panel()
            for method in self.grid.plan.methods:
                outside = [result for result in self.grid.cell(task, method) if result.run.outside]
                if (task, method) in rows:
                    panel.lines[method] = Line(*values[rows[task, method]].T)
                elif level and outside and not isnan(mean := fmean(map(level, outside))):
                    panel.levels[method] = mean
            if panel.lines:
                panels[task] = panel
        return panels


def _achieved(result: Scored) -> float:
    return frames.achieved(result, result.evaluation.final)
