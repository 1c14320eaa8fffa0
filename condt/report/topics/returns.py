"""The bar chart of each method's final return."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from condt.report.analysis.grid import RAW, Grid
from condt.report.plotting import GUIDE, Drawing, clipped_domains, panels, task_title
from condt.report.styles import legend_entries, styles

SEED: dict[str, Any] = {"ms": 3, "mew": 0.5, "mfc": "white", "mec": "black"}  # a seed's marker


def bars(grid: Grid) -> Drawing | None:
    tasks = grid.scored_tasks
    if not tasks:
        return None
    style = styles(grid)
    shown = {result.run.method for result in grid.main_results}
    legend = legend_entries(grid, shown, linestyle="-", linewidth=6, solid_capstyle="butt", **SEED)
    # Data with clipped or repeated rewards is in other units than the returns.
    with_data = [task for task in tasks if not grid.environment(task).clipped_rewards]
    with_data = [task for task in with_data if not grid.environment(task).family.repeated_rewards]
    if with_data:
        legend["data's mean"] = Line2D([], [], **GUIDE)
    figure, all_axes = panels(grid, [task_title(grid, t) for t in tasks], legend, "", "Raw return")
    for task, axes in zip(tasks, all_axes, strict=True):
        order = [m for m in grid.methods([task]) if m in shown]
        bottom = _bottom(grid, task)
        scored = {x: method for x, method in enumerate(order) if grid.results(task, method)}
        values = np.concatenate([grid.values(RAW, method, [task]) for method in scored.values()])
        colours = [style[method].colour for method in scored.values()]
        diverged = [grid.diverged([task], method) > 0 for method in scored.values()]
        heights = np.where(diverged, 0, np.nanmean(values, axis=1) - bottom)
        axes.bar([*scored], heights, bottom=bottom, color=colours)
        values = values[:, ~np.isnan(values).all(axis=0)]
        offsets = np.linspace(-0.3, 0.3, values.shape[1] + 2)[1:-1]  # a seed's, in every bar
        for (x, method), seeds in zip(scored.items(), values, strict=True):
            axes.plot(x + offsets, seeds, style[method].marker, clip_on=False, **SEED)
        if task in with_data:
            axes.axhline(grid.results(task)[0].data.return_mean, **GUIDE)
        axes.set(xticks=[], xlim=bar_limits(len(order) - 1))

    notes = ["Bars start from the return of random play."] if grid.normalizable(tasks) else []
    if grid.normalizable(tasks) != tasks:
        notes.append(
            "Without reference scores, they start from zero or the lowest return, if that is less."
        )
    for domain in clipped_domains(grid):
        notes.append(f"{domain} has no line for its data, whose rewards are clipped.")
    return Drawing(figure, notes)


def _bottom(grid: Grid, task: str) -> float:
    """Where bars start, so that taller is better even where returns are negative."""
    if grid.environment(task).has_references:
        return grid.environment(task).random_return
    results = grid.results(task)
    return min(0, results[0].data.return_min, *(r.evaluation.final.mean_return for r in results))


def bar_limits(last: float) -> tuple[float, float]:
    """With room for at least three bars, so that a lone bar does not fill the panel."""
    margin = 0.6 + max(0, 2 - last) / 2
    return -margin, last + margin
