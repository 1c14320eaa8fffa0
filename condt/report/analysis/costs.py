"""What a run of each method costs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan

from condt.report.analysis.grid import Grid, Measure, Scored
from condt.report.analysis.statistics import estimate
from condt.spec.environments import Domain


@dataclass(frozen=True)
class Cost:
    """Means for one run. An outside baseline's training is not measured, and so is NaN."""

    domain: Domain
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


def _cost(grid: Grid, domain: Domain, method: str, tasks: list[str]) -> Cost:
    def mean(measure: Measure, method: str) -> float:
        return float(estimate(grid.values(measure, method, tasks)).value)

    def devices(*methods: str) -> list[str]:
        return devices_of(
            r for task in tasks for method in methods for r in grid.cell(task, method)
        )

    parameters, training, pretraining, evaluation = (mean(measure, method) for measure in _SPENT)

    def relative(other: str) -> float:
        base = mean(_SPENT[1], other)
        return training / base if base > 0 and len(devices(method, other)) == 1 else nan

    spent = parameters, training, pretraining, evaluation
    where, kind = "; ".join(devices(method)), grid.data_kind(tasks)
    return Cost(domain, method, *spent, relative("dt"), where, kind, relative(grid.baseline))


def devices_of(results: Iterable[Scored]) -> list[str]:
    machines = (result.training.machine for result in results if result.training)
    return sorted({f"{machine.device} ({machine.precision})" for machine in machines})
