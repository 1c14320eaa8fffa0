"""The page's tables of scores, whose cells open onto their runs, and each task's settings."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isnan

from condt.report.analysis.findings import Findings
from condt.report.analysis.frames import flat_settings
from condt.report.analysis.grid import DOMAINS, Grid, normalized, raw
from condt.report.analysis.scores import AVERAGE, Score, Scores
from condt.report.analysis.wording import ABSENT, number
from condt.report.tables import scores as tables
from condt.report.tables.formats import Table
from condt.report.tables.notes import context_note


@dataclass(frozen=True)
class Cell:
    score: str = ABSENT  # normalized, if it can be
    raw: str = ""
    runs: list[tuple[int, str, str]] = field(default_factory=list)  # a seed, and those two
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    task: str
    label: str
    seeds: str
    cells: list[Cell]  # each method's, then the data's


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[Row]
    average: list[str]
    notes: list[str]
    tables: list[Table]  # the same scores, for a paper

    @property
    def texts(self) -> list[list[str]]:
        """With the longer line of each cell."""
        rows = (
            [row.label, *(max(cell.score, cell.raw, key=len) for cell in row.cells), row.seeds]
            for row in self.rows
        )
        return [self.header, *rows]


def sheets(findings: Findings, made: list[Table]) -> Iterator[Sheet]:
    for domain, scores in findings.scores.items():
        own = [t for t in made if t.kind in ("normalized", "raw") and t.part == domain]
        yield _sheet(findings.grid, domain, scores, own)


def _sheet(grid: Grid, domain: str, scores: Scores, own: list[Table]) -> Sheet:
    planned = grid.domains[domain]
    tasks = [task for task in planned if task in grid.begun]
    methods = [method for method in grid.plan.methods if any((t, method) in scores for t in tasks)]
    rows = [
        Row(
            task,
            grid.task_label(task),
            tables.seed_range(grid, task, methods),
            [*(_cell(grid, scores.get((task, m))) for m in methods), _data(grid, task)],
        )
        for task in tasks
    ]
    average = []
    if len(averaged := grid.common(grid.referenced(planned))[1]) > 1:
        means = (tables.normalized_cell(grid, scores.get((AVERAGE, m))) for m in methods)
        average = [tables.average_name(averaged), *means, "", ""]
    scaled = grid.referenced(tasks)
    notes = [
        context_note(grid, planned),
        "Mean ± deviation over training seeds, of the last model at a target fixed in advance.",
        *["The normalized score is above, and the raw return below."] * bool(scaled),
        *["A task without reference scores has only its raw return."] * (scaled != tasks),
        tables.data_note(domain),
        tables.marks([[cell.score for row in rows for cell in row.cells], average]),
        *tables.constants(grid, domain),
        *(tables.average_note(grid, planned) if average else ()),
    ]
    header = ["Task", *(grid.labels[method] for method in methods), "Data", "Seeds"]
    return Sheet(DOMAINS[domain], header, rows, average, notes, own)


def _data(grid: Grid, task: str) -> Cell:
    score = tables.data_score(grid, task)
    mean = number(tables.data_return(grid, task), grid.raw_digits(task))
    if not grid.referenced([task]):
        return Cell(mean)
    return Cell(number(score), mean + " clipped" * isnan(score))


def _cell(grid: Grid, score: Score | None) -> Cell:
    if score is None:
        return Cell()
    results, digits = grid.cell(score.task, score.method), grid.raw_digits(score.task)
    run = results[0].run
    values = flat_settings(run.settings)
    shown = {name: _spelt(values[name]) for name in grid.key_settings if name in values}
    if not grid.referenced([score.task]):
        runs = [(r.run.seed, number(raw(r), digits), "") for r in results]
        return Cell(tables.raw_cell(grid, score), "", runs, shown)
    runs = [(r.run.seed, number(normalized(r)), number(raw(r), digits)) for r in results]
    return Cell(tables.normalized_cell(grid, score), tables.raw_spread(grid, score), runs, shown)


def _spelt(value: object) -> str:
    """As in a suite's file."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def settings(grid: Grid) -> Iterator[tuple[str, list[list[str]], dict[str, str]]]:
    """For each task: a table of the settings in which its methods differ, and the rest."""
    for task in grid.begun:
        flat = {r.run.method: flat_settings(r.run.settings) for r in grid.on(task)}
        differing, shared = [["Setting", *(grid.labels[method] for method in flat)]], {}
        for name in dict.fromkeys(name for values in flat.values() for name in values):
            cells = [_spelt(values[name]) if name in values else ABSENT for values in flat.values()]
            if len(distinct := set(cells) - {ABSENT}) > 1:
                differing.append([name, *cells])
            else:
                shared[name] = distinct.pop()
        yield task, differing, shared
