"""Scores against a setting that a suite varies."""

from statistics import fmean

import pandas as pd
from matplotlib.figure import Figure

from condt.report.analysis.grid import Grid
from condt.report.analysis.sweeps import Sweep, score_of
from condt.report.figures.canvas import LETTER, em, panels, set_ticks, task_title, text
from condt.report.figures.styles import key, styles


def against_setting(grid: Grid, sweep: Sweep) -> Figure | None:
    import seaborn as sns  # a second to import, which a suite with no sweep is spared

    rows = [
        (task, method, name, score_of(grid, task)(result))
        for (task, method), cells in sweep.results.items()
        for name, results in zip(sweep.names, cells, strict=True)
        for result in results
    ]
    if not rows:
        return None
    scores = pd.DataFrame(rows, columns=["task", "method", "value", "score"])
    tasks, style = list(scores["task"].unique()), styles(grid)
    referenced = grid.referenced(tasks)
    unit = "Normalized score" if referenced else "Raw return"
    raw = {task for task in tasks if referenced and task not in referenced}
    titles = [task_title(grid, task) + " (raw return)" * (task in raw) for task in tasks]
    entries = key(grid, [*scores["method"], *(r.run.method for t in tasks for r in grid.on(t))])

    figure, all_axes = panels(grid, titles, entries, sweep.setting, unit)
    longest = (max(map(len, sweep.names)) + 1) * LETTER
    room = all_axes[0].get_position().width * figure.get_figwidth() / em("xtick.labelsize")
    if crowded := longest * len(sweep.names) > room:  # names stand upright, in room of their own
        figure, all_axes = panels(grid, titles, entries, sweep.setting, unit, longest / 1.2)
    for (task, own), axes in zip(scores.groupby("task", sort=False), all_axes, strict=True):
        methods = [method for method in style if (task, method) in sweep.results]
        sns.pointplot(
            own,
            x="value",
            y="score",
            hue="method",
            order=sweep.names,
            hue_order=methods,
            errorbar=("pi", 100),
            dodge=len(methods) > 1 and 0.3,
            palette=[style[method].colour for method in methods],
            markers=[style[method].marker for method in methods],
            # Nothing lies between two words.
            linestyles=[(0, style[method].dashes) if sweep.numeric else "" for method in methods],
            linewidth=1.1,
            markersize=3,
            err_kws={"linewidth": 0.7},
            legend=False,
            ax=axes,
        )
        for method in (method for method in style if method not in methods):
            if results := grid.cell(task, method):
                level = fmean(map(score_of(grid, task), results))
                axes.axhline(level, **style[method].level, clip_on=False)
        axes.set(xlabel="", ylabel="")
        axes.set_xticks(range(len(sweep.names)), map(text, sweep.names), rotation=90 * crowded)
        set_ticks(axes, x=False)
    return figure
