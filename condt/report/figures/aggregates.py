"""The figures with a panel for each domain: gains, interval estimates and performance profiles."""

from math import ceil, isnan

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from condt.report.analysis.aggregates import Aggregate
from condt.report.analysis.grid import DOMAINS, Grid, normalized, raw
from condt.report.analysis.scores import paired_gain
from condt.report.analysis.statistics import Interval, profile
from condt.report.analysis.wording import counted
from condt.report.figures import canvas
from condt.report.figures.canvas import GUIDE, LETTER, em, text
from condt.report.figures.styles import key, styles

MOST_BANDS = 3  # more blend into one, so each method gets a strip at each marker


def _title(name: str, tasks: list[str]) -> str:
    return f"{name} ({counted(len(tasks), 'task')})"


def _warned(title: str, found: dict[str, Interval]) -> str:
    """Bare dots fill their axis, so a tiny gap looks sure to a reader who lacks the caption."""
    return title + ": no interval" * all(isnan(one.low) for one in found.values())


def _labels(grid: Grid, methods: list[str]) -> tuple[list[str], float]:
    """For a y axis, with the height in inches of a row that holds them."""
    letters = int(canvas.width(grid) / 3 / (LETTER * em()))
    labels = [text(grid.labels[method], letters) for method in methods]
    return labels, (0.4 + 1.2 * max(label.count("\n") + 1 for label in labels)) * em()


def _dots(grid: Grid, axes: Axes, methods: list[str], found: dict[str, Interval]) -> None:
    style = styles(grid)
    for method, (value, low, high) in found.items():
        row, colour = methods.index(method), style[method].colour
        axes.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        axes.plot(value, row, **style[method].line, markersize=5, clip_on=False)
    axes.set_ylim(len(methods) - 0.4, -0.6)


def _x_ticks(axes: Axes, most: int = 4) -> None:
    found = canvas.ticks(*axes.get_xlim(), most)
    axes.set_xticks([*found], [*map(text, found.values())])


def gains_by_panel(grid: Grid) -> dict[str, dict[str, Interval]]:
    """For each domain, and for each task that has no reference scores.

    A domain has the tasks of its most advanced method, so that a straggler hides no result.
    """
    panels = {}
    rivals = [method for method in grid.plan.methods if method != grid.baseline]
    for domain, planned in grid.domains.items():
        paired = (grid.matched(normalized, [m, grid.baseline], planned)[0] for m in rivals)
        most: list[str] = max(paired, key=len, default=[])
        scopes = [(_title(DOMAINS[domain], most), normalized, most)] if most else []
        scopes += [
            (f"{grid.task_label(task)} (raw return)", raw, [task])
            for task in planned
            if not grid.referenced([task])
        ]
        for title, measure, tasks in scopes:
            found = {method: paired_gain(grid, measure, method, tasks)[0] for method in rivals}
            panels[title] = {m: gain for m, gain in found.items() if not isnan(gain.value)}
    return {title: found for title, found in panels.items() if found}


def gains(grid: Grid) -> Figure | None:
    if not (panels := gains_by_panel(grid)):
        return None
    methods = [m for m in grid.plan.methods if any(m in found for found in panels.values())]
    labels, row_height = _labels(grid, methods)
    wide = canvas.width(grid)
    rows = ceil(len(panels) / max(1, round((wide - 11 * em()) / (12 * em()))))
    columns = ceil(len(panels) / rows)
    tall = rows * (1.15 * row_height * len(methods) + 5 * em()) + 2 * em()
    figure = Figure((wide, tall), layout="constrained")
    for index, (title, found) in enumerate(panels.items()):
        letters = int(0.7 * wide / columns / (LETTER * em()))
        axes = figure.add_subplot(
            rows, columns, index + 1, title=text(_warned(title, found), letters)
        )
        axes.axvline(0, **GUIDE)
        _dots(grid, axes, methods, found)
        axes.set_yticks(range(len(methods)), labels if index % columns == 0 else [])
        _x_ticks(axes, most=max(4, round(wide / columns / (6 * em()))))
    unit = ", in normalized points" if grid.referenced(grid.begun) else ""
    figure.supxlabel(text(grid.baseline_label.amid("Gain over ", unit), int(wide / LETTER / em())))
    return figure


def intervals(grid: Grid, aggregates: list[Aggregate]) -> Figure | None:
    if not any(one.runs > 1 for one in aggregates):
        return None
    labelled = [_labels(grid, list(one.scores)) for one in aggregates]
    heights = [row_height * len(labels) + 5 * em() for labels, row_height in labelled]
    figure = Figure((canvas.width(grid), sum(heights) + 4 * em()), layout="constrained")
    columns = 1 + any(one.improvements for one in aggregates)
    rows = figure.subplots(len(aggregates), columns, squeeze=False, height_ratios=heights)
    for one, (labels, _), (left, *rest) in zip(aggregates, labelled, rows, strict=True):
        methods = list(one.scores)
        _dots(grid, left, methods, one.interquartile_means)
        left.set_yticks(range(len(methods)), labels)
        left.set_title(_warned(_title(one.name, one.tasks), one.interquartile_means), loc="left")
        _x_ticks(left)
        for right in rest:
            _dots(grid, right, methods, one.improvements)
            right.axvline(0.5, **GUIDE)
            right.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[])
    letters = min(28, int(0.7 * canvas.width(grid) / columns / (LETTER * em())))
    chance = grid.baseline_label.amid("Probability of improvement over ")
    for axes, label in zip(
        rows[-1], ("Interquartile mean of normalized scores", chance), strict=False
    ):
        axes.set_xlabel(text(label, letters))
    return figure


def profiles(grid: Grid, aggregates: list[Aggregate]) -> Figure | None:
    if not any(one.runs > 1 for one in aggregates):
        return None
    titles, style = [_title(one.name, one.tasks) for one in aggregates], styles(grid)
    entries = key(grid, (method for one in aggregates for method in one.scores))
    labels = "Normalized score τ", "Fraction of runs above τ"
    figure, all_axes = canvas.panels(grid, titles, entries, *labels)
    for one, axes in zip(aggregates, all_axes, strict=True):
        every = np.stack(list(one.scores.values()))
        low, high = np.nanmin(every), np.nanmax(every)
        margin = 0.05 * (high - low) or 1
        thresholds = np.linspace(low - margin, high + margin, 80)
        for index, (method, scores) in enumerate(one.scores.items()):
            fraction, least, most = profile(scores, thresholds)
            marked, colour = slice(16 * index // len(one.scores), None, 16), style[method].colour
            axes.plot(thresholds, fraction, **style[method].line, markevery=marked)
            if len(one.scores) <= MOST_BANDS:
                axes.fill_between(thresholds, least, most, color=colour, alpha=0.12, lw=0)
            else:
                ends = thresholds[marked], least[marked], most[marked]
                axes.vlines(*ends, color=colour, alpha=0.25, lw=2.5, zorder=1)  # unlike a step
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        _x_ticks(axes)
    return figure
