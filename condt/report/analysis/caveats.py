"""What qualifies a score. Each table, CSV row and verdict repeats it, since each is cited alone."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import product

from condt.report.analysis.grid import Grid
from condt.report.analysis.wording import counted, listed, number
from condt.runs.comparable import Scored
from condt.runs.run import Run

FAR = 0.5  # a fraction of the data's range of returns; the target sweep goes 0.25 beyond it
REPLAY = (
    "a replay replica is a step further from D4RL than the other replicas, since its policy and "
    "gait are new, and its returns were matched to D4RL's on purpose"
)


def of_results(grid: Grid, tasks: Iterable[str], results: Sequence[Scored]) -> list[str]:
    """A clause for each kind of caveat that these tasks or their runs have."""
    changes = grid.plan.request.changes if results else []
    runs = [result.run for result in results]
    official = [run for run in runs if run.dataset.kind == "official"]
    other_roms = [run.task for run in official if run.environment.other_rom]
    return _clauses(
        {
            "the suite's settings were changed": changes,
            "condt's source was edited": [stage for run in runs for stage in run.revisions.edited],
            REPLAY: [task for task in tasks if grid.plan.all_tasks[task].source.kind == "replay"],
            "the game's ROM is not the one that made the data": other_roms,
            "the target lies far outside the data": _far_targets(grid, results),
            "paired runs differ in precision": _unequal(results, _precision),
            "paired runs differ in their data": _unequal(results, _data),
            "a warm start adds training that no cost includes": _warm_starts(grid, results),
        }
    )


def of_tasks(grid: Grid, tasks: Iterable[str], methods: Iterable[str] = ()) -> list[str]:
    """Of these methods, or else of all the suite's. With diverged runs too."""
    names = tuple(dict.fromkeys(filter(None, methods))) or tuple(grid.plan.methods)
    return [*_of_tasks(grid, tuple(dict.fromkeys(tasks)), names)]


@lru_cache(maxsize=256)  # each row of a CSV file asks
def _of_tasks(grid: Grid, tasks: tuple[str, ...], methods: tuple[str, ...]) -> list[str]:
    diverged = []
    for task, method in product(tasks, methods):
        count = grid.diverged([task], method)
        if count:
            label = grid.labels.get(method, method)
            diverged.append(f"{counted(count, 'run')} of {label} on {task}")
    results = grid.results_of(tasks, methods)
    return of_results(grid, tasks, results) + _clauses({"some runs diverged": diverged})


def column(grid: Grid, tasks: Iterable[str], *variants: str) -> str:
    """For the column `caveats` of the CSV files, whose rows are compared across all methods."""
    return "; ".join(of_tasks(grid, tasks, [*grid.plan.methods, *variants]))


def _clauses(found: dict[str, list[str]]) -> list[str]:
    return [f"{kind} ({'; '.join(dict.fromkeys(cases))})" for kind, cases in found.items() if cases]


def _far_targets(grid: Grid, results: Sequence[Scored]) -> list[str]:
    """Where a model was asked for a return unlike any that it learned from."""
    found = []
    for result in results:
        task, low, high = result.run.task, result.data.return_min, result.data.return_max
        target = result.evaluation.final.target
        reach = FAR * (high - low)
        if not result.run.is_external and not low - reach <= target <= high + reach:
            asked, worst, best = (number(x, grid.raw_digits(task)) for x in (target, low, high))
            unit = "clipped returns" if result.run.environment.clipped_rewards else "returns"
            found.append(f"{task} asks for {asked}, but its data has {unit} of {worst} to {best}")
    return found


def _warm_starts(grid: Grid, results: Sequence[Scored]) -> list[str]:
    def history(run: Run, parent: Run) -> str:
        settings = parent.settings
        steps = settings.training.steps
        if settings.pretrains:
            steps += settings.contrast.pretrain_steps
        name = f"untuned {parent.method}" if grid.plan.tuning else parent.method
        data = "the same data" if parent.dataset.id == run.dataset.id else parent.task
        return f"{steps:,} steps of {name} on {data}"

    return [
        f"{run.base_method} follows {listed([history(run, one) for one in run.parents[::-1]])}"
        for run in (result.run for result in results)
        if run.parent
    ]


def _precision(result: Scored) -> tuple[str, ...]:
    """In training and in evaluation. An external baseline's is unknown."""
    return tuple(machine.precision for machine in result.machines) if result.training else ()


def _data(result: Scored) -> tuple[str, ...]:
    """An external baseline gets every episode, whatever the settings hold out."""
    held_out = 0 if result.run.is_external else result.run.settings.training.held_out
    text = result.data.digest[:12]
    if held_out:
        text += f" with {100 * held_out:g}% held out"
    return (text,)


def _unequal(results: Sequence[Scored], read: Callable[[Scored], tuple[str, ...]]) -> list[str]:
    """The values of `read` in which runs of one task and seed differ, with those tasks."""
    found: dict[tuple[str, int], set[tuple[str, ...]]] = {}
    for result in filter(read, results):
        found.setdefault((result.run.task, result.run.seed), set()).add(read(result))
    tasks: dict[str, dict[str, None]] = {}
    for (task, _), values in found.items():
        if len(values) > 1:
            names = listed(sorted({name for value in values for name in value}))
            tasks.setdefault(names, {})[task] = None
    return [f"{names} on {', '.join(where)}" for names, where in tasks.items()]
