"""The line charts as SVG, in which the page's style sheet shows the methods that a reader ticks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condt.report.analysis.curves import Chart, Panel
from condt.report.analysis.findings import Findings
from condt.report.analysis.grid import Grid
from condt.report.analysis.statistics import Array
from condt.report.figures.canvas import ticks
from condt.report.figures.curves import is_log, title, x_limits

# The plot's edges. Units are about a third of a pixel, so that whole numbers are fine enough.
LEFT, RIGHT, TOP, BOTTOM = 130, 740, 20, 440
MOST_DOTS = 12
FEW = 3  # so many methods can all be shown at once


class Trace(NamedTuple):
    """Its shapes are lists of points."""

    method: str
    line: str
    band: str = ""
    dots: bool = False
    level: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    x_ticks: dict[int, str]
    y_ticks: dict[int, str]
    traces: list[Trace]
    data_range: str  # a polygon
    diagonal: str
    edges: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)


def choices(findings: Findings) -> dict[str, bool]:
    """Each method that has a line, and whether it is ticked at first."""
    grid = findings.grid
    panels = [panel for chart in findings.curves.charts.values() for panel in chart.panels.values()]
    drawn = {method for panel in panels for method in (*panel.lines, *panel.levels)}
    methods = [method for method in grid.plan.methods if method in drawn]
    claimed = [claim.better for claim in grid.plan.reporting.claims] or ["condt"]
    first = [method for method in dict.fromkeys([grid.baseline, *claimed]) if method in drawn]
    ticked = first[:FEW] if len(methods) > FEW and len(first) > 1 else [*first, *methods][: FEW + 1]
    return {method: method in ticked for method in methods}


def plots(grid: Grid, chart: Chart) -> list[Plot]:
    return [_plot(title(grid, t, p), p, is_log(chart, p)) for t, p in chart.panels.items()]


def _placed(values: Array, ends: Any, edges: tuple[int, int]) -> list[int]:
    return np.interp(values, ends, edges).round().astype(int).tolist()


def _plot(name: str, panel: Panel, log: bool) -> Plot:
    ends = [end for line in panel.lines.values() for end in (line.low.min(), line.high.max())]
    ends += [*panel.levels.values(), *(panel.data_range or ())]
    scaled = np.log10(ends) if log else np.array(ends)
    margin = 0.04 * np.ptp(scaled) or 0.1 * abs(scaled[0]) or 1
    x_ends, y_ends = x_limits(panel), np.array([scaled.min() - margin, scaled.max() + margin])

    def across(x: ArrayLike) -> list[int]:
        return _placed(np.asarray(x, float), x_ends, (LEFT, RIGHT))

    def up(y: ArrayLike) -> list[int]:
        return _placed(np.log10(y) if log else np.asarray(y, float), y_ends, (BOTTOM, TOP))

    def points(x: ArrayLike, y: ArrayLike) -> str:
        return " ".join(map("{},{}".format, across(x), up(y)))

    traces = [
        Trace(
            method,
            points(x, mean),
            points([*x, *x[::-1]], [*low, *high[::-1]]) if (low < high).any() else "",
            dots=len(x) <= MOST_DOTS,
        )
        for method, (x, mean, low, high) in panel.lines.items()
    ]
    traces += [Trace(m, points(x_ends, [y, y]), level=True) for m, y in panel.levels.items()]
    lowest, highest = 10**y_ends if log else y_ends
    x_ticks, y_ticks = ticks(*x_ends, most=4), ticks(lowest, highest, most=5, log=log)
    area = diagonal = ""
    if panel.data_range:
        area = points(np.repeat(panel.data_range, 2), [*y_ends, *y_ends[::-1]])
        diagonal = points(panel.data_range, panel.data_range)
    return Plot(
        name,
        dict(zip(across([*x_ticks]), x_ticks.values(), strict=True)),
        dict(zip(up([*y_ticks]), y_ticks.values(), strict=True)),
        traces,
        area,
        diagonal,
    )
