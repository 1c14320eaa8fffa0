"""The data and machines behind the runs, and the runs that are not in the scores."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from condt.envs.environment import EnvironmentSpec
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.notes import context_note
from condt.report.analysis.wording import ABSENT, number, plural
from condt.report.table import Table, frame
from condt.runs.run import Run
from condt.version import revisions


def problem_tables(grid: Grid, _: pd.DataFrame) -> Iterator[Table]:
    """The runs that are left out. Only problems.csv also has those that still count."""
    left_out = [problem for problem in grid.problems if not problem.scored]
    seeds: dict[tuple[str, ...], dict[int, None]] = {}
    for p in left_out:
        key = p.run.task, grid.run_label(p.run), p.kind, p.detail
        seeds.setdefault(key, {})[p.run.seed] = None
    # Methods with the same problem on the same seeds share a row, to keep the table short.
    methods: dict[tuple[str, ...], list[str]] = {}
    for (task, method, *problem), found in seeds.items():
        runs = f"{plural('seed', len(found))} {', '.join(map(str, found))}"
        methods.setdefault((task, runs, *problem), []).append(method)
    rows = [[task, ", ".join(labels), *rest] for (task, *rest), labels in methods.items()]
    if rows:
        cells = frame(["Task", "Method", "Runs", "Problem", "Detail"], rows)
        context = context_note(grid, (p.run.task for p in left_out), grid.plan.methods)
        yield Table("problems", "Runs that are left out", cells, [], context, 5, group_columns=1)


def tables(grid: Grid, _: pd.DataFrame) -> list[Table]:
    return [_data_table(grid), _machine_table(grid)]


def _distinct(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(texts)) or ABSENT


def _environment(env: EnvironmentSpec) -> str:
    if isinstance(env, str):
        return env
    given = [f"{key}={value}" for key, value in env.kwargs.items()]
    return ", ".join([env.id, *given, f"{env.step_limit} steps"])


def _final_episodes(run: Run) -> str:
    episodes = run.settings.evaluation.episodes
    cap = step_cap(run)
    return f"{episodes} (cap {cap})" if cap else str(episodes)


def _data_table(grid: Grid) -> Table:
    rows = []
    for task in grid.plan.tasks:
        runs = [run for run in grid.planned_runs if run.task == task]
        results = grid.results(task)
        digits = grid.raw_digits(task)
        clipped = " (clipped)" if runs[0].environment.clipped_rewards else ""
        ranges = (
            (number(r.data.return_min, digits), number(r.data.return_max, digits)) for r in results
        )
        rows.append(
            [
                grid.task_label(task),
                _environment(runs[0].env),
                runs[0].dataset.description,
                _distinct(r.data.digest[:16] for r in results),
                _distinct(f"{r.data.episodes:,}" for r in results),
                _distinct(f"{r.data.steps:,}" for r in results),
                _distinct(f"{low} to {high}{clipped}" for low, high in ranges),
                _distinct(number(r.evaluation.final.target, digits) for r in results),
                _distinct(map(_final_episodes, runs)),
            ]
        )
    header = ["Task", "Environment", "Data", "Digest", "Episodes", "Steps", "Returns", "Target"]
    header += ["Final episodes"]
    if any(result.data.changes for result in grid.scored):
        header += ["Changed on import"]
        for task, row in zip(grid.plan.tasks, rows, strict=True):
            changed = (r.data.changes_in_words for r in grid.results(task) if r.data.changes)
            row.append(_distinct(changed))
    notes = ["A digest is the start of the stored episodes' SHA-256; runs.csv has all of it."]
    context = context_note(grid, grid.plan.tasks, grid.plan.methods)
    return Table("data", "Data and evaluation", frame(header, rows), notes, context, 4)


def _machine_table(grid: Grid) -> Table:
    uses: Counter[tuple[str, ...]] = Counter()
    for result in grid.scored:
        for stage, record in (("training", result.training), ("evaluation", result.evaluation)):
            if record:
                machine = record.machine
                versions = ", ".join(map(" ".join, sorted(machine.versions.items())))
                uses[stage, machine.device, machine.precision, versions] += 1
    rows = [[*cells, str(count)] for cells, count in uses.items()]
    stages = ", ".join(f"{stage} {revision}" for stage, revision in revisions())
    header = ["Stage", "Device", "Precision", "Versions", "Runs"]
    notes = [f"Code revisions: {stages}. runs.csv has each run's commit and digest of the source."]
    context = context_note(grid, grid.plan.tasks, grid.plan.methods)
    return Table("machines", "Devices and versions", frame(header, rows), notes, context, 4)
