"""The figures with a panel for each task: returns, learning curves, targets and settings."""

from collections.abc import Iterable, Iterator
from statistics import fmean

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from condt.report.analysis.grid import Grid, Scored, raw
from condt.report.analysis.sweeps import Sweep, score_of
from condt.report.analysis.wording import span
from condt.report.figures.canvas import GUIDE, WIDTH, band, blank, panels, styles, task_title
from condt.spec.result import Episodes

RANGE: dict = {"color": "0.9", "linewidth": 0}
LETTERS_ACROSS = 66  # of tick labels, in a row of panels


def _short(value: float, _position: float) -> str:
    text = f"{value / 1000:g}k" if abs(value) >= 1000 else f"{round(value, 9):zg}"
    return text.replace("-", "−")


def _task_panels(
    grid: Grid, begun: dict[str, bool], extras: dict[str, Artist], x: str, y: str
) -> tuple[Figure, Iterator[tuple[str, Axes]]]:
    """A figure with a panel for each task in `begun`, and the panels of those that are."""
    figure, all_axes = panels(grid, [task_title(grid, task, 16) for task in begun], extras)
    figure.supxlabel(x)
    figure.supylabel(y)
    by_task = dict(zip(begun, all_axes, strict=True))
    for task, axes in by_task.items():
        for axis, ticks in ((axes.xaxis, 3), (axes.yaxis, 4)):
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 4, 5, 10]))
            axis.set_major_formatter(_short)
        if not begun[task]:
            blank(axes)
    return figure, ((task, axes) for task, axes in by_task.items() if begun[task])


def _begun(grid: Grid) -> dict[str, bool]:
    return {task: bool(grid.on(task)) for task in grid.plan.tasks}


def returns(grid: Grid) -> Figure:
    has_data_line = set(grid.domains) != {"atari"}
    extras: dict[str, Artist] = {"data's mean": Line2D([], [], **GUIDE)} if has_data_line else {}
    figure, tasks = _task_panels(grid, _begun(grid), extras, "", "Raw return")
    # A seed has the same place in every bar, so that pairs can be followed.
    places = np.linspace(-0.3, 0.3, len(grid.plan.seeds) + 2)[1:-1]
    for task, axes in tasks:
        results, order = grid.on(task), grid.methods([task])
        begun = {x: method for x, method in enumerate(order) if grid.cell(task, method)}
        means = [fmean(map(raw, grid.cell(task, method))) for method in begun.values()]
        axes.bar([*begun], means, color=[styles(grid)[m][0] for m in begun.values()], linewidth=0)
        for x, method in begun.items():
            axes.plot(
                x + places,
                grid.values(raw, method, [task])[0],
                linestyle="",
                marker=styles(grid)[method][1],
                markersize=3,
                markerfacecolor="white",
                markeredgecolor="black",
                markeredgewidth=0.5,
            )
        if results[0].run.environment.domain != "atari":  # Atari's data is in other units
            axes.axhline(results[0].data.return_mean, **GUIDE)
        axes.set(xticks=[], xlim=(-0.6, len(order) - 0.4))
    return figure


def _line(axes: Axes, style: tuple[str, str], points: Iterable[tuple[float, float]]) -> None:
    """The mean at each x, within a band from the worst seed to the best."""
    seen: dict[float, list[float]] = {}
    for x, y in sorted(points):
        seen.setdefault(x, []).append(y)
    if seen:
        colour, marker = style
        low, mean, high = ([f(ys) for ys in seen.values()] for f in (min, fmean, max))
        axes.plot(list(seen), mean, color=colour, marker=marker, markersize=3)
        band(axes, list(seen), low, high, colour, alpha=0.12)


def _level(axes: Axes, style: tuple[str, str], scores: list[float]) -> None:
    """The mean of a method whose score does not depend on x."""
    if scores:
        colour, marker = style
        axes.axhline(fmean(scores), color=colour, marker=marker, ms=3, ls=":", clip_on=False)


def _curve(result: Scored) -> list[tuple[int, Episodes]]:
    """The stored curve may end in only the first few of the headline's episodes."""
    points = [(point.step, point.episodes) for point in result.evaluation.curve]
    return points[:-1] + [(step, result.evaluation.final) for step, _ in points[-1:]]


