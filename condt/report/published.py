"""Published scores, beside our runs with the same protocol, on the same data or its replica."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from typing import Literal

from condt.report.formats import Table, csv, spread
from condt.report.grid import DOMAINS, Grid, normalized, raw
from condt.report.layout import SOURCE
from condt.report.notes import basis, raw_digits
from condt.report.paper import REPLICAS, Paper, stands_for
from condt.report.statistics import mean_and_deviation
from condt.spec.environments import Domain
from condt.spec.loading.yaml_files import read_yaml
from condt.spec.schema import Record

ON_THE_ORIGINAL = "‡ Measured on the original data. Ours is on a replica of it."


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
    seeds: int  # ours
    data_kind: str  # ours
    original: str  # the task that theirs was measured on


def matches(grid: Grid, paper: Paper) -> Iterator[Match]:
    sources = [Source(**entry) for entry in read_yaml(SOURCE / "published.yaml").values()]
    for task in grid.plan.tasks:
        original, kind = stands_for(grid, task), grid.data_kind([task])
        for method in grid.plan.methods:
            results = grid.cell(task, method)
            if not results or paper.departures(grid, results) not in ([], [REPLICAS]):
                continue
            for source in sources:
                if stated := source.scores.get(original, {}).get(method):
                    values = grid.values(
                        raw if source.unit == "raw" else normalized, method, [task]
                    )
                    theirs, ours = (stated[0], [*stated, nan][1]), mean_and_deviation(values)
                    yield Match(task, method, source, theirs, ours, len(results), kind, original)


def published_csv(found: list[Match]) -> str:
    columns = ["task", "method", "unit", "our_mean", "our_deviation", "published_mean"]
    columns += ["published_deviation", "source", "caveat", "url"]
    columns += ["our_seeds", "data_kind", "published_task"]
    rows = (
        (
            *(m.task, m.method, s.unit, *m.ours, *m.theirs, s.name, s.caveat, s.url),
            *(m.seeds, m.data_kind, m.original),
        )
        for m in found
        for s in [m.source]
    )
    return csv(columns, rows)


def published_tables(grid: Grid, domain: Domain, found: list[Match]) -> Iterator[Table]:
    tasks = grid.domains[domain]
    rows = []
    notes: dict[str, str] = {}
    for match in (match for match in found if match.task in tasks):
        source = match.source
        digits = raw_digits(grid, match.task) if source.unit == "raw" else 1
        name = f"{source.name} ({source.caveat})" if source.caveat else source.name
        theirs = "≈ " * (source.caveat == "approximate") + spread(*match.theirs, digits)
        if match.data_kind == "replica":
            theirs += "‡"
            notes = {"‡": ON_THE_ORIGINAL} | notes
        ours = spread(*match.ours, digits), str(match.seeds)
        rows.append([match.task, grid.labels[match.method], name, source.unit, theirs, *ours])
        notes[name] = f"{source.name} ({source.url}): {source.note}"
    if rows:
        header = ["Task", "Method", "Source", "Unit", "Published", "Ours", "Our seeds"]
        draw = ["Each study draws its own 1% of DQN replay."] if domain == "atari" else []
        title = f"{DOMAINS[domain]}: beside published scores"
        yield Table(title, header, rows, [basis(grid, tasks), *draw, *notes.values()], words=4)
