"""Bars of final scores: each method's, and ours beside the published ones."""

from collections.abc import Iterator
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from condt.envs.environment import environment
from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.published import Match
from condt.report.analysis.statistics import Array
from condt.report.analysis.wording import number
from condt.report.figures.canvas import GUIDE, panels, set_ticks, task_title, text
from condt.report.figures.styles import key, styles

SEED: dict[str, Any] = {"linestyle": "", "markersize": 3, "markeredgewidth": 0.5}
SEED |= {"markerfacecolor": "white", "markeredgecolor": "black"}
OURS, POSTER, DT_PAPER = "Ours", "ConDT poster (read from a chart)", "DT paper"
SOURCES: dict[str, dict[str, Any]] = {
    OURS: {"facecolor": "#0072B2", "linewidth": 0},
    POSTER: {"facecolor": "white", "edgecolor": "#D55E00", "hatch": "/////", "linewidth": 0.8},
    DT_PAPER: {"facecolor": "0.7", "linewidth": 0},
}
POSTERS_METHODS = ("dt", "dt-rot", "condt")


def floor(grid: Grid, task: str) -> float:
    """Where bars start, so that taller is better even where returns are negative."""
    first, *_ = results = grid.on(task)
    if first.run.environment.has_references:
        return first.run.environment.random_return
    return min(0, first.data.return_min, *map(raw, results))


def _seeds(grid: Grid, task: str, axes: Axes, x: float, values: Array, marker: str = "o") -> None:
    """A seed has the same place in every bar, so that pairs can be followed."""
    values = values[np.isin(grid.plan.seeds, [result.run.seed for result in grid.on(task)])]
    axes.plot(
        x + np.linspace(-0.3, 0.3, len(values) + 2)[1:-1],
        values,
        marker=marker,
        clip_on=False,
        **SEED,
    )


def returns(grid: Grid) -> Figure | None:
    if not grid.begun:
        return None
    style, shown = styles(grid), [r.run.method for task in grid.begun for r in grid.on(task)]
    entries = key(grid, shown, linestyle="-", linewidth=6, solid_capstyle="butt", **_marks())
    lined = [
        task for task in grid.begun if not environment(grid.plan.tasks[task].env).clipped_rewards
    ]
    entries |= {"data's mean": Line2D([], [], **GUIDE)} if lined else {}
    titles = [task_title(grid, task) for task in grid.begun]
    figure, all_axes = panels(grid, titles, entries, "", "Raw return", tick_lines=0)
    for task, axes in zip(grid.begun, all_axes, strict=True):
        order, bottom = [m for m in grid.methods([task]) if m in shown], floor(grid, task)
        begun = {x: method for x, method in enumerate(order) if grid.cell(task, method)}
        values = np.concatenate([grid.values(raw, method, [task]) for method in begun.values()])
        colours = [style[method].colour for method in begun.values()]
        axes.bar([*begun], np.nanmean(values, axis=1) - bottom, bottom=bottom, color=colours)
        for (x, method), seeds in zip(begun.items(), values, strict=True):
            _seeds(grid, task, axes, x, seeds, style[method].marker)
        if task in lined:  # Atari's data is in other units
            axes.axhline(grid.on(task)[0].data.return_mean, **GUIDE)
        axes.set(xticks=[], xlim=_limits(len(order) - 1))
        set_ticks(axes, x=False)
    return figure


def _marks() -> dict[str, Any]:
    return {name: value for name, value in SEED.items() if name.startswith("marker")}


def _limits(last: float) -> tuple[float, float]:
    """With room for three bars at least, or else a lone one would fill the panel."""
    margin = 0.6 + max(0, 2 - last) / 2
    return -margin, last + margin


class Bar(NamedTuple):
    source: str
    mean: float  # normalized
    std: float = nan


def _bars(grid: Grid, found: list[Match], task: str, method: str) -> Iterator[Bar]:
    yield Bar(OURS, float(np.nanmean(grid.values(normalized, method, [task]))))
    for match in found:
        if (match.task, match.method) == (task, method):
            source = POSTER if match.source.paper == "condt" else DT_PAPER
            yield Bar(source, *match.normalized(grid))


def against_the_papers(
    grid: Grid, matches: list[Match], comparable: list[tuple[str, str]]
) -> Figure | None:
    """`comparable` has each task and method whose runs have the paper's size, data and settings."""
    found = [match for match in matches if match.source.paper]
    groups = {
        task: {
            m: [*_bars(grid, found, task, m)] for m in POSTERS_METHODS if (task, m) in comparable
        }
        for task in dict.fromkeys(match.task for match in found)
    }
    if not groups:
        return None
    used = {bar.source for group in groups.values() for bars in group.values() for bar in bars}
    entries: dict[str, Artist] = {s: Patch(**look) for s, look in SOURCES.items() if s in used}
    entries["one of our seeds"] = Line2D([], [], marker="o", **SEED)
    figure, all_axes = panels(grid, [*groups], entries, "", "Normalized score", tick_lines=1.3)
    for (task, group), axes in zip(groups.items(), all_axes, strict=True):
        x, centres = 0.0, []
        for method, bars in group.items():
            _seeds(grid, task, axes, x, grid.values(normalized, method, [task])[0])
            centres.append(x + (len(bars) - 1) / 2)
            for bar in bars:
                axes.bar(x, bar.mean, 0.92, **SOURCES[bar.source])
                if not isnan(bar.std):
                    axes.plot([x, x], [bar.mean - bar.std, bar.mean + bar.std], "k", linewidth=0.8)
                if len(groups) <= 2:  # panels are then wide enough
                    value = "≈ " * (bar.source == POSTER) + number(bar.mean)
                    box = {"facecolor": "white", "linewidth": 0, "pad": 1}
                    axes.text(x, bar.mean / 2, text(value), ha="center", va="center", bbox=box)
                x += 1
            x += 0.8
        axes.set_xticks(centres, [text(grid.labels[method]) for method in group], size="small")
        axes.tick_params(axis="x", length=0)
        axes.set_xlim(_limits(x - 1.8))
        set_ticks(axes, x=False)
    return figure
