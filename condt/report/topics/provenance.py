"""The data and machines behind the runs, and the runs that are not in the scores."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from condt.envs.environment import EnvironmentSpec
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.notes import suite_and_data
from condt.report.analysis.wording import ABSENT, number, plural
from condt.report.table import Table, frame
from condt.runs.result import UNRECORDED
from condt.runs.run import Run
from condt.version import revisions


def problem_tables(grid: Grid, _: pd.DataFrame) -> Iterator[Table]:
    seeds: dict[tuple[str, ...], dict[int, None]] = {}
    for p in sorted(grid.problems, key=lambda problem: problem.scored):
        key = p.run.task, grid.run_label(p.run), p.kind, p.outcome, p.detail
        seeds.setdefault(key, {})[p.run.seed] = None
    # Methods with the same problem on the same seeds share a row, to keep the table short.
    methods: dict[tuple[str, ...], list[str]] = {}
    for (task, method, *problem), found in seeds.items():
        runs = f"{plural('seed', len(found))} {', '.join(map(str, found))}"
        methods.setdefault((task, runs, *problem), []).append(method)
    rows = [[task, ", ".join(labels), *rest] for (task, *rest), labels in methods.items()]
    header = ["Task", "Method", "Runs", "Problem", "Outcome", "Detail"]
    if rows:
        notes = [suite_and_data(grid, (problem.run.task for problem in grid.problems))]
        title = "Runs with a problem"
        yield Table("problems", title, frame(header, rows), notes, text_columns=6, group_columns=1)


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
    notes = [
        suite_and_data(grid, grid.plan.tasks),
        "A digest is the start of the stored episodes' SHA-256; runs.csv has all of it.",
    ]
    return Table("data", "Data and evaluation", frame(header, rows), notes, text_columns=4)


def _machine_table(grid: Grid) -> Table:
    uses: Counter[tuple[str, ...]] = Counter()
    for result in grid.scored:
        for stage, record in (("training", result.training), ("evaluation", result.evaluation)):
            if record:
                machine = record.machine
                source = machine.code or UNRECORDED, machine.commit or UNRECORDED
                versions = ", ".join(map(" ".join, sorted(machine.versions.items())))
                uses[stage, machine.device, machine.precision, *source, versions] += 1
    rows = [[*cells, str(count)] for cells, count in uses.items()]
    stages = ", ".join(f"{stage} {revision}" for stage, revision in revisions())
    header = ["Stage", "Device", "Precision", "Code", "Commit", "Versions", "Runs"]
    notes = [
        suite_and_data(grid, grid.plan.tasks),
        f"Code is a digest of the source that decides results. Code revisions: {stages}.",
    ]
    return Table("machines", "Devices and versions", frame(header, rows), notes, text_columns=6)
