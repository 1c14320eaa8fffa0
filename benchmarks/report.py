"""The figures of docs/statistics.md, from simulated scores.

Run from the repository's root: python -m benchmarks.report [errors] [power] [coverage]
"""

import sys

import numpy as np
from scipy import stats

from condt.report.analysis.statistics import interquartile_mean
from support.simulation import (
    SHAPES,
    TASKS,
    any_contradicted,
    any_supported,
    normal,
    skewed,
    verdicts,
)

SEEDS = (3, 5, 10)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def errors() -> None:
    """With equal means, how often any claim is supported / contradicted: worst of 1 to 9 tasks."""
    row("Scores", *(f"{seeds} seeds" for seeds in SEEDS))
    cases = {noise.__name__: (noise, None) for noise in SHAPES}
    for name, (noise, own) in (cases | {"only the rivals skewed": (skewed, normal)}).items():
        cells = []
        for seeds in SEEDS:
            found = [verdicts(noise, seeds, TASKS[:n], 0, own) for n in range(1, 10)]
            worst = (max(map(error, found)) for error in (any_supported, any_contradicted))
            cells.append(" / ".join(f"{fraction:.1%}" for fraction in worst))
        row(name, *cells)


def power() -> None:
    """How often a true gain is supported, with normal scores and no help from pairing."""
    gains = (1, 2, 3, 5)
    row("Tasks", "Seeds", *(f"gain {gain}" for gain in gains))
    for tasks, seeds in [(1, 3), (1, 5), (1, 10), (1, 20), (3, 3), (3, 5), (4, 5), (9, 5)]:
        found = (verdicts(normal, seeds, [{"gym"}] * tasks, gain)["1"] for gain in gains)
        row(tasks, seeds, *(f"{(signs == 1).mean():.0%}" for signs in found))


def coverage() -> None:
    """How often a 95% interval contains the true interquartile mean, on 500 normal grids."""
    row("Tasks", "Seeds", "Plain percentile", "Widened")
    rng = np.random.default_rng(0)
    for tasks, seeds in [(1, 3), (1, 5), (3, 3), (3, 5), (9, 5)]:
        plain, widened = [], []
        for scores in rng.normal(size=(500, tasks, seeds)):
            draws = np.hstack([rng.choice(task, (2000, seeds)) for task in scores])
            low, high = np.quantile(stats.trim_mean(draws, 0.25, axis=1), [0.025, 0.975])
            plain.append(low < 0 < high)
            _, low, high = interquartile_mean(scores)
            widened.append(low < 0 < high)
        row(tasks, seeds, f"{np.mean(plain):.0%}", f"{np.mean(widened):.0%}")


if __name__ == "__main__":
    parts = {"errors": errors, "power": power, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        print(f"\n{parts[part].__doc__}\n")
        parts[part]()