def _curve_episodes(grid: Grid) -> str:
    drawn = [_curve(result) for task in grid.plan.tasks for result in grid.on(task)]
    sizes = {
        where: [len(episodes.returns) for curve in drawn for _, episodes in curve[part]]
        for where, part in (("the last point", slice(-1, None)), ("each earlier one", slice(-1)))
    }
    counts = ", ".join(f"{span(found)} at {where}" for where, found in sizes.items() if found)
    return counts and f"\nEpisodes for each seed: {counts}"


def curves(grid: Grid) -> Figure:
    steps = "Training steps" + _curve_episodes(grid)
    figure, tasks = _task_panels(grid, _begun(grid), {}, steps, "Raw return")
    for task, axes in tasks:
        for method, style in styles(grid).items():
            results = grid.cell(task, method)
            points = (point for result in results for point in _curve(result))
            _line(axes, style, ((step, episodes.mean_return) for step, episodes in points))
            _level(axes, style, [raw(result) for result in results if result.run.outside])
        axes.set_xlim(left=0)
    return figure


def _achieved(episodes: Episodes) -> float:
    """In the units of the data, as the target is."""
    return fmean(episodes.clipped_returns or episodes.returns)


def targets(grid: Grid) -> Figure:
    extras = {"as requested": Line2D([], [], **GUIDE), "data's range": Patch(**RANGE)}
    figure, tasks = _task_panels(grid, _begun(grid), extras, "Requested return", "Achieved return")
    for task, axes in tasks:
        first = grid.on(task)[0]
        if not any(result.evaluation.sweep for result in grid.on(task)):
            blank(axes, "no sweep")
            continue
        clipped = first.run.environment.domain == "atari"
        for method, style in styles(grid).items():
            results = grid.cell(task, method)
            trials = (trial for result in results for trial in result.evaluation.sweep)
            _line(axes, style, ((trial.target, _achieved(trial)) for trial in trials))
            finals = (result.evaluation.final for result in results if result.run.outside)
            _level(axes, style, [_achieved(e) for e in finals if e.clipped_returns or not clipped])
        ends = [first.data.return_min, first.data.return_max]
        axes.axvspan(*ends, zorder=0, **RANGE)
        axes.plot(ends, ends, **GUIDE)
        if clipped:
            axes.set_title(f"{axes.get_title()}\n(clipped sums)")
    return figure


def against_setting(grid: Grid, sweep: Sweep) -> Figure:
    begun = _begun(grid)
    for (task, _), cells in sweep.results.items():
        begun[task] |= any(cells)
    referenced = grid.referenced(sweep.tasks)
    unit = "Normalized score" if referenced else "Raw return"
    figure, tasks = _task_panels(grid, {t: begun[t] for t in sweep.tasks}, {}, sweep.setting, unit)
    rows, columns = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    longest = max(map(len, sweep.names))
    crowded = (longest + 1) * len(sweep.names) * columns > LETTERS_ACROSS
    if crowded:  # names stand upright, in room of their own
        figure.set_figheight(figure.get_figheight() + rows * longest * WIDTH / LETTERS_ACROSS)
    for task, axes in tasks:
        measure = score_of(grid, task)
        affected = [method for home, method in sweep.results if home == task]
        for method, style in styles(grid).items():
            if method not in affected:
                _level(axes, style, [measure(result) for result in grid.cell(task, method)])
                continue
            scores = [[measure(r) for r in results] for results in sweep.results[task, method]]
            if sweep.numeric:
                _line(axes, style, ((x, y) for x, ys in enumerate(scores) for y in ys))
            else:
                _bars(
                    axes,
                    style,
                    scores,
                    0.5 * ((affected.index(method) + 0.5) / len(affected) - 0.5),
                )
        axes.set_xticks(range(len(sweep.values)), sweep.names, rotation=90 * crowded)
        axes.set_xlim(-0.4, len(sweep.values) - 0.6)
        if referenced and task not in referenced:
            axes.set_title(f"{axes.get_title()}\n(raw return)")
    return figure


def _bars(axes: Axes, style: tuple[str, str], scores: list[list[float]], shift: float) -> None:
    """For values with nothing between them: the mean, on a bar from the worst seed to the best."""
    colour, marker = style
    for x, ys in enumerate(scores):
        if ys:
            axes.vlines(x + shift, min(ys), max(ys), color=colour, linewidth=0.8)
            axes.plot(x + shift, fmean(ys), color=colour, marker=marker)
