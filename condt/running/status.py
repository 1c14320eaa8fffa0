"""The state of each run of a plan, read from its files, logs and locks."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from condt.running.costs import Cost
from condt.running.jobs import DONE, FAILED, STARTED
from condt.running.slots import WAITING
from condt.spec.errors import InputError
from condt.spec.files import is_locked
from condt.spec.result import Result
from condt.spec.run import Folders, Run
from condt.spec.tuning import Tuning

# A line of the trainer's log, or its start.
PROGRESS = re.compile(
    r"(?P<phase>pretrain|train) step (?P<step>\d+)/(?P<steps>\d+)(?:.* (?P<speed>\S+) steps/s)?"
)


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

    def __str__(self) -> str:
        return f"{self.state:<11}  {self.run}" + (f": {self.detail}" if self.detail else "")


def status_of(run: Run, folders: Folders) -> Status:
    if run.provisional:
        return Status(run, State.WAITING)
    if (path := folders.result(run.result_key)).exists():
        try:
            result = Result.load(path)
        except InputError as error:
            return Status(run, State.FAILED, str(error))
        if (found := result.run.result_key) != run.result_key:
            return Status(run, State.FAILED, f"{path} holds {found}. Move it away to run it again.")
        return Status(run, State.FINISHED if result.evaluation else State.DIVERGED)
    if not folders.store(run.store_key).exists():
        state, detail = _last_attempt(folders.log(run.store_key, "dataset"), "preparing its data")
        if state == State.FAILED:
            return Status(run, state, detail)
        return Status(run, State.WAITING, detail if state == State.RUNNING else "")
    if folders.trained(run).exists():
        return Status(run, *_last_attempt(folders.log(run.result_key, "evaluate"), "evaluating"))
    return Status(run, *_last_attempt(folders.log(run.training_key, "train"), "training"))


def remaining(run: Run, cost: Cost, folders: Folders) -> Cost:
    """What is left of an unfinished run's cost."""
    if folders.trained(run).exists():
        return Cost(evaluate=cost.evaluate)
    progress = PROGRESS.match(status_of(run, folders).detail)
    return cost.after(run, progress["phase"], int(progress["step"])) if progress else cost


def _last_attempt(log: Path, activity: str) -> tuple[State, str]:
    if not log.exists():
        return State.WAITING, ""
    alive = is_locked(log)
    # The attempt's first line is its time.
    lines = log.read_text("utf-8", "replace").rpartition(f"\n{STARTED}")[2].splitlines()[1:]
    if errors := [line for line in lines if line.startswith(FAILED)]:
        return State.FAILED, f"{errors[0].removeprefix(FAILED)} (log: {log})"
    if lines and lines[-1] in (WAITING, DONE):  # done, but its file has since been deleted
        return State.WAITING, ""
    progress = next((line for line in reversed(lines) if line.endswith(" left")), activity)
    if alive:
        return State.RUNNING, progress
    return State.INTERRUPTED, progress.partition(":")[0]


def tuning_choices(tuning: Tuning) -> Iterator[str]:
    for choice in tuning.choices:
        where = f"Tuning of {choice.method} on {', '.join(choice.tasks)}"
        if choice.winner:
            values = ", ".join(f"{key}={value}" for key, value in choice.winner.values.items())
            yield f"{where}: chose {values}"
        elif choice.pending:
            done = sum(one.score is not None for one in choice.candidates)
            points = len(choice.candidates)
            yield f"{where}: {done} of {points} points done; its final runs await it"


def overview(statuses: list[Status]) -> str:
    """Counts for each task, then a line for each run that is neither finished nor waiting."""
    rows: dict[str, Counter[State]] = {}
    for run, state, _ in statuses:
        rows.setdefault(run.task, Counter())[state] += 1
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
    return "\n".join([*lines, *([""] if details else []), *details])
