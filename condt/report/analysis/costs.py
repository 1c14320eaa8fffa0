"""What a run of each method costs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan

import numpy as np

from condt.report.analysis.grid import Grid, Measure, Scored


@dataclass(frozen=True)
class Cost:
    """For one run. An outside baseline's training is not measured, and so is NaN."""

    domain: str
    method: str
    parameters: float
    training_seconds: float
    pretraining_seconds: float
    evaluation_seconds: float
    training_relative_to_dt: float  # NaN unless both ran on one kind of device, in one precision
    devices: str
    data_kind: str
    training_relative_to_baseline: float


_SPENT: tuple[Measure, ...] = (
    lambda result: result.training.parameters if result.training else nan,
    lambda result: result.training.seconds if result.training else nan,
    lambda result: result.training.pretrain_seconds if result.training else nan,
    lambda result: nan if result.evaluation.seconds is None else result.evaluation.seconds,
)


def costs(grid: Grid) -> Iterator[Cost]:
    for domain, planned in grid.domains.items():
        for method in grid.methods(planned):
            # A method that is only for some tasks is costed, and held against DT, on those.
            tasks = grid.common([task for task in planned if grid.planned(task, method)])[1]
            if tasks and all(grid.cell(task, method) for task in tasks):
                yield _cost(grid, domain, method, tasks)


def _cost(grid: Grid, domain: str, method: str, tasks: list[str]) -> Cost:
    def typical(measure: Measure, method: str) -> float:
        """The median over seeds, since the clock runs on while a job is paused."""
        cells = ([measure(result) for result in grid.cell(task, method)] for task in tasks)
        return float(np.mean([np.median(cell or [nan]) for cell in cells]))

    def devices(*methods: str) -> list[str]:
        return devices_of(
            r for task in tasks for method in methods for r in grid.cell(task, method)
        )

    parameters, training, pretraining, evaluation = (typical(spent, method) for spent in _SPENT)

    def relative(other: str) -> float:
        base = typical(_SPENT[1], other)
        return training / base if base > 0 and len(devices(method, other)) == 1 else nan

    spent = parameters, training, pretraining, evaluation
    where, kind = "; ".join(devices(method)), grid.data_kind(tasks)
    return Cost(domain, method, *spent, relative("dt"), where, kind, relative(grid.baseline))


def devices_of(results: Iterable[Scored]) -> list[str]:
    machines = (result.training.machine for result in results if result.training)
    return sorted({f"{machine.device} ({machine.precision})" for machine in machines})
