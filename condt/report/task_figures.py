"""The figures with a panel for each task: returns, learning curves and the target sweep."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from condt.report.canvas import GUIDE, blank, looks, panels, task_title
from condt.report.grid import Grid, Scored, raw
from condt.spec.result import Episodes

RANGE: dict = {"color": "0.9", "linewidth": 0}


def _short(value: float, _position: float) -> str:
    text = f"{value / 1000:g}k" if abs(value) >= 1000 else f"{round(value, 9):zg}"
    return text.replace("-", "−")


def _task_panels(
    grid: Grid, extras: dict[str, Artist], x: str, y: str
) -> tuple[Figure, Iterator[tuple[str, Axes]]]:
    """A figure, and the panels of the tasks that have a result."""
    titles = [task_title(grid, task, 16) for task in grid.plan.tasks]
    figure, all_axes = panels(grid, titles, extras)
    figure.supxlabel(x)
    figure.supylabel(y)
    by_task = dict(zip(grid.plan.tasks, all_axes, strict=True))
    for task, axes in by_task.items():
        for axis, ticks in ((axes.xaxis, 3), (axes.yaxis, 4)):
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 4, 5, 10]))
            axis.set_major_formatter(_short)
        if not grid.on(task):
            blank(axes)
    return figure, ((task, axes) for task, axes in by_task.items() if grid.on(task))


def returns(grid: Grid) -> Figure:
    has_data_line = set(grid.domains) != {"atari"}
    extras: dict[str, Artist] = {"data's mean": Line2D([], [], **GUIDE)} if has_data_line else {}
    figure, tasks = _task_panels(grid, extras, "", "Raw return")
    colours = {method: colour for method, (colour, _) in looks(grid).items()}
    for task, axes in tasks:
        results, order = grid.on(task), grid.methods([task])
        methods, scores = [r.run.method for r in results], [raw(r) for r in results]
        sns.barplot(x=methods, y=scores, order=order, errorbar=None, linewidth=0, ax=axes)
        for bar, method in zip(axes.patches, dict.fromkeys(methods), strict=True):
            bar.set_facecolor(colours[method])
        # A seed has the same place in every bar, so that pairs can be followed.
        places = np.linspace(-0.3, 0.3, len(grid.plan.seeds) + 2)[1:-1]
        for method in dict.fromkeys(methods):
            axes.plot(
                order.index(method) + places,
                grid.values(raw, method, [task])[0],
                linestyle="",
                marker=looks(grid)[method][1],
                markersize=3,
                markerfacecolor="white",
                markeredgecolor="black",
                markeredgewidth=0.5,
            )
        if not results[0].run.environment.discrete:  # Atari's data is in other units
            axes.axhline(results[0].data.return_mean, **GUIDE)
        axes.set(xticks=[], xlim=(-0.6, len(order) - 0.4))
    return figure


def _lines(
    grid: Grid, task: str, axes: Axes, points: Callable[[Scored], list[tuple[float, float]]]
) -> None:
    """Each method's mean over seeds, within a band from its worst seed to its best."""
    for method, (colour, marker) in looks(grid).items():
        seen: dict[float, list[float]] = {}
        for x, y in sorted(point for result in grid.cell(task, method) for point in points(result)):
            seen.setdefault(x, []).append(y)
        if seen:
            xs, low, mean, high = (
                list(seen),
                *([f(y) for y in seen.values()] for f in (min, fmean, max)),
            )
            axes.plot(xs, mean, color=colour, marker=marker, markersize=3)
            axes.fill_between(xs, low, high, color=colour, alpha=0.12, linewidth=0)


def curves(grid: Grid) -> Figure:
    figure, tasks = _task_panels(grid, {}, "Training steps", "Raw return")
    for task, axes in tasks:
        _lines(
            grid,
            task,
            axes,
            lambda r: [(p.step, p.episodes.mean_return) for p in r.evaluation.curve],
        )
        axes.set_xlim(left=0)
    return figure


def _achieved(episodes: Episodes) -> tuple[float, float]:
    """In the units of the data, as the target is."""
    return episodes.target, fmean(episodes.clipped_returns or episodes.returns)


def sweep(grid: Grid) -> Figure:
    extras = {"as requested": Line2D([], [], **GUIDE), "data's range": Patch(**RANGE)}
    figure, tasks = _task_panels(grid, extras, "Requested return", "Achieved return")
    for task, axes in tasks:
        first = grid.on(task)[0]
        if not any(result.evaluation.sweep for result in grid.on(task)):
            blank(axes, "no sweep")
            continue
        _lines(grid, task, axes, lambda r: [_achieved(episodes) for episodes in r.evaluation.sweep])
        ends = [first.data.return_min, first.data.return_max]
        axes.axvspan(*ends, zorder=0, **RANGE)
        axes.plot(ends, ends, **GUIDE)
        if first.run.environment.discrete:
            axes.set_title(f"{axes.get_title()}\n(clipped sums)")
    return figure
