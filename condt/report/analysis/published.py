"""Published scores, beside our runs with the same protocol, on the same data or its replica."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import nan
from pathlib import Path
from typing import Literal

from condt.config.yaml_files import read_yaml
from condt.envs.environment import normalized_score
from condt.report.analysis.grid import Grid, normalized, raw
from condt.report.analysis.paper import REPLICAS, Paper, stands_for
from condt.report.analysis.statistics import mean_and_std
from condt.schema import Record


class Source(Record):
    name: str
    paper: Literal["condt", "dt"] | None = None  # if the scores are that paper's own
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

    def normalized(self, grid: Grid) -> tuple[float, float]:
        """Their mean and standard deviation, on our scale."""
        if self.source.unit == "normalized":
            return self.theirs
        env, (mean, std) = grid.plan.tasks[self.task].env, self.theirs
        return normalized_score(env, mean), normalized_score(env, std) - normalized_score(env, 0)


def comparable(grid: Grid, paper: Paper) -> list[tuple[str, str]]:
    """Each task and method whose runs are the paper's, but perhaps for a replica of its data."""
    return [
        (task, method)
        for task, method in product(grid.plan.tasks, grid.plan.methods)
        if (results := grid.cell(task, method))
        and paper.departures(grid, results) in ([], [REPLICAS])
    ]


def matches(grid: Grid, cells: list[tuple[str, str]]) -> Iterator[Match]:
    """For the comparable cells."""
    sources = [Source(**entry) for entry in read_yaml(Path(__file__).with_suffix(".yaml")).values()]
    for (task, method), source in product(cells, sources):
        original = stands_for(grid, task)
        if stated := source.scores.get(original, {}).get(method):
            values = grid.values(raw if source.unit == "raw" else normalized, method, [task])
            theirs, ours = (stated[0], [*stated, nan][1]), mean_and_std(values)
            seeds, kind = len(grid.cell(task, method)), grid.data_kind([task])
            yield Match(task, method, source, theirs, ours, seeds, kind, original)
