"""Other ways to read the same runs, which show what a finding depends on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from condt.report.analysis.evidence import Evidence, evidence_for
from condt.report.analysis.grid import Grid
from condt.runs.comparable import Scored

SNAPSHOTS = 3


class Reading(NamedTuple):
    name: str  # in robustness.csv
    subject: str  # what a finding depends on, if this reading changes it
    grid: Grid
    without: str | None = None  # a task

    def evidence(self, usual: Evidence) -> Evidence | None:
        """The same comparison, or None unless all the runs that it needs have this reading."""
        seeds = dict(zip(usual.tasks, usual.seeds, strict=True))
        seeds.pop(self.without or "", None)
        found = evidence_for(self.grid, usual.comparison, list(seeds))
        return found if found and found.seeds == list(seeds.values()) else None


def readings(grid: Grid, tasks: list[str]) -> Iterator[Reading]:
    yield Reading("at the data's best return", "the target", _rescored(grid, _at_best_return))
    yield Reading("mean of the last three snapshots", "the snapshot", _rescored(grid, _late))
    if len(tasks) > 1:
        envs = [str(grid.plan.tasks[task].env) for task in tasks]
        for task, env in zip(tasks, envs, strict=True):
            yield Reading(f"without {task}", env if envs.count(env) == 1 else task, grid, task)


def _at_best_return(result: Scored) -> float | None:
    """Atari's consistent protocol has the same target as the sweep, with more episodes."""
    if result.evaluation.consistent:
        return result.evaluation.consistent.mean_return
    swept = zip(result.run.settings.evaluation.sweep, result.evaluation.sweep, strict=False)
    return next((episodes.mean_return for fraction, episodes in swept if fraction == 1), None)


def _late(result: Scored) -> float | None:
    curve = result.evaluation.curve
    if len(curve) < SNAPSHOTS:
        return None
    earlier = [point.episodes.mean_return for point in curve[-SNAPSHOTS:-1]]
    return fmean([*earlier, result.evaluation.final.mean_return])


@lru_cache(maxsize=2)
def _rescored(grid: Grid, read: Callable[[Scored], float | None]) -> Grid:
    """With this return as each run's score. A run that lacks it is left out."""
    scored = []
    for result in grid.main_results:
        value = read(result)
        if value is not None:
            final = result.evaluation.final.model_copy(update={"returns": [value]})
            evaluation = result.evaluation.model_copy(update={"final": final})
            scored.append(replace(result, evaluation=evaluation))
    return replace(grid, scored=scored)
