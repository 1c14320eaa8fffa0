"""Scores over many tasks, as Agarwal et al. (2021) advise, and gains over the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, isnan

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from condt.envs.environment import FAMILIES
from condt.report import plotting
from condt.report.analysis import caveats, statistics
from condt.report.analysis.claims import LEVEL
from condt.report.analysis.grid import NORMALIZED, Grid
from condt.report.analysis.notes import average_note, context_note, unnormalized_note
from condt.report.analysis.statistics import UNKNOWN, Array, Interval, seed_counts
from condt.report.analysis.wording import Label, counted, span, with_interval
from condt.report.plotting import GUIDE, Drawing, em, wrap
from condt.report.styles import legend_entries, styles
from condt.report.table import Table, frame, interval, interval_columns
from condt.report.topics import scores as topic


@dataclass(frozen=True)
class Scope:
    """The runs of one domain, or of all, as `Grid.common` gives them."""

    name: str
    tasks: list[str]
    scores: dict[str, Array]  # (tasks, seeds) for each method

    @property
    def title(self) -> str:
        return f"{self.name} ({counted(len(self.tasks), 'task')})"

    @property
    def has_spread(self) -> bool:
        return any(seed_counts(values).sum() > 1 for values in self.scores.values())


def _scope(grid: Grid, name: str, planned: Iterable[str]) -> Scope | None:
    normalizable = grid.normalizable(planned)
    tasks, values = grid.common(normalizable)
    scores = {m: runs for m, runs in values.items() if not grid.diverged(normalizable, m)}
    return Scope(name, tasks, scores) if scores else None


@lru_cache(maxsize=1)
def _scopes(grid: Grid) -> list[Scope]:
    each = (_scope(grid, FAMILIES[domain].title, tasks) for domain, tasks in grid.domains.items())
    domains = [scope for scope in each if scope]
    overall = _scope(grid, "All tasks", grid.plan.tasks) if len(domains) > 1 else None
    if overall and {*overall.tasks} == {task for domain in domains for task in domain.tasks}:
        return [overall, *domains]
    return domains


def _shown(grid: Grid) -> tuple[list[str], list[str], list[str]]:
    """The notes, the tasks and the methods of all scopes."""
    tasks = [task for scope in _scopes(grid) for task in scope.tasks]
    return average_note(grid, tasks), tasks, [m for scope in _scopes(grid) for m in scope.scores]


@lru_cache(maxsize=1)
def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for scope in _scopes(grid):
        caveat = caveats.column(grid, scope.tasks)
        for method, scores in scope.scores.items():
            iqm = statistics.interquartile_mean(scores)
            mean = statistics.estimate(scores).interval()
            improvement = UNKNOWN
            if method != grid.baseline and grid.baseline in scope.scores:
                _, pairs = grid.paired(NORMALIZED, [method, grid.baseline], scope.tasks)
                improvement = statistics.improvement(*pairs)
            context = " ".join(scope.tasks), grid.data_kind(scope.tasks), grid.baseline
            rows.append([scope.name, method, *iqm, *mean, *improvement, *context, caveat])
    intervals = interval_columns("iqm", "mean", "improvement")
    return frame(["scope", "method", *intervals, "tasks", "data_kind", "baseline", "caveats"], rows)


def tables(grid: Grid, aggregates: pd.DataFrame) -> Iterator[Table]:
    rows = [
        [scope.name, grid.labels[row.method]]
        + [with_interval(interval(row, name)) for name in ("iqm", "mean")]
        + [with_interval(interval(row, "improvement"), 2)]
        + [len(scope.tasks), span(seed_counts(scope.scores[row.method]))]
        for scope in _scopes(grid)
        for row in aggregates[aggregates["scope"] == scope.name].itertuples()
    ]
    chance = Label.of("P(beats ", grid.baseline_label, ")")
    header = ["Scope", "Method", "IQM", "Mean", chance, "Tasks", "Seeds"]
    averages, tasks, methods = _shown(grid)
    notes = [
        "Normalized scores, from the same runs as the averages. The IQM (interquartile mean) is "
        "the mean of the middle half of the runs. P is the chance that a run beats a run of the "
        "baseline on the same task.",
        "Brackets are 95% intervals, and no verdict uses them. The mean has a t interval. The "
        "others come from resampling seeds, which gives too narrow an interval with few runs.",
        *averages,
        *unnormalized_note(grid, list(grid.plan.tasks)),
    ]
    if rows:
        cells = frame(header, rows)
        context = context_note(grid, tasks, methods)
        yield Table("aggregates", "Aggregate scores", cells, notes, context, 2, group_columns=1)


def intervals(grid: Grid) -> Drawing | None:
    scopes = _scopes(grid)
    aggregates = numbers(grid)
    if not any(scope.has_spread for scope in scopes):
        return None
    heights = [_row_labels(grid, list(scope.scores))[1] + 5 * em() for scope in scopes]
    figure = plotting.new_figure(grid, sum(heights) + 4 * em(), 0.75 * sum(heights))
    columns = 1 + aggregates["improvement"].notna().any()
    all_axes = figure.subplots(len(scopes), columns, squeeze=False, height_ratios=heights)
    for scope, (left, *rest) in zip(scopes, all_axes, strict=True):
        methods = list(scope.scores)
        rows = aggregates[aggregates["scope"] == scope.name]
        iqms = {row.method: interval(row, "iqm") for row in rows.itertuples()}
        _plot_intervals(grid, left, methods, iqms)
        left.set_yticks(range(len(methods)), _row_labels(grid, methods)[0])
        left.set_title(scope.title, loc="left")
        for right in rest:
            chances = {row.method: interval(row, "improvement") for row in rows.itertuples()}
            _plot_intervals(grid, right, methods, chances)
            right.axvline(0.5, **GUIDE)
            right.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[])
    chance = Label.of("Probability of improvement over ", grid.baseline_label)
    labels = "Interquartile mean of normalized scores", chance
    for axes, label in zip(all_axes[-1], labels, strict=False):
        axes.set_xlabel(wrap(label, 0.7 * plotting.width(grid) / columns))
    return Drawing(figure, *_shown(grid))


def profiles(grid: Grid) -> Drawing | None:
    scopes = _scopes(grid)
    style = styles(grid)
    if not any(scope.has_spread for scope in scopes):
        return None
    titles = [scope.title for scope in scopes]
    legend = legend_entries(grid, (method for scope in scopes for method in scope.scores))
    labels = "Normalized score τ", "Fraction of runs above τ"
    figure, all_axes = plotting.panels(grid, titles, legend, *labels)
    for scope, axes in zip(scopes, all_axes, strict=True):
        every = np.stack(list(scope.scores.values()))
        low, high = np.nanmin(every), np.nanmax(every)
        margin = 0.05 * (high - low) or 1
        thresholds = np.linspace(low - margin, high + margin, 80)
        for index, (method, scores) in enumerate(scope.scores.items()):
            fraction, least, most = statistics.profile(scores, thresholds)
            marked = slice(16 * index // len(scope.scores), None, 16)
            colour = style[method].colour
            axes.plot(thresholds, fraction, **style[method].line, markevery=marked)
            axes.fill_between(thresholds, least, most, color=colour, alpha=0.12, lw=0)
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    return Drawing(figure, *_shown(grid))


def _gains_by_panel(grid: Grid) -> dict[str, dict[str, Interval]]:
    """The tables' gains: on average in each domain, and on each task without reference scores."""
    panels: dict[str, dict[str, Interval]] = {}
    for domain, scores in topic.by_domain(topic.numbers(grid)):
        for (task, method), score in scores.items():
            if task == topic.AVERAGE:
                title = f"{FAMILIES[domain].title} ({counted(score.tasks, 'task')})"
            elif not grid.normalizable([task]):
                title = f"{grid.task_label(task)} (raw return)"
            else:
                continue
            gain = score.gain(raw=task != topic.AVERAGE)
            if not isnan(gain.value):
                panels.setdefault(title, {})[method] = gain
    return panels


