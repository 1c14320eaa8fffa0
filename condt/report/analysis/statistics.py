"""Estimates from (tasks, seeds) arrays, in which NaN marks an absent run.

The unit is a training seed. Tasks are fixed and weigh the same. docs/statistics.md has the reasons.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]

NEAR_ZERO = 5.0  # normalized points; no percentage is taken of a score below this
TAIL = 0.004  # the chance of wrongly supporting one claim: 5% over 12 claims (Bonferroni)
SIGN_FLIP_ALPHA = 0.05
FEWEST_PAIRS = 5  # with fewer, no pattern of signs is as rare as SIGN_FLIP_ALPHA
MOST_SEEDS = 1000
SIGN_PATTERNS = 4096
RESAMPLES = 2000


class Interval(NamedTuple):
    """The bounds are NaN where too few seeds leave the noise unknown."""

    value: float
    low: float
    high: float


UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error. The fields keep any leading axes of the input."""

    value: Array
    error: Array
    dof: Array  # degrees of freedom

    def margin(self, tail: float) -> Array:
        """Half the width of the t interval that leaves out `tail` on each side."""
        return self.error * special.stdtrit(self.dof, 1 - tail)

    def interval(self, tail: float = 0.025) -> Interval:
        value = float(self.value)
        margin = float(self.margin(tail))
        return Interval(value, value - margin, value + margin)


def seed_counts(values: Array) -> NDArray[np.int64]:
    return (~np.isnan(values)).sum(axis=-1)


def _moments(values: Array) -> tuple[Array, Array]:
    """Each task's mean and sample variance, which is NaN for a lone seed."""
    counts = seed_counts(values)
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=-1) / counts
        squares = np.nansum((values - means[..., None]) ** 2, axis=-1)
        return means, squares / np.maximum(counts - 1, 0)


def _pooled(variances: Array, counts: NDArray[np.int64]) -> tuple[Array, Array]:
    """The standard error of a mean of task means, and Satterthwaite's degrees of freedom."""
    parts = variances / counts
    total = parts.sum(axis=-1)
    with np.errstate(invalid="ignore"):
        dof = total**2 / (parts**2 / (counts - 1)).sum(axis=-1)
    return np.sqrt(total) / variances.shape[-1], np.where(total == 0, 1.0, dof)


def estimate(values: Array) -> Estimate:
    """The mean over tasks of the mean over seeds, from (..., tasks, seeds)."""
    means, variances = _moments(values)
    return Estimate(means.mean(axis=-1), *_pooled(variances, seed_counts(values)))


def std(values: Array) -> float:
    """Over seeds, of the average of one run on each task. For one task, the sample std."""
    return float(np.sqrt(_moments(values)[1].sum()) / len(values))


def mean_and_std(values: Array) -> tuple[float, float]:
    return float(estimate(values).value), std(values)


def sign_flip_p_value(differences: Array) -> Array:
    """One-sided: how often the mean would be as high if a coin had chosen each pair's sign.

    Takes (..., tasks, seeds). Exact for up to 12 pairs, and sampled with a fixed seed for more.
    """
    terms = differences / seed_counts(differences)[..., None]
    terms = terms.reshape(*terms.shape[:-2], -1)
    terms = np.nan_to_num(terms[..., ~np.isnan(np.atleast_2d(terms)).all(axis=0)])
    pairs = terms.shape[-1]
    if 2**pairs <= SIGN_PATTERNS:
        flipped = np.arange(2**pairs) >> np.arange(pairs)[:, None] & 1  # (pairs, patterns)
    else:
        flipped = np.random.default_rng(0).integers(2, size=(pairs, SIGN_PATTERNS))
        flipped[:, 0] = 0  # what was observed is one of the patterns
    # Flipping some pairs keeps the mean as high exactly when their sum is not positive.
    rounding = 1e-12 * np.abs(terms).sum(axis=-1, keepdims=True)
    return (terms @ flipped.astype(float) <= rounding).mean(axis=-1)


def direction(differences: Array, tail: float) -> NDArray[np.int64]:
    """1 or -1 where both the t interval and the sign-flip test find that sign, and otherwise 0."""
    grids = differences.reshape(-1, *differences.shape[-2:])
    mean = estimate(grids)
    signs = np.where(np.abs(mean.value) > mean.margin(tail), np.sign(mean.value), 0).astype(int)
    found = signs != 0
    if found.any():
        signs[found] *= (
            sign_flip_p_value(grids[found] * signs[found, None, None]) <= SIGN_FLIP_ALPHA
        )
    return signs.reshape(differences.shape[:-2])


def testable(differences: Array, tail: float = TAIL) -> bool:
    """Whether there are enough pairs of runs for a verdict.

    If most noise comes from a task with two pairs, the interval can be 80 standard errors either
    way. Two pairs are then too few, unless the effect exceeds even that.
    """
    counts = seed_counts(differences)
    mean = estimate(differences)
    known_noise = counts.min() > 2 or mean.dof >= 2 or abs(mean.value) >= mean.margin(tail)
    return bool(known_noise and counts.sum() >= FEWEST_PAIRS)


def effect(differences: Array, tail: float = TAIL) -> Interval:
    """As verdicts, tables and figures show it: without bounds if the seeds allow no verdict."""
    found = estimate(differences).interval(tail)
    return found if testable(differences, tail) else Interval(found.value, np.nan, np.nan)


def fewest_seeds(tasks: int) -> int:
    """With fewer on each task, `direction` is always 0."""
    return max(2, ceil(FEWEST_PAIRS / tasks))


