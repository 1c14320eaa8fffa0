"""The line charts: returns and losses against steps, and achieved against requested return.

Each is drawn twice: as one figure for print, and as the page's panels, which can hide methods.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from math import isnan
from statistics import fmean
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from condt.report import plotting
from condt.report.analysis import caveats
from condt.report.analysis.grid import RAW, Grid
from condt.report.analysis.statistics import Array
from condt.report.analysis.wording import span
from condt.report.plotting import GUIDE, Chart, Drawing
from condt.report.styles import legend_entries, styles
from condt.report.topics import frames
from condt.runs.comparable import Scored

MARKERS_PER_LINE = 6
STEPS = "Training steps"
NOT_COUNTED = "Pre-training is not counted in the steps."


class Line(NamedTuple):
    """The mean over seeds at each x, and the lowest and the highest seed."""

    x: Array
    mean: Array
    low: Array
    high: Array


@dataclass
class Panel:
    """One task's lines, by method."""

    task: str
    title: str
    lines: dict[str, Line] = field(default_factory=dict)
    levels: dict[str, float] = field(default_factory=dict)  # external baselines' final scores
    data_range: tuple[float, float] | None = None  # where x is a return

    @property
    def x_limits(self) -> tuple[float, float]:
        """Steps start at 0, or with pre-training."""
        ends = [float(x) for line in self.lines.values() for x in (line.x[0], line.x[-1])]
        ends += self.data_range or [0]
        low, high = min(ends), max(ends)
        return (low, high) if low < high else (low - 1, high + 1)