def gains(grid: Grid) -> Drawing | None:
    panels = _gains_by_panel(grid)
    if not panels:
        return None
    methods = [m for m in grid.plan.methods if any(m in found for found in panels.values())]
    labels, height = _row_labels(grid, methods)
    width = plotting.width(grid)
    rows = ceil(len(panels) / max(1, round((width - 11 * em()) / (12 * em()))))
    columns = ceil(len(panels) / rows)
    figure = plotting.new_figure(grid, rows * (height + 5 * em()) + 2 * em(), rows * height)
    for index, (title, found) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(wrap(title, 0.7 * width / columns))
        axes.axvline(0, **GUIDE)
        _plot_intervals(grid, axes, methods, found)
        if all(isnan(gain.low) for gain in found.values()):
            # Centre it on zero, since a lone point at its end would look like a large gain.
            reach = 1.3 * max(map(abs, axes.get_xlim()))
            axes.set_xlim(-reach, reach)
        axes.set_yticks(range(len(methods)), labels if index % columns == 0 else [])
    unit = ", in normalized points" if grid.normalizable(grid.scored_tasks) else ""
    label = Label.of("Gain over ", grid.baseline_label, unit)
    figure.supxlabel(wrap(label, width))

    tasks = [task for task in grid.scored_tasks if not grid.normalizable([task])]
    tasks += grid.averaged(NORMALIZED)
    notes = [f"The intervals are at {LEVEL}.", *average_note(grid, tasks)]
    return Drawing(figure, notes, tasks, [grid.baseline, *methods])


def _row_labels(grid: Grid, methods: list[str]) -> tuple[list[str], float]:
    """For a y axis, with the height in inches that they need."""
    labels = [wrap(grid.labels[method], plotting.width(grid) / 3) for method in methods]
    return labels, len(labels) * (0.4 + 1.2 * plotting.most_lines(labels)) * em()


def _plot_intervals(grid: Grid, axes: Axes, methods: list[str], found: dict[str, Interval]) -> None:
    style = styles(grid)
    for method, (value, low, high) in found.items():
        row = methods.index(method)
        colour = style[method].colour
        axes.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        fill = "white" if isnan(low) else colour
        axes.plot(value, row, **style[method].line, ms=5, mfc=fill, clip_on=False, in_layout=False)
    axes.set_ylim(len(methods) - 0.4, -0.6)
    plotting.short_ticks(axes.xaxis)
