"""Where a suite's results are not what one expects: `python -m benchmarks.surprises SUITE`.

Each table has a cell for every task and method, which is a mean over seeds.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from math import nan
from statistics import fmean

import numpy as np

from condt.data.sources.collect import play
from condt.envs.environment import environment
from condt.envs.make import make_env
from condt.report.analysis.grid import Grid
from condt.report.analysis.wording import number
from condt.report.table import Table, frame, markdown
from condt.runs.comparable import Scored
from condt.runs.plan import make_plan
from condt.runs.result import Episodes

# Here random play earns rewards above 1, so the reference score is not a sum of clipped ones.
LARGE_REWARDS = ("qbert", "seaquest")
Measure = Callable[[Scored], float]


@cache
def clipped_random_return(name: str) -> float:
    spec = environment(name)
    noise = np.random.default_rng(0)
    with make_env(name) as env:
        episodes = (
            play(env, lambda _, rng: rng.integers(spec.actions), start, noise, spec.step_limit)
            for start in range(30)
        )
        return fmean(np.clip(episode.rewards, -1, 1).sum() for episode in episodes)


def return_in_data_units(episodes: Episodes) -> float:
    return fmean(episodes.clipped_returns or episodes.returns)


def percent_of_data(result: Scored) -> float:
    """Random play is 0, and the data's mean 100."""
    env, floor = result.run.env, result.run.environment.random_return
    if isinstance(env, str) and env in LARGE_REWARDS:
        floor = clipped_random_return(env)
    gain = return_in_data_units(result.evaluation.final) - floor
    return 100 * gain / (result.data.return_mean - floor)


def target_slope(result: Scored) -> float:
    """The rise in return from the lowest target to the highest: 1 if it follows, 0 if not."""
    low, *_, high = result.evaluation.sweep
    return (return_in_data_units(high) - return_in_data_units(low)) / (high.target - low.target)


def contrast_change(result: Scored) -> float:
    """From the first record to the last, in the first phase that has the loss."""
    losses = result.training.losses if result.training else []
    values = [p.contrast for p in losses if p.contrast is not None and p.phase == losses[0].phase]
    return values[-1] - values[0] if values else nan


MEASURES: dict[str, tuple[Measure, int]] = {
    "Score, where random play is 0 and the data's mean 100": (percent_of_data, 0),
    "Return gained for each unit of target": (target_slope, 2),
    "Change in the contrastive loss": (contrast_change, 2),
}


def mean(grid: Grid, measure: Measure, task: str, method: str) -> float:
    return fmean([measure(result) for result in grid.results(task, method)] or [nan])


def tables(grid: Grid) -> Iterator[Table]:
    tasks, methods = grid.plan.tasks, grid.plan.methods
    for title, (measure, digits) in MEASURES.items():
        rows = [[t, *(number(mean(grid, measure, t, m), digits) for m in methods)] for t in tasks]
        yield Table(measure.__name__, title, frame(["Task", *methods], rows))


if __name__ == "__main__":
    print(markdown(tables(Grid.load(make_plan({"suite": sys.argv[1]})))))
