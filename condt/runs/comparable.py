"""Which of a task's results may share a mean, in the report and in a tuning."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from condt.runs.inputs import Input, Inputs, differing, present, recorded, same
from condt.runs.result import READER, DataSummary, Evaluation, Machine, Training
from condt.runs.run import Folders, Run


@dataclass(frozen=True)
class Scored:
    """A result that has an evaluation."""

    run: Run
    data: DataSummary
    training: Training | None  # None for an external baseline
    evaluation: Evaluation

    @property
    def machines(self) -> list[Machine]:
        return [stage.machine for stage in (self.training, self.evaluation) if stage]

    @cached_property
    def inputs(self) -> Inputs:
        return recorded(self.run, self.data, self.training, self.evaluation)


@dataclass(frozen=True)
class Problem:
    run: Run
    kind: Literal["missing", "stale", "diverged", "mixed version", "not repeatable"]
    detail: str
    scored: bool = False  # whether the run still has a score in the report

    @property
    def outcome(self) -> str:
        return "counted" if self.scored else "left out"


def mixed_versions(results: list[Scored], folders: Folders) -> Iterator[Problem]:
    """The runs of one task whose inputs differ from the others'."""
    usual = _usual_inputs(results, folders)
    others_record_behaviour = any(key.kind == "behaviour" for key in usual)
    for result in results:
        run, behaviour = result.run, result.evaluation.behaviour
        for key in differing(result.inputs, usual):
            detail = f"{key} is {result.inputs[key]}, but {usual[key]} in the task's other runs"
            if key.kind == "behaviour":
                detail = f"{key} differs from that in the task's other runs"
            if _is_harmless(run, key):
                yield Problem(run, "mixed version", detail, scored=True)
            else:
                files = "result and checkpoint" if key.kind in ("episodes", "file") else "result"
                detail += f"; move its {files} away to run it again"
                yield Problem(run, "mixed version", detail)
        if behaviour and not behaviour.repeats:
            detail = f"{run.env} does not repeat from its seed, so this score does not either"
            yield Problem(run, "not repeatable", detail, scored=True)
        elif not behaviour and others_record_behaviour:
            detail = f"it does not record how {run.env} behaved, as the task's other runs do"
            yield Problem(run, "mixed version", detail, scored=True)


def _usual_inputs(results: list[Scored], folders: Folders) -> Inputs:
    """Each input's present value, so that running the others again is a fix.

    Where no run has that value, it is the most common one.
    """
    usual: Inputs = {}
    for key in dict.fromkeys(key for result in results for key in result.inputs):
        holders = [result for result in results if key in result.inputs]
        voters = [result for result in holders if _is_trusted(result, key)] or holders
        values = [result.inputs[key] for result in voters]
        here = present([key], folders.behaviour(holders[0].run)).get(key)
        if here and any(same(here, value) for value in values):
            usual[key] = here
        else:
            distinct = {repr(value): value for value in values}.values()
            usual[key] = max(distinct, key=lambda one: sum(same(one, value) for value in values))
    return usual


def _is_trusted(result: Scored, key: Input) -> bool:
    if key.kind == "episodes" and result.run.dataset.kind in ("local", "minari", "sample"):
        return result.data.reader >= READER  # an older one may have misread the user's file
    return not (key.kind == "simulator" and result.run.self_reported)


def _is_harmless(run: Run, key: Input) -> bool:
    """Whether a run that differs from the others in this input still counts."""
    if key.kind == "episodes":
        return run.dataset.kind == "collected"  # another processor collects other episodes
    if key.kind == "simulator":
        return run.self_reported  # it brings its own
    return key.kind == "rounding"
