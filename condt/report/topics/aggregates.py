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
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.notes import context_note, unnormalized_note
from condt.report.analysis.statistics import UNKNOWN, Array, Interval, seed_counts
from condt.report.analysis.wording import Label, counted, span, with_interval
from condt.report.plotting import GUIDE, Drawing, em, wrap
from condt.report.styles import legend_entries, styles
from condt.report.table import Table, frame, interval, interval_columns
from condt.report.topics.scores import no_gain_note, paired_gain

MOST_BANDS = 3  # more would blend into one, so each method then gets a strip at each marker


@dataclass(frozen=True)
class Scope:
    """The runs of one domain, or of all, with the same tasks and seeds for every method."""

    name: str
    tasks: list[str]
    scores: dict[str, Array]  # (tasks, seeds) for each method

    @property
    def seeds(self) -> list[int]:
        """On each task."""
        return seed_counts(next(iter(self.scores.values()))).tolist()


def _scope(grid: Grid, name: str, planned: Iterable[str]) -> Scope | None:
    normalizable = grid.normalizable(planned)
    methods = [m for m in grid.comparable(normalizable) if not grid.diverged(normalizable, m)]
    if not methods:
        return None
    tasks, scores = grid.paired(NORMALIZED, methods, normalizable)
    return Scope(name, tasks, dict(zip(methods, scores, strict=True))) if tasks else None


def _scopes(grid: Grid) -> list[Scope]:
    each = (_scope(grid, FAMILIES[domain].title, tasks) for domain, tasks in grid.domains.items())
    domains = [scope for scope in each if scope]
    overall = _scope(grid, "All tasks", grid.plan.tasks) if len(domains) > 1 else None
    # A method with no score in a domain removes it for all, and "All tasks" would then mislead.
    if overall and all({*domain.tasks} & {*overall.tasks} for domain in domains):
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
                improvement = statistics.improvement(scores, scope.scores[grid.baseline])
            context = " ".join(scope.tasks), grid.data_kind(scope.tasks), grid.baseline
            rows.append([scope.name, method, *iqm, *mean, *improvement, *context, caveat])
    intervals = interval_columns("iqm", "mean", "improvement")
    return frame(["scope", "method", *intervals, "tasks", "data_kind", "baseline", "caveats"], rows)


def tables(grid: Grid, aggregates: pd.DataFrame) -> Iterator[Table]:
    rows = [
        [scope.name, grid.labels[row.method], len(scope.tasks), span(scope.seeds)]
        + [with_interval(interval(row, name)) for name in ("iqm", "mean")]
        + [with_interval(interval(row, "improvement"), 2)]
        for scope in _scopes(grid)
        for row in aggregates[aggregates["scope"] == scope.name].itertuples()
    ]
    chance = Label.of("P(beats ", grid.baseline_label, ")")
    header = ["Scope", "Method", "Tasks", "Seeds", "IQM", "Mean", chance]
    notes = [
        context_note(grid, grid.normalizable(grid.plan.tasks)),
        "Normalized scores, on the tasks and seeds that all these methods have. IQM is the mean of "
        "the middle half of the runs.",
        "Brackets are 95% intervals: t for the mean, and otherwise a bootstrap of seeds within "
        "tasks, which is too narrow with few runs. No verdict rests on them.",
        *unnormalized_note(grid, list(grid.plan.tasks)),
        *_diverged_note(grid),
    ]
    if rows:
        cells = frame(header, rows)
        yield Table("aggregates", "Aggregate scores", cells, notes, text_columns=2, group_columns=1)


def intervals(grid: Grid) -> Drawing | None:
    scopes, aggregates = _scopes(grid), numbers(grid)
    if not any(sum(scope.seeds) > 1 for scope in scopes):
        return None
    heights = [_row_labels(grid, list(scope.scores))[1] + 5 * em() for scope in scopes]
    figure = Figure((plotting.width(grid), sum(heights) + 4 * em()), layout="constrained")
    columns = 1 + aggregates["improvement"].notna().any()
    all_axes = figure.subplots(len(scopes), columns, squeeze=False, height_ratios=heights)
    for scope, (left, *rest) in zip(scopes, all_axes, strict=True):
        methods, rows = list(scope.scores), aggregates[aggregates["scope"] == scope.name]
        iqms = {row.method: interval(row, "iqm") for row in rows.itertuples()}
        _plot_intervals(grid, left, methods, iqms)
        left.set_yticks(range(len(methods)), _row_labels(grid, methods)[0])
        left.set_title(_title(scope.name, scope.tasks) + _no_interval(iqms), loc="left")
        for right in rest:
            chances = {row.method: interval(row, "improvement") for row in rows.itertuples()}
            _plot_intervals(grid, right, methods, chances)
            right.axvline(0.5, **GUIDE)
            right.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[])
    chance = Label.of("Probability of improvement over ", grid.baseline_label)
    labels = "Interquartile mean of normalized scores", chance
    for axes, label in zip(all_axes[-1], labels, strict=False):
        axes.set_xlabel(wrap(label, 0.7 * plotting.width(grid) / columns))
    return Drawing(figure, _one_seed_note(grid) + _diverged_note(grid))


