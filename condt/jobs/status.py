"""The state of each run of a plan, read from its files and its jobs' attempts."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from condt.config.values import usual_name
from condt.errors import InputError
from condt.files import is_locked
from condt.jobs.attempts import Attempt, Progress
from condt.runs.result import Result
from condt.runs.run import Folders, Run
from condt.runs.tuning import Tuning


class State(StrEnum):
    FINISHED = auto()
    DIVERGED = auto()
    RUNNING = auto()
    INTERRUPTED = auto()
    FAILED = auto()
    WAITING = auto()


class Status(NamedTuple):
    run: Run
    state: State
    detail: str = ""
    progress: Progress | None = None  # of an unfinished training

    def __str__(self) -> str:
        return f"{self.state:<11}  {self.run}" + (f": {self.detail}" if self.detail else "")


def status_of(run: Run, folders: Folders) -> Status:
    if run.provisional:
        return Status(run, State.WAITING)
    path = folders.result(run.result_key)
    if path.exists():
        try:
            result = Result.load(path)
        except InputError as error:
            return Status(run, State.FAILED, str(error))
        found = result.run.result_key
        if found != run.result_key:
            return Status(run, State.FAILED, f"{path} holds {found}. Move it away to run it again.")
        return Status(run, State.FINISHED if result.evaluation else State.DIVERGED)
    for parent in folders.awaited(run):
        _, state, detail, _ = _unfinished(parent, folders)
        if detail:
            state = State.WAITING if state == State.RUNNING else state
            return Status(run, state, f"parent {parent}: {detail}")
    return _unfinished(run, folders)


def _unfinished(run: Run, folders: Folders) -> Status:
    if not folders.store(run.store_key).exists():
        data = _last_attempt(run, folders.log(run.store_key, "dataset"), "preparing its data")
        if data.state == State.FAILED:
            return data
        if data.state == State.RUNNING:
            return data._replace(state=State.WAITING)
    rule = _last_attempt(run, folders.log(run.result_key, "rule"), "its rule")
    if rule.state != State.WAITING:  # a baseline's rule, or a check
        return rule
    if folders.trained(run).exists():
        return _last_attempt(run, folders.log(run.result_key, "evaluate"), "evaluating")
    return _last_attempt(run, folders.log(run.training_key, "train"), "training")


def _last_attempt(run: Run, log: Path, activity: str) -> Status:
    attempt = Attempt.load(log)
    if not attempt or attempt.waiting:
        return Status(run, State.WAITING)
    progress = attempt.progress
    if attempt.error:
        return Status(run, State.FAILED, attempt.error, progress)
    if is_locked(attempt.lock):
        return Status(run, State.RUNNING, attempt.message or activity, progress)
    place = f"{progress.phase} step {progress.step}" if progress else activity
    return Status(run, State.INTERRUPTED, place, progress)


def tuning_choices(tuning: Tuning) -> Iterator[str]:
    for choice in tuning.choices:
        where = f"Tuning of {choice.method} on {', '.join(choice.tasks)}"
        if choice.winner:
            chosen = choice.winner.values.items()
            values = ", ".join(f"{usual_name(key)}={value}" for key, value in chosen)
            yield f"{where}: chose {values}"
        elif choice.pending:
            done = sum(one.score is not None for one in choice.candidates)
            points = len(choice.candidates)
            yield f"{where}: {done} of {points} points done; its final runs await it"


def overview(statuses: list[Status]) -> str:
    """Counts for each task, then a line for each run that is neither finished nor waiting."""
    rows: dict[str, Counter[State]] = {}
    for status in statuses:
        rows.setdefault(status.run.task, Counter())[status.state] += 1
    rows["all tasks"] = sum(rows.values(), Counter())
    width = max(map(len, rows))
    lines = ["  ".join([" " * width, *State])]
    for task, counts in rows.items():
        cells = (f"{counts[state] or '.':>{len(state)}}" for state in State)
        lines.append("  ".join([f"{task:<{width}}", *cells]))
    listed = (State.RUNNING, State.INTERRUPTED, State.DIVERGED, State.FAILED)
    details = [str(status) for state in listed for status in statuses if status.state == state]
    data = {s.run.task: s.detail for s in statuses if s.state == State.WAITING and s.detail}
    details += [f"{State.WAITING:<11}  {task}: {detail}" for task, detail in data.items()]
    if details:
        lines += ["", *details]
    return "\n".join(lines)
