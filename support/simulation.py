"""The verdict rule on many simulated grids at once."""

from functools import cache

import numpy as np

from condt.report.analysis.claims import RELEASED, paper_claims

GRIDS = 2000
# Tasks are dealt to the domains in turn, so that as many claims as possible are judged.
TASKS = [{"atari", "qbert"}, {"gym"}, {"adroit"}] + [{"atari"}, {"gym"}, {"adroit"}] * 2


def normal(rng, shape):
    return rng.normal(size=shape)


def skewed(rng, shape):
    return (rng.lognormal(size=shape) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))


def two_peaked(rng, shape):
    """A run learns or does not, with almost no noise besides: the worst case for a t-test."""
    return rng.choice([-1.0, 1.0], shape) + rng.normal(0, 0.02, shape)


def one_wild_task(rng, shape):
    """Each domain's first task has two peaks, and the others barely vary."""
    values = 0.02 * normal(rng, shape)
    values[:, :3] = two_peaked(rng, values[:, :3].shape)
    return values


SHAPES = [normal, skewed, two_peaked, one_wild_task]


def verdicts(noise, seeds, tasks, gain=0.0, own_noise=None):
    """For each claim that can be judged, 1, 0 or -1 on each grid.

    `tasks` has each task's scopes. ConDT leads by `gain` deviations, and may have `own_noise`.
    """
    rng = np.random.default_rng([seeds, len(tasks)])
    levels = np.linspace(30, 90, len(tasks))[:, None]

    @cache
    def values(method, measure):
        ours = method in ("condt", RELEASED)
        draw = own_noise if ours and own_noise else noise
        return levels + 10 * (draw(rng, (GRIDS, len(tasks), seeds)) + gain * ours)

    found = {}
    for claim in paper_claims([RELEASED]):
        rows = [i for i, scopes in enumerate(tasks) if scopes >= {*claim.scopes}]
        if rows:
            findings = [
                comparison.finding(
                    *(
                        values(m, comparison.measure)[:, rows]
                        for m in (comparison.method, comparison.rival)
                    )
                )
                for comparison in claim.comparisons
            ]
            found[claim.name] = np.min(findings, axis=0)  # the weakest part decides
    return found


def any_supported(found):
    return np.any([signs == 1 for signs in found.values()], axis=0).mean()


def any_contradicted(found):
    """But for claim 4, which is false where the methods are equal."""
    signs = [signs for name, signs in found.items() if not name.startswith("4")]
    return (np.array(signs) == -1).any(axis=0).mean()
