"""Published scores, beside our runs with the same protocol, on the same data or its replica."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from math import nan
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from condt.envs.environment import FAMILIES, normalized_score
from condt.report import pins
from condt.report.analysis import caveats, paper
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.statistics import mean_and_std
from condt.report.analysis.wording import with_std
from condt.report.plotting import Drawing, label_ticks, panels, task_title
from condt.report.table import Table, frame
from condt.report.topics.returns import bar_limits

RELOCATE = (
    "In relocate, our scores are far below the authors', for two likely reasons. Our models are "
    "undertrained: the best methods' returns are still doubling between the last two snapshots. "
    "And three quarters of our replica comes from a cloned policy that fails the task, while the "
    "authors' mixture is unpublished (see docs/study.md)."
)
# The legend's label and the style of our bars, and of each `Source.paper`'s.
BARS: dict[str, dict[str, Any]] = {
    "ours": {"label": "Ours", "facecolor": "#0072B2", "linewidth": 0},
    "condt": {
        "label": "ConDT's authors",
        "facecolor": "white",
        "edgecolor": "#D55E00",
        "hatch": "/////",
        "linewidth": 0.8,
    },
    "dt": {"label": "DT paper", "facecolor": "0.7", "linewidth": 0},
}
Bars = dict[str, tuple[float, float]]  # a normalized mean and std, by a key of BARS


def _is_comparable(grid: Grid, task: str, method: str, source: paper.Source) -> bool:
    results = grid.results(task, method)
    if not results or grid.diverged([task], method):
        return False
    protocol = pins.protocol(grid.plan.tasks[task], results[0].run.settings)
    if method in pins.RULES:
        return protocol in pins.Pins.load().rules[method]
    if source.protocols:
        return protocol in source.protocols.values()
    return paper.only_replicas(paper.departures(grid, results))


@lru_cache(maxsize=1)
def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for task, method in product(grid.plan.tasks, grid.plan.methods):
        original = paper.original_task(grid, task)
        caveat = caveats.column(grid, [task])
        for source in paper.sources().values():
            stated = source.scores.get(original, {}).get(method)
            if stated and _is_comparable(grid, task, method, source):
                ours = grid.values(RAW if source.unit == "raw" else NORMALIZED, method, [task])
                scores = *mean_and_std(ours), *[*stated, nan][:2]
                origin = source.name, source.caveat, source.url
                context = len(grid.results(task, method)), grid.data_kind([task]), original
                rows.append([task, method, source.unit, *scores, *origin, *context, caveat])
    columns = ["task", "method", "unit", "our_mean", "our_deviation", "published_mean"]
    columns += ["published_deviation", "source", "caveat", "url"]
    return frame([*columns, "our_seeds", "data_kind", "published_task", "caveats"], rows)


def tables(grid: Grid, published: pd.DataFrame) -> Iterator[Table]:
    for domain, tasks in grid.domains.items():
        found = published[published["task"].isin(tasks)]
        if found.empty:
            continue
        notes = list(paper.EXPERIMENTS[domain].notes) if domain in paper.EXPERIMENTS else []
        notes += _relocate_note(grid, tasks)
        if (found["data_kind"] == "replica").any():
            notes.append("‡ Measured on the original data, while our score is on a replica.")
        for source in map(paper.sources().__getitem__, found["source"].unique()):
            notes.append(f"{source.name} ({source.url}): {source.note}")
        header = ["Task", "Method", "Ours", "Published", "Unit", "Our seeds", "Source"]
        cells = frame(header, (_table_row(grid, row) for row in found.itertuples()))
        title = f"{FAMILIES[domain].title}: beside published scores"
        context = context_note(grid, found["task"], found["method"])
        yield Table(f"published-{domain}", title, cells, notes, context, 2, group_columns=1)


def _table_row(grid: Grid, row: Any) -> list[object]:
    digits = grid.raw_digits(row.task) if row.unit == "raw" else 1
    source = f"{row.source} ({row.caveat})" if row.caveat else row.source
    theirs = with_std(row.published_mean, row.published_deviation, digits)
    if row.caveat == "approximate":
        theirs = f"≈ {theirs}"
    if row.data_kind == "replica":
        theirs += "‡"
    ours = with_std(row.our_mean, row.our_deviation, digits)
    return [row.task, grid.labels[row.method], ours, theirs, row.unit, row.our_seeds, source]


def _relocate_note(grid: Grid, tasks: Iterable[str]) -> list[str]:
    """If the replica on which the study examined this is here, and DT does fail on it."""
    rows = numbers(grid).query("task == 'relocate-mixture-replica' and method == 'dt'")
    fails = rows["task"].isin([*tasks]) & (rows["our_mean"] < rows["published_mean"] / 2)
    return [RELOCATE] if fails.any() else []


def _bars(grid: Grid) -> dict[str, dict[str, Bars]]:
    """By task and method, where the ConDT paper or the DT paper has a score."""
    groups: dict[str, dict[str, Bars]] = {}
    for row in numbers(grid).itertuples():
        name = paper.sources()[row.source].paper
        if not name:
            continue
        mean, std = row.published_mean, row.published_deviation
        if row.unit == "raw":  # these have no std
            mean = normalized_score(grid.plan.tasks[row.task].env, mean)
        ours = mean_and_std(grid.values(NORMALIZED, row.method, [row.task]))
        found = groups.setdefault(row.task, {}).setdefault(row.method, {"ours": ours})
        found.setdefault(name, (mean, std))
    return groups


def bars(grid: Grid) -> Drawing | None:
    groups = _bars(grid)
    if not groups:
        return None
    papers = {name for group in groups.values() for found in group.values() for name in found}
    shown = [style for name, style in BARS.items() if name in papers]
    legend: dict[str, Artist] = {style["label"]: Patch(**style) for style in shown}
    titles = [task_title(grid, task) for task in groups]
    figure, all_axes = panels(grid, titles, legend, "", "Normalized score")
    for group, axes in zip(groups.values(), all_axes, strict=True):
        x = 0.0
        centres = []
        for found in group.values():
            centres.append(x + (len(found) - 1) / 2)
            for name, (mean, std) in found.items():
                axes.bar(x, mean, 0.92, yerr=std, error_kw={"linewidth": 0.8}, **BARS[name])
                x += 1
            x += 0.8
        axes.set_xlim(bar_limits(x - 1.8))
        label_ticks(axes, centres, [grid.labels[method] for method in group])

    notes = ["The published scores are second-hand, or read from a chart."]
    if "replica" in grid.data_kinds(groups):
        notes.append("They are on the original data, and ours are on replicas.")
    methods = [method for group in groups.values() for method in group]
    return Drawing(figure, notes + _relocate_note(grid, groups), list(groups), methods)
