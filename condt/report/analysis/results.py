"""Reading a plan's results, and deciding which of them count."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

from condt.config.sources import FileSource, MinariSource
from condt.errors import InputError
from condt.runs.comparable import Problem, Scored, mixed_versions
from condt.runs.inputs import differing, episodes
from condt.runs.plan import Plan
from condt.runs.result import PLACEHOLDERS, READER, UNRECORDED, Result
from condt.runs.run import Run


class FileNow(NamedTuple):
    """What a user's file gives now. It has no digest and no refusal if the file is not here."""

    digest: str | None = None
    refusal: str | None = None
    has_placeholders: bool = False  # an older reader gave them to rules as final observations


def code_versions(results: Iterable[Scored]) -> list[str]:
    """The digests of the code that trained or evaluated these runs."""
    return _distinct(machine.code for result in results for machine in result.machines)


def commits(results: Iterable[Scored]) -> list[str]:
    return _distinct(machine.commit for result in results for machine in result.machines)


def _distinct(names: Iterable[str | None]) -> list[str]:
    """A resumed run records several names, joined by " + ". An old result records none."""
    recorded = (name or UNRECORDED for name in names)
    return list(dict.fromkeys(part for name in recorded for part in name.split(" + ")))


def read_results(plan: Plan) -> tuple[list[Scored], list[Problem]]:
    """The results that count, in the plan's order, and what is wrong with any run."""
    by_task: dict[str, list[Scored]] = {task: [] for task in plan.tasks}
    problems = []
    read_again = cache(partial(_read_again, plan))
    for run in plan.runs:
        found = _read(run, plan, read_again)
        if isinstance(found, Problem):
            problems.append(found)
        else:
            by_task[run.task].append(found)
    for results in by_task.values():
        problems += mixed_versions(results, plan.request)
    left_out = {str(problem.run) for problem in problems if not problem.scored}
    scored = [r for results in by_task.values() for r in results if str(r.run) not in left_out]
    return scored, problems


def _read(run: Run, plan: Plan, read_again: Callable[[str], FileNow]) -> Scored | Problem:
    if run.provisional:
        return Problem(run, "missing", "its settings await the tuning")
    path = plan.request.result(run.result_key)
    if not path.is_file():
        return Problem(run, "missing", "no result yet")
    result = Result.load(path)
    if result.revisions != run.revisions or result.run.result_key != run.result_key:
        detail = f"{path.name} holds a run or revision that does not match its name; delete it"
        return Problem(run, "stale", detail)
    if result.data.reader < READER and plan.tasks[run.task].is_local:
        digest, refusal, has_placeholders = read_again(run.task)
        if refusal:
            return Problem(run, "stale", f"its data file is now refused: {refusal}")
        differs = digest and differing(episodes(run, result.data.digest), episodes(run, digest))
        if differs or (has_placeholders and run.is_external):
            detail = "its data file now gives other episodes; move the task's files away"
            return Problem(run, "stale", f"{detail} to run it again")
    if result.training and result.training.diverged:
        return Problem(run, "diverged", "a loss or a weight stopped being finite")
    if result.evaluation is None:
        return Problem(run, "diverged", "an action stopped being finite")
    return Scored(run, result.data, result.training, result.evaluation)


def _read_again(plan: Plan, name: str) -> FileNow:
    from condt.data.sources import current_digest

    task = plan.tasks[name]
    assert isinstance(task.source, FileSource | MinariSource)
    changes = Counter[str]()
    try:
        digest = current_digest(task, plan.request.data_dir, changes)
        return FileNow(digest, has_placeholders=PLACEHOLDERS in changes)
    except InputError as error:  # a report may be shared, so it names no folder
        folder = r"\S*/(?=\S*" + re.escape(task.source.path.name) + ")"
        return FileNow(refusal=re.sub(folder, "", str(error)))
