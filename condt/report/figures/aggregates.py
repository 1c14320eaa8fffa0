"""The figures with a panel for each domain: interval estimates and performance profiles."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from condt.report.analysis.aggregates import Aggregate
from condt.report.analysis.grid import Grid
from condt.report.analysis.statistics import Interval, profile
from condt.report.analysis.wording import counted
from condt.report.figures.canvas import GUIDE, WIDTH, band, blank, panels, styles


def _title(aggregate: Aggregate) -> str:
    return f"{aggregate.name} ({counted(len(aggregate.tasks), 'task')})"


def _why_empty(grid: Grid) -> str:
    return "no result" if grid.referenced(grid.plan.tasks) else "no task has reference scores"


def _dots(grid: Grid, axes: Axes, methods: list[str], found: dict[str, Interval]) -> None:
    for method, (value, low, high) in found.items():
        colour, marker = styles(grid)[method]
        row = methods.index(method)
        axes.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        axes.plot(value, row, color=colour, marker=marker, markersize=5, clip_on=False)
    axes.set_ylim(len(methods) - 0.4, -0.6)


def intervals(grid: Grid, aggregates: list[Aggregate]) -> Figure:
    labels = {method: fill(label, 24) for method, label in grid.labels.items()}
    lines = max(label.count("\n") + 1 for label in labels.values())
    heights = [0.17 * lines * len(one.scores) + 0.6 for one in aggregates]
    figure = Figure((WIDTH, sum(heights) + 0.4), layout="constrained")
    if not aggregates:
        blank(figure.add_subplot(), _why_empty(grid))
        return figure
    rows = figure.subplots(len(aggregates), 2, squeeze=False, height_ratios=heights)
    for one, (left, right) in zip(aggregates, rows, strict=True):
        methods = list(one.scores)
        _dots(grid, left, methods, one.interquartile_means)
        left.set_yticks(range(len(methods)), [labels[method] for method in methods])
        left.set_title(_title(one), loc="left")
        left.xaxis.set_major_locator(MaxNLocator(4))
        if one.improvements:
            _dots(grid, right, methods, one.improvements)
            right.axvline(0.5, **GUIDE)
            right.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[])
        else:
            blank(right, "nothing to compare")
    rows[-1, 0].set_xlabel("Interquartile mean\nof normalized scores")
    rows[-1, 1].set_xlabel(f"Probability of improvement\nover {fill(grid.baseline_label, 24)}")
    return figure


def profiles(grid: Grid, aggregates: list[Aggregate]) -> Figure:
    figure, all_axes = panels(grid, [_title(one) for one in aggregates] or [""], {})
    if not aggregates:
        blank(all_axes[0], _why_empty(grid))
    for one, axes in zip(aggregates, all_axes, strict=False):
        every = np.stack(list(one.scores.values()))
        low, high = np.nanmin(every), np.nanmax(every)
        margin = 0.05 * (high - low) or 1
        thresholds = np.linspace(low - margin, high + margin, 80)
        for method, scores in one.scores.items():
            colour, marker = styles(grid)[method]
            fraction, least, most = profile(scores, thresholds)
            axes.plot(thresholds, fraction, color=colour, marker=marker, markevery=16, markersize=3)
            band(axes, thresholds, least, most, colour, alpha=0.1)
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        axes.xaxis.set_major_locator(MaxNLocator(3))
    figure.supxlabel("Normalized score τ")
    figure.supylabel("Fraction of runs above τ")
    return figure
