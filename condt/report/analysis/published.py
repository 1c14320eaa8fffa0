"""Published scores, beside our runs with the same protocol, on the same data or its replica."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from typing import Literal

from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.paper import REPLICAS, Paper, stands_for
from condt.report.analysis.statistics import mean_and_std
from condt.report.layout import SOURCE
from condt.spec.loading.yaml_files import read_yaml
from condt.spec.schema import Record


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
    sources = [
        Source(**entry) for entry in read_yaml(SOURCE / "analysis" / "published.yaml").values()
    ]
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
                    theirs, ours = (stated[0], [*stated, nan][1]), mean_and_std(values)
                    yield Match(task, method, source, theirs, ours, len(results), kind, original)
