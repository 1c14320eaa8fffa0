"""The table of the embeddings' similarity and rank."""

from collections.abc import Iterator
from functools import partial
from math import nan

import numpy as np

from condt.report.analysis.embeddings import (
    across_bins,
    probed,
    within_bins,
)
from condt.report.analysis.grid import DOMAINS, Grid, Measure, Scored
from condt.report.analysis.statistics import Array, estimate
from condt.report.analysis.wording import number
from condt.report.tables.formats import Table
from condt.report.tables.notes import context_note


def _rank(result: Scored, when: str) -> float:
    return result.training.ranks.get(when, nan) if result.training else nan


COLUMNS: dict[str, tuple[Measure, int]] = {
    "Within": (within_bins, 2),
    "Across": (across_bins, 2),
    "Within, untrained": (partial(within_bins, trained=False), 2),
    "Across, untrained": (partial(across_bins, trained=False), 2),
    "Rank at first": (partial(_rank, when="initial"), 1),
    "pre-trained": (partial(_rank, when="pretrained"), 1),
    "at last": (partial(_rank, when="final"), 1),
}


def _over_tasks(values: Array) -> float:
    measured = values[~np.isnan(values).all(axis=1)]
    return float(estimate(measured).value) if len(measured) else nan


def embedding_tables(grid: Grid) -> Iterator[Table]:
    rows = []
    for domain, planned in grid.domains.items():
        methods, tasks = grid.common(planned, among=probed(grid))
        for method in methods:
            means = (
                number(_over_tasks(grid.values(measure, method, tasks)), digits)
                for measure, digits in COLUMNS.values()
            )
            rows.append([DOMAINS[domain], grid.labels[method], *means])
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        "Mean cosine similarity of two steps' joined state and action embeddings, within one bin "
        "of return-to-go and across two, over the tasks that all methods have.",
        "Rank is the effective rank of the state embeddings; a fall towards 1 means that the state "
        "was erased. After pre-training it is a mean over the tasks that pre-train.",
    ]
    if rows:
        yield Table("Embeddings", ["Domain", "Method", *COLUMNS], rows, notes, words=2)
