"""Scores over many tasks, as Agarwal et al. (2021) advise, and gains over the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, isnan

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from condt.envs.environment import FAMILIES
from condt.report import plotting
from condt.report.analysis import caveats, statistics
from condt.report.analysis.claims import LEVEL
from condt.report.analysis.grid import NORMALIZED, Grid
from condt.report.analysis.notes import context_note, unnormalized_note
from condt.report.analysis.statistics import UNKNOWN, Array, Interval, seed_counts
from condt.report.analysis.wording import TOO_FEW, Label, counted, span, with_interval
from condt.report.plotting import GUIDE, Drawing, em, wrap
from condt.report.styles import legend_entries, styles
from condt.report.table import Table, frame, interval, interval_columns
from condt.report.topics import scores as topic

MOST_BANDS = 3  # more would blend into one, so each method then gets a strip at each marker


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
    notes = [
        context_note(grid, grid.normalizable(grid.plan.tasks)),
        "Normalized scores, from the same runs as the averages. The IQM (interquartile mean) is "
        "the mean of the middle half of the runs. P is the chance that a run beats a run of the "
        "baseline on the same task.",
        "Brackets are 95% intervals, and no verdict uses them. The mean has a t interval. The "
        "others come from resampling seeds, which gives too narrow an interval with few runs.",
        *unnormalized_note(grid, list(grid.plan.tasks)),
        *_diverged_note(grid),
    ]
    if rows:
        cells = frame(header, rows)
        yield Table("aggregates", "Aggregate scores", cells, notes, text_columns=2, group_columns=1)


def intervals(grid: Grid) -> Drawing | None:
    scopes = _scopes(grid)
    aggregates = numbers(grid)
    if not any(scope.has_spread for scope in scopes):
        return None
    heights = [_row_labels(grid, list(scope.scores))[1] + 5 * em() for scope in scopes]
    figure = Figure((plotting.width(grid), sum(heights) + 4 * em()), layout="constrained")
    columns = 1 + aggregates["improvement"].notna().any()
    all_axes = figure.subplots(len(scopes), columns, squeeze=False, height_ratios=heights)
    for scope, (left, *rest) in zip(scopes, all_axes, strict=True):
        methods = list(scope.scores)
        rows = aggregates[aggregates["scope"] == scope.name]
        iqms = {row.method: interval(row, "iqm") for row in rows.itertuples()}
        _plot_intervals(grid, left, methods, iqms)
        left.set_yticks(range(len(methods)), _row_labels(grid, methods)[0])
        # Dots alone fill their axis, which makes a tiny gap look certain.
        has_intervals = rows["iqm_low"].notna().any()
        left.set_title(scope.title if has_intervals else f"{scope.title}: no interval", loc="left")
        for right in rest:
            chances = {row.method: interval(row, "improvement") for row in rows.itertuples()}
            _plot_intervals(grid, right, methods, chances)
            right.axvline(0.5, **GUIDE)
            right.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[])
    chance = Label.of("Probability of improvement over ", grid.baseline_label)
    labels = "Interquartile mean of normalized scores", chance
    for axes, label in zip(all_axes[-1], labels, strict=False):
        axes.set_xlabel(wrap(label, 0.7 * plotting.width(grid) / columns))
    return Drawing(figure, _diverged_note(grid))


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
            if len(scope.scores) <= MOST_BANDS:
                axes.fill_between(thresholds, least, most, color=colour, alpha=0.12, lw=0)
            else:  # wide and pale, so that a strip does not look like a step of the line
                ends = thresholds[marked], least[marked], most[marked]
                axes.vlines(*ends, color=colour, alpha=0.25, lw=2.5, zorder=1)
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    return Drawing(figure, _diverged_note(grid))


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
    figure = Figure((width, rows * (1.15 * height + 5 * em()) + 2 * em()), layout="constrained")
    for index, (title, found) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(wrap(title, 0.7 * width / columns))
        axes.axvline(0, **GUIDE)
        _plot_intervals(grid, axes, methods, found)
        _mark_too_few(axes, methods, found)
        axes.set_yticks(range(len(methods)), labels if index % columns == 0 else [])
    unit = ", in normalized points" if grid.normalizable(grid.scored_tasks) else ""
    label = Label.of("Gain over ", grid.baseline_label, unit, f", with {LEVEL} intervals")
    figure.supxlabel(wrap(label, width))

    notes = []
    scored = {result.run.method for result in grid.main_results}
    if any(scored - {grid.baseline, *found} for found in panels.values()):
        notes.append("A panel leaves out a method with too few runs on one of its tasks.")
    return Drawing(figure, notes + topic.no_gain_note(grid, [*grid.plan.tasks]))


def _mark_too_few(axes: Axes, methods: list[str], found: dict[str, Interval]) -> None:
    """Centre such an axis on zero, since a dot at its end would look like a large gain."""
    lone = {method: value for method, (value, low, _) in found.items() if isnan(low)}
    if lone:
        reach = 1.3 * max(map(abs, axes.get_xlim()))
        axes.set_xlim(-reach, reach)
        for method, value in lone.items():
            place = np.copysign(reach / 2, -value), methods.index(method)
            text = TOO_FEW.replace("few ", "few\n")  # half of a narrow panel has no room for a line
            axes.text(*place, text, ha="center", va="center", size="x-small", in_layout=False)


def _diverged_note(grid: Grid) -> list[str]:
    note = "A method with diverged runs has no aggregate."
    return [note] if grid.diverged([*grid.plan.tasks], *grid.plan.methods) else []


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
        axes.plot(value, row, **style[method].line, markersize=5, clip_on=False, in_layout=False)
    axes.set_ylim(len(methods) - 0.4, -0.6)
    plotting.short_ticks(axes.xaxis)
