"""The line charts, for print: means alone, with the seeds' range beside each line's end."""

from math import nan

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from condt.report.analysis.curves import Chart, Line, Panel
from condt.report.analysis.grid import Grid
from condt.report.figures.canvas import GUIDE, panels, set_ticks, task_title, text, ticks
from condt.report.figures.styles import Style, key, styles

RANGE: dict = {"color": "0.92", "linewidth": 0}
MARKERS_A_LINE = 6


def title(grid: Grid, task: str, panel: Panel) -> str:
    return task_title(grid, task) + " (clipped sums)" * panel.clipped


def x_limits(panel: Panel) -> tuple[float, float]:
    """Steps start at 0, or with pre-training."""
    ends = [float(x) for line in panel.lines.values() for x in (line.x[0], line.x[-1])]
    low, high = min(*ends, *(panel.data_range or [0])), max(*ends, *(panel.data_range or [0]))
    return (low, high) if low < high else (low - 1, high + 1)


def is_log(chart: Chart, panel: Panel) -> bool:
    """A likelihood's loss may be negative."""
    return chart.log and all(line.low.min() > 0 for line in panel.lines.values())


def lines(grid: Grid, chart: Chart) -> Figure | None:
    if not chart.panels:
        return None
    entries = key(grid, (m for p in chart.panels.values() for m in (*p.lines, *p.levels)))
    if any(_varies(line) for panel in chart.panels.values() for line in panel.lines.values()):
        entries["last point's range"] = Line2D([], [], color="0.25", marker="|", ms=9, ls="")
    if any(panel.data_range for panel in chart.panels.values()):
        entries |= {"as requested": Line2D([], [], **GUIDE), "data's range": Patch(**RANGE)}
    titles = [title(grid, task, panel) for task, panel in chart.panels.items()]
    figure, all_axes = panels(grid, titles, entries, chart.x_label, chart.y_label)
    style = styles(grid)
    for panel, axes in zip(chart.panels.values(), all_axes, strict=True):
        if is_log(chart, panel):
            axes.set_yscale("log")
            axes.minorticks_off()
        _draw(axes, panel, style)
    return figure


def _varies(line: Line) -> bool:
    return line.low[-1] < line.high[-1]


def _draw(axes: Axes, panel: Panel, style: dict[str, Style]) -> None:
    low, high = x_limits(panel)
    gap = (high - low) * min(0.04, 0.3 / len(panel.lines))
    end, whiskers, colours = high + gap, [], []
    for index, (method, line) in enumerate(panel.lines.items()):
        every = max(1, len(line.x) // MARKERS_A_LINE)
        x, y, marked = [*line.x], [*line.mean], [*range(index % every, len(line.x), every)]
        if _varies(line):  # its marker is a last point after a break, which is quick to draw
            end += gap
            x, y, marked = [*x, nan, end], [*y, nan, y[-1]], [*marked, len(x) + 1]
            whiskers.append([(end, line.low[-1]), (end, line.high[-1])])
            colours.append(style[method].colour)
        axes.plot(x, y, **style[method].line, markevery=marked)
    axes.add_collection(LineCollection(whiskers, colors=colours, linewidths=0.9))
    for method, level in panel.levels.items():
        axes.plot([low, high], [level, level], **style[method].level)
    if panel.data_range:
        axes.axvspan(*panel.data_range, zorder=0, **RANGE)
        axes.plot(panel.data_range, panel.data_range, **GUIDE)
    axes.set_xlim(low - gap * bool(low), end + gap)
    axes.spines["bottom"].set_bounds(axes.get_xlim()[0], high)
    found = ticks(low, high, most=4)
    axes.set_xticks([*found], [*map(text, found.values())])
    set_ticks(axes, x=False)