def profiles(grid: Grid) -> Drawing | None:
    scopes, style = _scopes(grid), styles(grid)
    if not any(sum(scope.seeds) > 1 for scope in scopes):
        return None
    titles = [_title(scope.name, scope.tasks) for scope in scopes]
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
            marked, colour = slice(16 * index // len(scope.scores), None, 16), style[method].colour
            axes.plot(thresholds, fraction, **style[method].line, markevery=marked)
            if len(scope.scores) <= MOST_BANDS:
                axes.fill_between(thresholds, least, most, color=colour, alpha=0.12, lw=0)
            else:  # wide and pale, so that a strip does not look like a step of the line
                ends = thresholds[marked], least[marked], most[marked]
                axes.vlines(*ends, color=colour, alpha=0.25, lw=2.5, zorder=1)
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    return Drawing(figure, _one_seed_note(grid) + _diverged_note(grid))


def _gains_by_panel(grid: Grid) -> dict[str, dict[str, Interval]]:
    """For each domain, and for each task that has no reference scores.

    A domain has the tasks of the method with most results, so an unfinished method hides none.
    """
    panels = {}
    rivals = [method for method in grid.plan.methods if method != grid.baseline]
    for domain, planned in grid.domains.items():
        # Also on a task that the panel leaves out, perhaps because all its runs diverged.
        fair = [
            m for m in rivals if not grid.diverged(grid.normalizable(planned), m, grid.baseline)
        ]
        paired = (grid.paired(NORMALIZED, [m, grid.baseline], planned)[0] for m in fair)
        most: list[str] = max(paired, key=len, default=[])
        scopes = [(_title(FAMILIES[domain].title, most), NORMALIZED, most, fair)] if most else []
        scopes += [
            (f"{grid.task_label(task)} (raw return)", RAW, [task], rivals)
            for task in planned
            if not grid.normalizable([task])
        ]
        for title, column, tasks, methods in scopes:
            found = {method: paired_gain(grid, column, method, tasks)[0] for method in methods}
            panels[title] = {m: gain for m, gain in found.items() if not isnan(gain.value)}
    return {title: found for title, found in panels.items() if found}


def gains(grid: Grid) -> Drawing | None:
    if not (panels := _gains_by_panel(grid)):
        return None
    methods = [m for m in grid.plan.methods if any(m in found for found in panels.values())]
    (labels, height), width = _row_labels(grid, methods), plotting.width(grid)
    rows = ceil(len(panels) / max(1, round((width - 11 * em()) / (12 * em()))))
    columns = ceil(len(panels) / rows)
    figure = Figure((width, rows * (1.15 * height + 5 * em()) + 2 * em()), layout="constrained")
    for index, (title, found) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(wrap(title + _no_interval(found), 0.7 * width / columns))
        axes.axvline(0, **GUIDE)
        _plot_intervals(grid, axes, methods, found)
        axes.set_yticks(range(len(methods)), labels if index % columns == 0 else [])
    unit = ", in normalized points" if grid.normalizable(grid.scored_tasks) else ""
    figure.supxlabel(wrap(Label.of("Gain over ", grid.baseline_label, unit), width))

    notes, scored = _one_seed_note(grid), {result.run.method for result in grid.main_results}
    if not all(grid.results(task, method) for task in grid.scored_tasks for method in scored):
        notes.append("A method is left out of a panel if it lacks one of its tasks.")
    return Drawing(figure, notes + no_gain_note(grid, [*grid.plan.tasks]))


def _diverged_note(grid: Grid) -> list[str]:
    note = "A method with diverged runs has no aggregate."
    return [note] if grid.diverged([*grid.plan.tasks], *grid.plan.methods) else []


def _title(name: str, tasks: list[str]) -> str:
    return f"{name} ({counted(len(tasks), 'task')})"


def _no_interval(found: dict[str, Interval]) -> str:
    """For a title. Dots alone fill their axis, which makes a tiny gap look certain."""
    return ": no interval" if all(isnan(low) for _, low, _ in found.values()) else ""


def _one_seed_note(grid: Grid) -> list[str]:
    lone = any(len(grid.results(r.run.task, r.run.method)) == 1 for r in grid.main_results)
    return ["One seed gives no interval."] if lone else []


def _row_labels(grid: Grid, methods: list[str]) -> tuple[list[str], float]:
    """For a y axis, with the height in inches that they need."""
    labels = [wrap(grid.labels[method], plotting.width(grid) / 3) for method in methods]
    return labels, len(labels) * (0.4 + 1.2 * plotting.most_lines(labels)) * em()


def _plot_intervals(grid: Grid, axes: Axes, methods: list[str], found: dict[str, Interval]) -> None:
    style = styles(grid)
    for method, (value, low, high) in found.items():
        row, colour = methods.index(method), style[method].colour
        axes.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        axes.plot(value, row, **style[method].line, markersize=5, clip_on=False, in_layout=False)
    axes.set_ylim(len(methods) - 0.4, -0.6)
    plotting.short_ticks(axes.xaxis)
