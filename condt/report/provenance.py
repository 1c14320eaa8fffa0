"""What the runs cost, what they rest on, and which of them are not in the scores."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from math import isnan, nan

from condt.report.formats import ABSENT, Table, csv, number
from condt.report.grid import BASELINE, DOMAINS, Grid, Measure, Problem, Scored, cap
from condt.report.notes import basis, raw_digits
from condt.report.statistics import estimate
from condt.spec.environments import Domain, EnvironmentSpec
from condt.spec.identity import REVISIONS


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

    parameters, training, pretraining, evaluation = (mean(spent, method) for spent in _SPENT)
    base = mean(_SPENT[1], BASELINE)
    relative = training / base if base > 0 and len(devices(method, BASELINE)) == 1 else nan
    where = "; ".join(devices(method))
    return Cost(domain, method, parameters, training, pretraining, evaluation, relative, where)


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


def _consequence(problem: Problem) -> str:
    return "counted" if problem.scored else "left out"


def problems_csv(grid: Grid) -> str:
    rows = (
        (p.run.task, p.run.method, p.run.seed, p.kind, _consequence(p), p.detail)
        for p in grid.problems
    )
    return csv(["task", "method", "seed", "problem", "outcome", "detail"], rows)


def problem_tables(grid: Grid) -> Iterator[Table]:
    seeds: dict[tuple[str, ...], dict[int, None]] = {}
    for p in sorted(grid.problems, key=lambda problem: problem.scored):
        key = p.run.task, grid.label(p.run), p.kind, _consequence(p), p.detail
        seeds.setdefault(key, {})[p.run.seed] = None
    rows = [
        [*key[:2], f"seed{'s' * (len(found) > 1)} {', '.join(map(str, found))}", *key[2:]]
        for key, found in seeds.items()
    ]
    header = ["Task", "Method", "Runs", "Problem", "Outcome", "Detail"]
    if rows:
        yield Table("Missing, stale, diverged and mixed-version runs", header, rows, words=6)


def _distinct(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(texts)) or ABSENT


def _environment(env: EnvironmentSpec) -> str:
    if isinstance(env, str):
        return env
    given = [f"{key}={value}" for key, value in env.kwargs.items()]
    return ", ".join([env.id, *given, f"{env.step_limit} steps"])


def data_table(grid: Grid) -> Table:
    rows = []
    for task in grid.plan.tasks:
        runs, results = [run for run in grid.runs if run.task == task], grid.on(task)
        digits = raw_digits(grid, task)
        clipped = " (clipped)" * (runs[0].environment.domain == "atari")
        ranges = (
            (number(r.data.return_min, digits), number(r.data.return_max, digits)) for r in results
        )
        rows.append(
            [
                task,
                _environment(runs[0].env),
                runs[0].dataset.description,
                _distinct(r.data.digest[:16] for r in results),
                _distinct(f"{r.data.episodes:,}" for r in results),
                _distinct(f"{r.data.steps:,}" for r in results),
                _distinct(f"{low} to {high}{clipped}" for low, high in ranges),
                _distinct(number(r.evaluation.final.target, digits) for r in results),
                _distinct(
                    f"{run.settings.evaluation.episodes}" + f" (cap {cap(run)})" * bool(cap(run))
                    for run in runs
                ),
            ]
        )
    header = ["Task", "Environment", "Data", "Digest", "Episodes", "Steps", "Returns", "Target"]
    header += ["Final episodes"]
    notes = ["A digest is the start of the stored episodes' SHA-256; runs.csv has all of it."]
    return Table("Data and evaluation", header, rows, notes, words=4)


def machine_table(grid: Grid) -> Table:
    uses = Counter(
        (stage, m.device, m.precision, ", ".join(map(" ".join, sorted(m.versions.items()))))
        for r in grid.scored
        for stage, record in (("training", r.training), ("evaluation", r.evaluation))
        if record
        for m in [record.machine]
    )
    rows = [[*machine, str(count)] for machine, count in uses.items()]
    revisions = ", ".join(f"{stage} {revision}" for stage, revision in REVISIONS.items())
    header = ["Stage", "Device", "Precision", "Versions", "Runs"]
    return Table("Devices and versions", header, rows, [f"Code revisions: {revisions}."], words=4)
