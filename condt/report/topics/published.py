"""Published scores, beside our runs with the same protocol, on the same data or its replica."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from math import isnan, nan
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from pydantic import Field

from condt.config.tasks import Task
from condt.config.yaml_files import read_yaml
from condt.envs.environment import FAMILIES, normalized_score
from condt.identity import identity
from condt.report import pins
from condt.report.analysis import caveats, paper
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.statistics import mean_and_std
from condt.report.analysis.verdicts import reproduction
from condt.report.analysis.wording import number, with_std
from condt.report.plotting import Drawing, panels, wrap
from condt.report.table import Table, frame
from condt.report.topics.returns import SEED, bar_limits, plot_seeds
from condt.runs.run import Run
from condt.schema import Record

RELOCATE = (
    "In relocate, our scores are far below the poster's, probably because of our replica. Three "
    "quarters of its episodes come from a cloned policy that fails the task, and DT succeeds when "
    "trained on the expert episodes alone (see docs/study.md). The authors' mixture is unpublished."
)
POSTER_METHODS = ("dt", "dt-rot", "condt")
# The legend's label and the style of our bars, and of each `Source.paper`'s.
BARS: dict[str, dict[str, Any]] = {
    "ours": {"label": "Ours", "facecolor": "#0072B2", "linewidth": 0},
    "condt": {
        "label": "ConDT poster (read from a chart)",
        "facecolor": "white",
        "edgecolor": "#D55E00",
        "hatch": "/////",
        "linewidth": 0.8,
    },
    "dt": {"label": "DT paper", "facecolor": "0.7", "linewidth": 0},
}


class Source(Record):
    name: str
    paper: Literal["condt", "dt"] | None = None  # if the scores are that paper's own
    caveat: Literal["approximate", "second-hand"] | None = None
    unit: Literal["raw", "normalized"]
    url: str
    note: str
    scores: dict[str, dict[str, list[float]]]  # by task and method
    # For tasks outside the paper: the `protocol` of each of our runs that may stand beside them.
    protocols: dict[str, str] = Field(default_factory=dict)


class PaperScore(NamedTuple):
    """Normalized."""

    paper: str  # a key of BARS
    mean: float
    std: float = nan
    approximate: bool = False


@cache
def _sources() -> dict[str, Source]:
    entries = read_yaml(Path(__file__).with_suffix(".yaml")).values()
    return {entry["name"]: Source(**entry) for entry in entries}


def protocol(task: Task, run: Run) -> str:
    """A digest of the data's recipe and the settings, since a user may edit either."""
    return identity(pins.data_digest(task), pins.settings_digest(run.settings))


def _poster_methods(grid: Grid) -> list[str]:
    return [method for method in grid.plan.methods if method in POSTER_METHODS]


def _is_comparable(grid: Grid, task: str, method: str, source: Source | None = None) -> bool:
    results = grid.results(task, method)
    if not results or grid.diverged([task], method):
        return False
    if source and source.protocols:
        return protocol(grid.plan.tasks[task], results[0].run) in source.protocols.values()
    return paper.only_replicas(paper.departures(grid, results))


@lru_cache(maxsize=1)
def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for task, method in product(grid.plan.tasks, grid.plan.methods):
        original = paper.original_task(grid, task)
        caveat = caveats.column(grid, [task])
        for source in _sources().values():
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
        notes = [context_note(grid, tasks, [*_poster_methods(grid), *found["method"]])]
        experiment = paper.EXPERIMENTS.get(domain)
        if experiment:
            notes += [reproduction(grid), *experiment.notes]
        notes += _relocate_note(grid, tasks)
        if (found["data_kind"] == "replica").any():
            notes.append("‡ Measured on the original data, while our score is on a replica.")
        for source in map(_sources().__getitem__, found["source"].unique()):
            notes.append(f"{source.name} ({source.url}): {source.note}")
        header = ["Task", "Method", "Ours", "Published", "Unit", "Our seeds", "Source"]
        cells = frame(header, (_table_row(grid, row) for row in found.itertuples()))
        title = f"{FAMILIES[domain].title}: beside published scores"
        yield Table(f"published-{domain}", title, cells, notes, text_columns=2, group_columns=1)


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


def paper_scores(grid: Grid, task: str, method: str) -> Iterator[PaperScore]:
    """The scores that the ConDT and DT papers themselves report."""
    env = grid.plan.tasks[task].env
    for row in numbers(grid).itertuples():
        name = _sources()[row.source].paper
        if name and (row.task, row.method) == (task, method):
            mean, std = row.published_mean, row.published_deviation
            if row.unit == "raw":
                mean = normalized_score(env, mean)
                std = normalized_score(env, std) - normalized_score(env, 0)
            yield PaperScore(name, mean, std, row.caveat == "approximate")


def bars(grid: Grid) -> Drawing | None:
    groups: dict[str, dict[str, list[PaperScore]]] = {}
    for task in numbers(grid)["task"].unique():
        methods = [m for m in _poster_methods(grid) if _is_comparable(grid, task, m)]
        group = {method: [*paper_scores(grid, task, method)] for method in methods}
        if any(group.values()):
            groups[task] = group
    if not groups:
        return None
    papers = {s.paper for group in groups.values() for scores in group.values() for s in scores}
    shown = [style for name, style in BARS.items() if name in {"ours", *papers}]
    legend: dict[str, Artist] = {style["label"]: Patch(**style) for style in shown}
    legend["one of our seeds"] = Line2D([], [], marker="o", linestyle="", **SEED)
    figure, all_axes = panels(grid, [*groups], legend, "", "Normalized score")
    for (task, group), axes in zip(groups.items(), all_axes, strict=True):
        x = 0.0
        centres = []
        for method, theirs in group.items():
            [seeds] = grid.values(NORMALIZED, method, [task])
            plot_seeds(grid, task, axes, x, seeds, "o")
            centres.append(x + len(theirs) / 2)
            for bar in [PaperScore("ours", float(np.nanmean(seeds))), *theirs]:
                axes.bar(x, bar.mean, 0.92, **BARS[bar.paper])
                if not isnan(bar.std):
                    axes.plot([x, x], [bar.mean - bar.std, bar.mean + bar.std], "k", linewidth=0.8)
                if len(groups) <= 2:  # panels are then wide enough for the values
                    value = wrap(f"≈ {number(bar.mean)}" if bar.approximate else number(bar.mean))
                    box = {"facecolor": "white", "linewidth": 0, "pad": 1}
                    axes.text(x, bar.mean / 2, value, ha="center", va="center", bbox=box)
                x += 1
            x += 0.8
        axes.set_xticks(centres, [wrap(grid.labels[method]) for method in group], size="small")
        axes.tick_params(axis="x", length=0)
        axes.set_xlim(bar_limits(x - 1.8))

    notes = []
    if "condt" in papers:
        notes.append("We read the poster's scores from its chart, to about 1% of the axis.")
    if "dt" in papers:
        notes.append("The DT paper's scores are second-hand, with ± one std over 3 seeds.")
    if "replica" in grid.data_kinds(groups):
        notes.append("The published scores are on the original data, and ours are on replicas.")
    return Drawing(figure, notes + _relocate_note(grid, groups), methods=_poster_methods(grid))