def seeds_to_settle(differences: Array, tail: float, power: float = 0.8) -> int | None:
    """The seeds for each task that would detect the observed mean at the observed noise."""
    means, variances = _moments(differences)
    first = max(fewest_seeds(len(differences)), seed_counts(differences).min() + 1)
    seeds = np.arange(first, MOST_SEEDS + 1)
    error, dof = _pooled(variances, seeds[:, None])
    needed = error * (special.stdtrit(dof, 1 - tail) + special.stdtrit(dof, power))
    enough = seeds[abs(means.mean()) > needed]
    return int(enough[0]) if enough.size else None


def ratio(top: Array, bottom: Array, tail: float = 0.025, tested: float = 1.0) -> Interval:
    """The ratio of paired means, with Fieller's interval, or NaN bounds if it is unbounded.

    It excludes `tested` exactly when the interval of top - tested × bottom excludes zero.
    """
    a = estimate(top)
    b = estimate(bottom)
    gap = estimate(top - tested * bottom)
    covariance = (a.error**2 + (tested * b.error) ** 2 - gap.error**2) / (2 * tested)
    t2 = special.stdtrit(gap.dof, 1 - tail) ** 2
    square = b.value**2 - t2 * b.error**2
    cross = a.value * b.value - t2 * covariance
    constant = a.value**2 - t2 * a.error**2
    value = float(a.value / b.value)
    if not square > 0:
        return Interval(value, np.nan, np.nan)
    reach = np.sqrt(max(cross**2 - square * constant, 0))
    return Interval(value, float((cross - reach) / square), float((cross + reach) / square))


def percent_gains(ours: Array, theirs: Array) -> Array:
    """For each pair, a value whose mean over seeds is its task's percentage gain.

    Their spread is that of the ratio of the two means, to first order (the delta method).
    """
    base = np.nanmean(theirs, axis=-1, keepdims=True)
    ratios = np.nanmean(ours, axis=-1, keepdims=True) / base
    return 100 * (ratios - 1 + (ours - ratios * theirs) / base)


def well_above_zero(scores: Array, floor: float = NEAR_ZERO) -> bool:
    """Whether a percentage of these scores' mean would mean anything."""
    mean = estimate(scores)
    return bool(mean.value >= np.fmax(floor, 2 * mean.error))


def _present(values: Array) -> list[Array]:
    return [row[~np.isnan(row)] for row in values]


def _bootstrap(samples: Sequence[NDArray], statistic: Callable[..., Array]) -> tuple[Array, Array]:
    """95% bounds from resampling the seeds within each task.

    Plain percentiles are too narrow for few seeds, so they move out as in Hesterberg's
    expanded interval.
    """
    counts = np.array([len(sample) for sample in samples])
    if counts.min() < 2:
        unknown = np.full_like(statistic(*samples), np.nan)
        return unknown, unknown
    reach = np.sqrt(counts.sum() / (counts - 1).sum()) * special.stdtrit((counts - 1).sum(), 0.975)
    rng = np.random.default_rng(0)
    draws = statistic(*(rng.choice(sample, (RESAMPLES, len(sample))) for sample in samples))
    low, high = np.quantile(draws, special.ndtr([-reach, reach]), axis=-1)
    return low, high


def _times_drawn(seeds: NDArray[np.int64]) -> Array:
    """How often each of n seeds occurs in each draw of n."""
    starts = np.arange(0, seeds.size, seeds.shape[-1]).reshape(*seeds.shape[:-1], 1)
    counts = np.bincount((starts + seeds).ravel(), minlength=seeds.size)
    return counts.reshape(seeds.shape).astype(float)


def interquartile_mean(scores: Array) -> Interval:
    """The mean of the middle half of all runs."""

    def statistic(*tasks: Array) -> Array:
        # As `scipy.stats.trim_mean`, whose import would add a second to every report.
        runs = np.concatenate(tasks, axis=-1)
        first = runs.shape[-1] // 4
        end = runs.shape[-1] - first
        return np.partition(runs, (first, end - 1))[..., first:end].mean(axis=-1)

    tasks = _present(scores)
    return Interval(float(statistic(*tasks)), *map(float, _bootstrap(tasks, statistic)))


def improvement(scores: Array, baseline: Array) -> Interval:
    """The chance that a run beats one of the baseline's on a random task. A tie counts half.

    The two have the same seeds, which are resampled together.
    """
    pairs = zip(_present(scores), _present(baseline), strict=True)
    wins = [(np.sign(ours[:, None] - theirs) + 1) / 2 for ours, theirs in pairs]

    def statistic(*seeds: NDArray[np.int64]) -> Array:
        drawn = zip(wins, map(_times_drawn, seeds), strict=True)
        return np.mean([(n @ won * n).sum(axis=-1) / won.size for won, n in drawn], axis=0)

    seeds = [np.arange(len(won)) for won in wins]
    return Interval(float(statistic(*seeds)), *map(float, _bootstrap(seeds, statistic)))


def profile(scores: Array, thresholds: Array) -> tuple[Array, Array, Array]:
    """The fraction of runs above each threshold, and its pointwise band."""

    above = [np.less.outer(thresholds, task) / len(task) for task in _present(scores)]

    def statistic(*seeds: NDArray[np.int64]) -> Array:
        draws = np.concatenate([*map(_times_drawn, seeds)], axis=-1)
        return np.concatenate(above, axis=1) @ draws.T / len(seeds)

    seeds = [np.arange(task.shape[1]) for task in above]
    return statistic(*seeds), *_bootstrap(seeds, statistic)
