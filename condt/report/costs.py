"""What a run of each method costs."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from math import isnan, nan

from condt.report.formats import ABSENT, Table, csv, number
from condt.report.grid import BASELINE, DOMAINS, Grid, Measure, Scored
from condt.report.notes import basis
from condt.report.statistics import estimate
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
        return _devices(r for task in tasks for method in methods for r in grid.cell(task, method))

    parameters, training, pretraining, evaluation = (mean(measure, method) for measure in _SPENT)
    base = mean(_SPENT[1], BASELINE)
    relative = training / base if base > 0 and len(devices(method, BASELINE)) == 1 else nan
    where = "; ".join(devices(method))
    spent = parameters, training, pretraining, evaluation
    return Cost(domain, method, *spent, relative, where, grid.data_kind(tasks))


def _devices(results: Iterable[Scored]) -> list[str]:
    machines = (result.training.machine for result in results if result.training)
    return sorted({f"{machine.device} ({machine.precision})" for machine in machines})


def costs_csv(found: list[Cost]) -> str:
    return csv(list(Cost.__annotations__), map(astuple, found))


def cost_tables(grid: Grid, found: list[Cost]) -> Iterator[Table]:
    rows = [
        [DOMAINS[cost.domain], grid.labels[cost.method]]
        + [ABSENT if isnan(cost.parameters) else f"{cost.parameters:,.0f}"]
        + [number(seconds) for seconds in astuple(cost)[3:6]]
        + [number(cost.training_relative_to_dt, 2)]
        for cost in found
    ]
    header = ["Domain", "Method", "Parameters", "Training (s)", "of it, pre-training"]
    header += ["Evaluation (s)", "Training / DT's"]
    notes = [
        basis(grid, list(grid.plan.tasks)),
        "Means for one run, by the clock, so other jobs on the machine count too.",
    ]
    if devices := "; ".join(_devices(grid.scored)):
        notes.append(f"Trained on {devices}. No ratio is given across devices or precisions.")
    if any(run.outside for run in grid.runs):
        notes.append("An outside baseline's training is not measured.")
    if rows:
        yield Table("Cost of a run", header, rows, notes, words=2)
