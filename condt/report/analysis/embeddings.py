"""What the probes say of the embeddings."""

from math import nan

import numpy as np

from condt.report.analysis.grid import Grid, Scored
from condt.report.analysis.statistics import Array
from condt.runs.result import Embedding, Probe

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
