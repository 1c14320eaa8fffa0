"""Published scores, beside those of our runs that have the same data and protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from typing import Literal

from condt.report.formats import Table, csv, spread
from condt.report.grid import DOMAINS, Grid, normalized, raw
from condt.report.layout import SOURCE
from condt.report.notes import basis, raw_digits
from condt.report.paper import Paper
from condt.report.statistics import mean_and_deviation
from condt.spec.environments import Domain
from condt.spec.schema import Record, read_yaml


class Source(Record):
    name: str
    caveat: Literal["approximate", "second-hand"] | None = None
    unit: Literal["raw", "normalized"]
    url: str
    note: str
    scores: dict[str, dict[str, list[float]]]  # by task and method


@dataclass(frozen=True)
class Match:
    task: str
    method: str
    source: Source
    theirs: tuple[float, float]  # mean and deviation, in the source's unit
    ours: tuple[float, float]


def matches(grid: Grid, paper: Paper) -> Iterator[Match]:
    sources = [Source(**entry) for entry in read_yaml(SOURCE / "published.yaml").values()]
    for task in grid.plan.tasks:
        for method in grid.plan.methods:
            if not grid.cell(task, method) or paper.departures(grid.cell(task, method)):
                continue
            for source in sources:
                if theirs := source.scores.get(task, {}).get(method):
                    values = grid.values(
                        raw if source.unit == "raw" else normalized, method, [task]
                    )
                    ours = mean_and_deviation(values)
                    yield Match(task, method, source, (theirs[0], [*theirs, nan][1]), ours)


def published_csv(found: list[Match]) -> str:
    columns = ["task", "method", "unit", "our_mean", "our_deviation", "published_mean"]
    columns += ["published_deviation", "source", "caveat", "url"]
    rows = (
        (m.task, m.method, s.unit, *m.ours, *m.theirs, s.name, s.caveat, s.url)
        for m in found
        for s in [m.source]
    )
    return csv(columns, rows)


def published_tables(grid: Grid, domain: Domain, found: list[Match]) -> Iterator[Table]:
    tasks = grid.domains[domain]
    rows, notes = [], {}
    for match in (match for match in found if match.task in tasks):
        source = match.source
        digits = raw_digits(grid, match.task) if source.unit == "raw" else 1
        name = f"{source.name} ({source.caveat})" if source.caveat else source.name
        theirs = "≈ " * (source.caveat == "approximate") + spread(*match.theirs, digits)
        ours = spread(*match.ours, digits)
        rows.append([match.task, grid.labels[match.method], name, source.unit, theirs, ours])
        notes[name] = f"{source.name} ({source.url}): {source.note}"
    if rows:
        header = ["Task", "Method", "Source", "Unit", "Published", "Ours"]
        draw = ["Each study draws its own 1% of DQN replay."] if domain == "atari" else []
        title = f"{DOMAINS[domain]}: beside published scores"
        yield Table(title, header, rows, [basis(grid, tasks), *draw, *notes.values()], words=4)
