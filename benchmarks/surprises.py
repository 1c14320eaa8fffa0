"""Where a suite's results are not what one expects: `python -m benchmarks.surprises SUITE`.

Each table has a cell for every task and method, which is a mean over seeds.
"""

import sys
from math import nan
from statistics import fmean

from condt.report.analysis.grid import Grid, Measure, Scored
from condt.report.analysis.wording import number
from condt.report.tables.formats import Table, markdown
from condt.spec.environments import normalized_score
from condt.spec.plan import make_plan
from condt.spec.result import Episodes


def like_the_data(result: Scored, episodes: Episodes) -> float:
    """Normalized, but in Atari from clipped rewards, since the data holds no others."""
    return normalized_score(result.run.env, fmean(episodes.clipped_returns or episodes.returns))


def percent_of_data(result: Scored) -> float:
    data = normalized_score(result.run.env, result.data.return_mean)
    return 100 * like_the_data(result, result.evaluation.final) / data


def target_slope(result: Scored) -> float:
    """The rise in return from the lowest target to the highest: 1 if it follows, 0 if not."""
    low, *_, high = result.evaluation.sweep
    first, last = (fmean(end.clipped_returns or end.returns) for end in (low, high))
    return (last - first) / (high.target - low.target)


def contrast_change(result: Scored) -> float:
    """From the first record to the last, in the first phase that has the loss."""
    losses = result.training.losses if result.training else []
    values = [p.contrast for p in losses if p.contrast is not None and p.phase == losses[0].phase]
    return values[-1] - values[0] if values else nan


MEASURES: dict[str, tuple[Measure, int]] = {
    "Score, in percent of the data's mean": (percent_of_data, 0),
    "Return gained for each unit of target": (target_slope, 2),
    "Change in the contrastive loss": (contrast_change, 2),
}


def mean(grid: Grid, measure: Measure, task: str, method: str) -> float:
    return fmean([measure(result) for result in grid.cell(task, method)] or [nan])


def tables(grid: Grid) -> list[Table]:
    tasks, methods = grid.plan.tasks, grid.plan.methods
    return [
        Table(
            title,
            ["Task", *methods],
            [[t, *(number(mean(grid, measure, t, m), digits) for m in methods)] for t in tasks],
        )
        for title, (measure, digits) in MEASURES.items()
    ]


if __name__ == "__main__":
    print(markdown(tables(Grid.load(make_plan({"suite": sys.argv[1]})))))