def _over_seeds(grid: Grid, points: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    groups = points.astype({value: float}).groupby(["task", "method", *by], sort=False)[value]
    means = groups.agg(seeds="count", mean="mean", std="std", min="min", max="max").reset_index()
    kinds = {task: grid.data_kind([task]) for task in grid.plan.tasks}
    notes = {task: caveats.column(grid, [task]) for task in grid.plan.tasks}
    return means.assign(data_kind=means["task"].map(kinds), caveats=means["task"].map(notes))


def return_numbers(grid: Grid) -> pd.DataFrame:
    return _over_seeds(grid, frames.curves(grid.main_results), ["step", "episodes"], RAW)


def target_numbers(grid: Grid) -> pd.DataFrame:
    by = ["target", "episodes", "rewards"]
    return _over_seeds(grid, frames.targets(grid.main_results), by, "achieved")


@lru_cache(maxsize=1)
def loss_numbers(grid: Grid) -> pd.DataFrame:
    return _over_seeds(grid, frames.losses(grid.main_results), ["loss", "step"], "value")


def learning_curves(grid: Grid) -> Drawing | None:
    means = return_numbers(grid)
    notes = []
    last = means["step"] == means.groupby(["task", "method"])["step"].transform("max")
    if len(means):
        final, earlier = means["episodes"][last], means["episodes"][~last]
        others = f", and {span(earlier)} at earlier points" if len(earlier) else ""
        unit = "episode" if final.max() == 1 else "episodes"
        notes.append(f"Each seed plays {span(final)} {unit} at the last point{others}.")
    notes += _if_pretrained(grid, NOT_COUNTED)
    panels = _panels(grid, means, "step", lambda result: result.evaluation.final.mean_return)
    return _draw(grid, panels, STEPS, "Raw return", notes)


def targets(grid: Grid) -> Drawing | None:
    means = target_numbers(grid)
    panels = _panels(grid, means, "target", lambda r: frames.achieved(r, r.evaluation.final))
    for task, panel in panels.items():
        data = grid.results(task)[0].data
        panel.data_range = data.return_min, data.return_max
        if grid.environment(task).clipped_rewards:
            panel.title += ", clipped"
    domains = plotting.clipped_domains(grid)
    notes = [f"In {domain} both axes are sums of clipped rewards." for domain in domains]
    return _draw(grid, panels, "Requested return", "Achieved return", notes)


def action_loss(grid: Grid) -> Drawing | None:
    notes = _if_pretrained(grid, NOT_COUNTED) + _heads_note(grid)
    return _draw(grid, _loss_panels(grid, "action"), STEPS, "Action loss", notes, log=True)


def held_out(grid: Grid) -> Drawing | None:
    panels = _loss_panels(grid, "held_out")
    return _draw(grid, panels, STEPS, "Held-out action loss", _heads_note(grid), log=True)


def auxiliary_loss(grid: Grid) -> Drawing | None:
    notes = _if_pretrained(grid, "Pre-training lies left of step 0.")
    if len({str(r.run.settings.loss) for r in grid.main_results if r.run.settings.loss}) > 1:
        notes.append("Different losses have different scales, so compare only their shapes.")
    panels = _loss_panels(grid, "contrast")
    names = sorted({*loss_numbers(grid)["loss"]} - {*frames.LOSSES})
    for name in names:
        for task, panel in _loss_panels(grid, name).items():
            panels[f"{task}/{name}"] = replace(panel, title=f"{panel.title}: {name}")
    if names:
        notes.append("A panel with a loss's name shows an objective's loss before weighting.")
    return _draw(grid, panels, STEPS, "Auxiliary loss", notes)


def _if_pretrained(grid: Grid, note: str) -> list[str]:
    return [note] if any(r.run.settings.pretrains for r in grid.main_results) else []


def _heads_note(grid: Grid) -> list[str]:
    heads = {str(result.run.settings.head) for result in grid.main_results}
    note = "Each action head has its own loss, so their levels cannot be compared."
    return [note] if len(heads) > 1 else []


def _loss_panels(grid: Grid, loss: str) -> dict[str, Panel]:
    means = loss_numbers(grid)
    return _panels(grid, means[means["loss"] == loss], "step")


def _panels(
    grid: Grid, means: pd.DataFrame, x: str, level: Callable[[Scored], float] | None = None
) -> dict[str, Panel]:
    """For the tasks that have a line. `level` is the score of a run that has no line."""
    means = means.sort_values(x, kind="stable")
    values = means[[x, "mean", "min", "max"]].to_numpy(float)
    rows = means.groupby(["task", "method"]).indices
    panels = {task: Panel(task, plotting.task_title(grid, task)) for task in grid.plan.tasks}
    for task, panel in panels.items():
        for method in grid.plan.methods:
            external = [result for result in grid.results(task, method) if result.run.is_external]
            if (task, method) in rows:
                panel.lines[method] = Line(*values[rows[task, method]].T)
            elif level and external:
                mean = fmean(map(level, external))
                if not isnan(mean):
                    panel.levels[method] = mean
    return {task: panel for task, panel in panels.items() if panel.lines}


def _draw(
    grid: Grid, by_task: dict[str, Panel], x: str, y: str, notes: list[str], log: bool = False
) -> Drawing | None:
    panels = list(by_task.values())
    if not panels:
        return None
    methods = {method for panel in panels for method in (*panel.lines, *panel.levels)}
    legend = legend_entries(grid, methods)
    if any(panel.data_range for panel in panels):
        legend["as requested"] = Line2D([], [], **GUIDE)
    if any(panel.levels for panel in panels):
        notes.append("A horizontal dotted line is the final score of an external baseline.")
    figure, all_axes = plotting.panels(grid, [panel.title for panel in panels], legend, x, y)
    for panel, axes in zip(panels, all_axes, strict=True):
        _plot(grid, axes, panel, log)
    scale = " (log scale, if positive)" if log else ""
    description = f"{y}{scale} against {x.lower()}."
    chart = Chart(description, partial(_page_panels, grid, panels, log))
    in_order = [method for method in grid.plan.methods if method in methods]
    return Drawing(figure, notes, [panel.task for panel in panels], in_order, chart)


def _plot(grid: Grid, axes: Axes, panel: Panel, log: bool) -> None:
    """The page's style sheet shows and hides each method's artists by their gid."""
    style = styles(grid)
    for index, (method, (x, mean, low, high)) in enumerate(panel.lines.items()):
        gid = style[method].css_class
        if (low < high).any():
            band = [*x, *x[::-1]], [*low, *high[::-1]]
            axes.fill(*band, color=style[method].colour, alpha=0.14, lw=0, gid=f"{gid} band")
        every = max(1, len(x) // MARKERS_PER_LINE)
        marked = slice(index % every, None, every)
        axes.plot(x, mean, **style[method].line, markevery=marked, gid=gid, clip_on=False)
    for method, level in panel.levels.items():
        gid = style[method].css_class
        axes.plot(panel.x_limits, [level, level], **style[method].level, gid=gid)
    axes.set_xlim(panel.x_limits)
    if panel.data_range:
        axes.plot(panel.data_range, panel.data_range, **GUIDE)
    # A negative log-likelihood may be below zero.
    if log and all(line.low.min() > 0 for line in panel.lines.values()):
        axes.set_yscale("log")
        plotting.short_ticks(axes.yaxis)


def _page_panels(grid: Grid, panels: list[Panel], log: bool) -> Iterator[tuple[str, Figure]]:
    figure = Figure((3.2, 2))
    axes = figure.add_axes((0.16, 0.13, 0.77, 0.83))  # reused, which halves the time
    for panel in panels:
        for artist in [*axes.lines, *axes.patches]:
            artist.remove()
        axes.relim()
        axes.set_yscale("linear")
        plotting.short_ticks(axes.xaxis)
        plotting.short_ticks(axes.yaxis)
        _plot(grid, axes, panel, log)
        yield panel.title, figure
