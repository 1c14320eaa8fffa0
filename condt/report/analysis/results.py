"""Reading a plan's results, and deciding which of them count."""

import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from condt.config.sources import FileSource, MinariSource
from condt.errors import InputError
from condt.runs.comparable import Problem, Scored, mixed_versions
from condt.runs.plan import Plan, results_of_any_suite
from condt.runs.result import UNRECORDED, Result

MISREAD = (
    "it was trained on other episodes than the data file now gives; "
    "add '{}' to the task's source to train it again"
)


def code_versions(results: Iterable[Scored]) -> list[str]:
    """The digests of the code that trained or evaluated these runs."""
    return _distinct(machine.code for result in results for machine in result.machines)


def commits(results: Iterable[Scored]) -> list[str]:
    return _distinct(machine.commit for result in results for machine in result.machines)


def _distinct(names: Iterable[str | None]) -> list[str]:
    """A resumed run records several names, joined by " + ". An old result records none."""
    return list(dict.fromkeys(part for name in names for part in (name or UNRECORDED).split(" + ")))


def read_results(plan: Plan) -> tuple[list[Scored], list[Problem]]:
    """The results that count, in the plan's order, and what is wrong with any run."""
    by_task: dict[str, list[Scored]] = {task: [] for task in plan.tasks}
    problems = []
    current = cache(lambda: results_of_any_suite(plan))
    files_in, misread = cache(_files_by_seed), cache(partial(_misread, plan))
    for run in plan.runs:
        if run.provisional:
            problems.append(Problem(run, "missing", "its settings await the tuning"))
            continue
        key = run.result_key
        path = plan.request.result(key)
        found = path.is_file()
        others = files_in(path.parent).get(f"seed{run.seed}", set()) - {path}
        if others and others - current():
            detail = "a result with other settings, data or code is there, and is not used"
            problems.append(Problem(run, "stale", detail, scored=found))
        elif not found:
            problems.append(Problem(run, "missing", "no result yet"))
        if not found:
            continue
        result = Result.load(path)
        if result.revisions != run.revisions or result.run.result_key != key:
            detail = f"{path.name} holds a run or revision that does not match its name; delete it"
            problems.append(Problem(run, "stale", detail))
        elif _may_be_misread(result) and (fault := misread(run.task, result.data.digest)):
            problems.append(Problem(run, "stale", fault))
        elif result.training and result.training.diverged:
            problems.append(Problem(run, "diverged", "a loss or a weight stopped being finite"))
        elif result.evaluation is None:
            problems.append(Problem(run, "diverged", "an action stopped being finite"))
        else:
            by_task[run.task].append(Scored(run, result.data, result.training, result.evaluation))
    for results in by_task.values():
        problems += mixed_versions(results, plan.request)
    left_out = {str(problem.run) for problem in problems if not problem.scored}
    scored = [r for results in by_task.values() for r in results if str(r.run) not in left_out]
    return scored, problems


def _may_be_misread(result: Result) -> bool:
    """The readers that misread some files kept no record of what they changed."""
    return result.data.changes is None


def _misread(plan: Plan, name: str, digest: str) -> str | None:
    """Why results on these episodes cannot count, if the user's file is here to show it."""
    if not isinstance(source := plan.tasks[name].source, FileSource | MinariSource):
        return None
    from condt.data.sources import current_digest

    try:
        current = current_digest(plan.tasks[name], plan.request.data_dir)
    except InputError as error:  # a report may be shared, so it names no folder
        cause = re.sub(r"\S*/(?=\S*" + re.escape(source.path.name) + ")", "", str(error))
        return f"its data file is now refused: {cause}"
    return None if current in (None, digest) else MISREAD.format(source.reread_line)


def _files_by_seed(folder: Path) -> dict[str, set[Path]]:
    files: dict[str, set[Path]] = {}
    for path in folder.glob("seed*-*.json"):
        files.setdefault(path.name.partition("-")[0], set()).add(path)
    return files
