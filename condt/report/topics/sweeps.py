"""Scores against each setting that a suite varies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from condt.config.layers import value_text
from condt.config.settings import Scalar
from condt.config.values import canonical, usual_name
from condt.report import plotting
from condt.report.analysis import caveats
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.statistics import mean_and_std
from condt.report.analysis.wording import seeds_mark, with_std
from condt.report.plotting import Drawing, task_title
from condt.report.styles import legend_entries, styles
from condt.report.table import Table, frame
from condt.runs.run import Run


class Sweep(NamedTuple):
    values: list[Scalar]  # numbers ascend; words keep the suite's order
    numeric: bool
    # For each task and each method that the setting affects, its variant's name at each value.
    variants: dict[tuple[str, str], dict[Scalar, str]]
    methods: list[str]  # the suite's, and those variants


def _sweep(grid: Grid, setting: str) -> Sweep:
    tasks, methods = list(grid.plan.tasks), list(grid.plan.methods)

    def report_order(run: Run) -> tuple[int, int]:
        return tasks.index(run.task), methods.index(run.base_method)

    points = [point for point in grid.plan.points if point.setting == setting]
    points.sort(key=lambda point: report_order(point.run))
    values = list(dict.fromkeys(point.value for point in points))
    numeric = not any(isinstance(value, str | bool) for value in values)
    variants: dict[tuple[str, str], dict[Scalar, str]] = {}
    for _, value, run in points:
        variants.setdefault((run.task, run.base_method), {})[value] = run.method
    methods += [point.run.method for point in points]
    return Sweep(sorted(values) if numeric else values, numeric, variants, methods)


def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for setting in dict.fromkeys(point.setting for point in grid.plan.points):
        sweep = _sweep(grid, setting)
        for (task, method), variants in sweep.variants.items():
            for value in sweep.values:
                variant = variants.get(value, "")  # none, if the value does not apply
                normalized, raw = (grid.values(c, variant, [task]) for c in (NORMALIZED, RAW))
                seeds = int(np.isfinite(raw).sum())
                scores = *mean_and_std(normalized), *mean_and_std(raw)
                shown = value if sweep.numeric else value_text(value)
                caveat = caveats.column(grid, [task], variant)
                context = grid.data_kind([task]), grid.diverged([task], variant)
                rows.append([setting, shown, task, method, seeds, *scores, *context, caveat])
    columns = ["setting", "value", "task", "method", "seeds", "normalized_mean"]
    columns += ["normalized_deviation", "raw_mean", "raw_deviation", "data_kind"]
    return frame([*columns, "diverged", "caveats"], rows)


def tables(grid: Grid, sweeps: pd.DataFrame) -> Iterator[Table]:
    for setting, sweep in sweeps.groupby("setting", sort=False):
        rows = []
        for (task, method), points in sweep.groupby(["task", "method"], sort=False):
            unit = "normalized" if grid.normalizable([task]) else "raw"
            digits = grid.raw_digits(task) if unit == "raw" else 1
            summaries = points[
                [f"{unit}_mean", f"{unit}_deviation", "seeds", "diverged"]
            ].to_numpy()
            means = [
                with_std(mean, std, digits) + seeds_mark(seeds, len(grid.plan.seeds), diverged)
                for mean, std, seeds, diverged in summaries
            ]
            rows.append([grid.task_label(task), grid.labels[method], unit, *means])
        notes = [
            "Mean ± std over training seeds, with every other setting as in the suite. "
            "problems.csv names any run that a mean lacks. No verdict rests on these scores, and "
            "the best of many is biased upwards.",
        ]
        header = ["Task", "Method", "Unit", *map(value_text, _sweep(grid, setting).values)]
        name = usual_name(setting)
        title = f"Score against {name}"
        context = context_note(grid, sweep["task"], _sweep(grid, setting).methods)
        cells = frame(header, rows)
        yield Table(f"sweep-{name}", title, cells, notes, context, 3, group_columns=1)


def points(grid: Grid, setting: str) -> Drawing | None:
    import seaborn as sns  # slow to import, and only this figure needs it

    def seeds(task: str, method: str) -> list[float]:
        [values] = grid.values(NORMALIZED if grid.normalizable([task]) else RAW, method, [task])
        return [] if grid.diverged([task], method) else values[~np.isnan(values)].tolist()

    sweep = _sweep(grid, canonical(setting))
    style = styles(grid)
    rows = [
        (task, method, value_text(value), score)
        for (task, method), variants in sweep.variants.items()
        for value, variant in variants.items()
        for score in seeds(task, variant)
    ]
    if not rows:
        return None
    scores = pd.DataFrame(rows, columns=["task", "method", "value", "score"])
    tasks = list(scores["task"].unique())
    names = [value_text(value) for value in sweep.values]
    normalizable = grid.normalizable(tasks)
    unit = "Normalized score" if normalizable else "Raw return"
    raw = {task for task in tasks if normalizable and task not in normalizable}
    titles = [task_title(grid, task) + (" (raw return)" if task in raw else "") for task in tasks]
    shown = [*scores["method"], *(r.run.method for task in tasks for r in grid.results(task))]
    figure, all_axes = plotting.panels(grid, titles, legend_entries(grid, shown), setting, unit)
    for (task, own), axes in zip(scores.groupby("task", sort=False), all_axes, strict=True):
        methods = [method for method in style if (task, method) in sweep.variants]
        sns.pointplot(
            own,
            x="value",
            y="score",
            hue="method",
            order=names,
            hue_order=methods,
            errorbar="sd",
            dodge=0.3 if len(methods) > 1 else False,
            palette=[style[method].colour for method in methods],
            markers=[style[method].marker for method in methods],
            # No line joins values that are words.
            linestyles=[(0, style[method].dashes) if sweep.numeric else "" for method in methods],
            linewidth=1.1,
            markersize=3,
            err_kws={"linewidth": 0.7},
            legend=False,
            ax=axes,
        )
        for method in style:
            values = seeds(task, method)
            if values and method not in methods:
                axes.axhline(float(np.mean(values)), **style[method].level, clip_on=False)
        axes.set(xlabel="", ylabel="", xlim=(-0.5, len(names) - 0.5))
        plotting.label_ticks(axes, range(len(names)), names)

    unaffected = any((r.run.task, r.run.method) not in sweep.variants for r in grid.main_results)
    note = "A horizontal dotted line is a method that the setting cannot affect."
    return Drawing(figure, [note] if unaffected else [], tasks, sweep.methods)
