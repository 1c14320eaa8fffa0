"""The table of the embeddings' similarity and rank."""

from collections.abc import Iterator
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np

from condt.report.analysis.embeddings import (
    across_bins,
    probed,
    within_bins,
)
from condt.report.analysis.grid import DOMAINS, Grid, Measure, Scored
from condt.report.analysis.statistics import Array, estimate
from condt.report.analysis.wording import number
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note


def _rank(result: Scored, when: str) -> float:
    return result.training.ranks.get(when, nan) if result.training else nan


# By the name in the CSV file: the table's heading, the measure and its decimals.
COLUMNS: dict[str, tuple[str, Measure, int]] = {
    "within": ("Within", within_bins, 2),
    "across": ("Across", across_bins, 2),
    "within_untrained": ("Within, untrained", partial(within_bins, trained=False), 2),
    "across_untrained": ("Across, untrained", partial(across_bins, trained=False), 2),
    "rank_initial": ("Rank at first", partial(_rank, when="initial"), 1),
    "rank_pretrained": ("pre-trained", partial(_rank, when="pretrained"), 1),
    "rank_final": ("at last", partial(_rank, when="final"), 1),
}


class Means(NamedTuple):
    domain: str
    method: str
    values: list[float]  # of COLUMNS
    data_kind: str


def _over_tasks(values: Array) -> float:
    measured = values[~np.isnan(values).all(axis=1)]
    return float(estimate(measured).value) if len(measured) else nan


def embedding_means(grid: Grid) -> Iterator[Means]:
    for domain, planned in grid.domains.items():
        methods, tasks = grid.common(planned, among=probed(grid))
        for method in methods:
            values = (grid.values(measure, method, tasks) for _, measure, _ in COLUMNS.values())
            yield Means(domain, method, [*map(_over_tasks, values)], grid.data_kind(tasks))


def embeddings_csv(found: list[Means]) -> str:
    rows = ((one.domain, one.method, *one.values, one.data_kind) for one in found)
    return csv(["domain", "method", *COLUMNS, "data_kind"], rows)


def embedding_tables(grid: Grid, found: list[Means]) -> Iterator[Table]:
    headings, _, digits = zip(*COLUMNS.values(), strict=True)
    rows = [
        [DOMAINS[m.domain], grid.labels[m.method], *map(number, m.values, digits)] for m in found
    ]
    pretrained = any(run.settings.pretrains for run in grid.runs)
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        "Mean cosine similarity of two steps' joined state and action embeddings, within one bin "
        "of return-to-go and across two, over the tasks that all methods have.",
        "Rank is the effective rank of the state embeddings; a fall towards 1 means that the state "
        "was erased."
        + " After pre-training it is a mean over the tasks that pre-train."
        * pretrained,
    ]
    if rows:
        header = ["Domain", "Method", *headings]
        yield Table(
            "Embeddings",
            header,
            rows,
            notes,
            words=2,
            groups=1,
            kind="embeddings",
            csv="embeddings.csv",
        )
