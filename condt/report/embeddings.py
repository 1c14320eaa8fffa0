"""What the probes say of the embeddings."""

from collections.abc import Iterator
from functools import partial
from math import nan

import numpy as np

from condt.report.formats import Table, number
from condt.report.grid import DOMAINS, Grid, Measure, Scored
from condt.report.notes import basis
from condt.report.statistics import Array, estimate
from condt.spec.result import Embedding, Probe

# (method, trained): ConDT, and what its separation of returns must be held against.
REFERENCES = (("dt", True), ("dt-prod", True), ("condt", False), ("condt", True))


def embedding(probe: Probe, trained: bool) -> Embedding:
    return probe.trained if trained else probe.untrained


def probed(grid: Grid) -> list[str]:
    """The methods whose runs have a probe: all but outside baselines."""
    outside = {run.method for run in grid.runs if run.outside}
    return [method for method in grid.plan.methods if method not in outside]


def similarity(result: Scored, trained: bool) -> Array:
    """(bins, bins), with NaN where a bin has too few steps."""
    probe = result.evaluation.probe
    return np.array(embedding(probe, trained).similarity if probe else [[None]], dtype=float)


def _mean(values: Array) -> float:
    known = ~np.isnan(values)
    return float(np.where(known, values, 0).sum() / known.sum()) if known.any() else nan


def within_bins(result: Scored, trained: bool = True) -> float:
    return _mean(similarity(result, trained).diagonal())


def across_bins(result: Scored, trained: bool = True) -> float:
    matrix = similarity(result, trained)
    return _mean(matrix[~np.eye(len(matrix), dtype=bool)])


def separation(result: Scored) -> float:
    return within_bins(result) - across_bins(result)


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
        basis(grid, list(grid.plan.tasks)),
        "Mean cosine similarity of two steps' joined state and action embeddings, within one bin "
        "of return-to-go and across two, over the tasks that all methods have.",
        "Rank is the effective rank of the state embeddings; a fall towards 1 means that the state "
        "was erased. After pre-training it is a mean over the tasks that pre-train.",
    ]
    if rows:
        yield Table("Embeddings", ["Domain", "Method", *COLUMNS], rows, notes, words=2)
