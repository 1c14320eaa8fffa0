"""The paper's claims and a suite's own, and the rule that judges them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from condt.config.claims import StatedClaim
from condt.config.tasks import Task
from condt.config.yaml_files import read_yaml
from condt.envs.environment import CLAIM_SCOPES, environment
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import TAIL, Array, direction

ALPHA = 0.05  # the chance of wrongly supporting any claim of a family: the paper's, or a suite's
LEVEL = f"{1 - 2 * TAIL:.1%}"
RELEASED = "condt-released"
BEST = "best method"  # the name of a finding that is judged like a claim


@dataclass(frozen=True)
class Comparison:
    """That `method` exceeds `factor` times `rival` in some measure, or falls below it."""

    method: str
    rival: str
    measure: str = NORMALIZED  # a column of `Grid.runs`
    unit: str = "normalized points"
    factor: float = 1.0
    sign: int = 1  # -1 if lower is claimed
    tail: float = TAIL

    def differences(self, ours: Array, theirs: Array) -> Array:
        return ours - self.factor * theirs

    def finding(self, ours: Array, theirs: Array) -> NDArray[np.int64]:
        """1 for the claim, -1 against it, else 0, from two (..., tasks, seeds) arrays."""
        return self.sign * direction(self.differences(ours, theirs), self.tail)


@dataclass(frozen=True)
class Claim:
    name: str  # the paper's have numbers
    statement: str
    scopes: tuple[str, ...]  # words that select its tasks; none for all
    comparisons: tuple[Comparison, ...]
    reported: bool = False  # whether the authors give the size of the gain
    percent: float | None = None  # their mean percentage gain in raw return, over all their tasks
    remarks: tuple[str, ...] = ()
    aside: Comparison | None = None  # shown beside the verdict, without affecting it
    own: bool = False  # the suite's claim, which is named by its statement

    @property
    def is_the_papers(self) -> bool:
        return not self.own and self.name != BEST

    @property
    def title(self) -> str:
        return f"{self.name}. {self.statement}" if self.is_the_papers else self.statement

    @property
    def level(self) -> str:
        return f"{100 * (1 - 2 * self.comparisons[0].tail):.4g}%"


class _PaperClaim(StatedClaim):
    reported: bool = False
    percent: float | None = None
    remarks: tuple[str, ...] = ()
    aside: str | None = None  # another method, in the place of `better`


def _claim(name: str, given: StatedClaim, in_raw: bool, tail: float = TAIL) -> Claim:
    measure, unit = (RAW, "raw return") if in_raw else (NORMALIZED, "normalized points")
    comparisons = tuple(
        Comparison(given.better, rival, measure, unit, given.times, tail=tail)
        for rival in dict.fromkeys(given.than)
    )
    return Claim(name, given.name, tuple(given.tasks), comparisons)


def _claims_in_yaml() -> Iterator[Claim]:
    for number, entry in read_yaml(Path(__file__).with_suffix(".yaml")).items():
        given = _PaperClaim(**entry)
        claim = _claim(number, given, in_raw=given.measure == "raw")
        if given.aside:
            claim = replace(claim, aside=replace(claim.comparisons[0], method=given.aside))
        yield replace(claim, reported=given.reported, percent=given.percent, remarks=given.remarks)


PAPER_CLAIMS = (
    *_claims_in_yaml(),
    Claim(
        "8",
        "ConDT's embeddings are more alike than DT's within a return bin, and less so across bins",
        (),
        (
            Comparison("condt", "dt", "within", "cosine similarity within bins"),
            Comparison("condt", "dt", "across", "cosine similarity across bins", sign=-1),
        ),
        aside=Comparison("condt", "dt", "separation", "cosine similarity within minus across bins"),
        remarks=(
            "We chose the measure of within minus across after seeing results.",
            "ConDT multiplies its embeddings by the return, which separates them a little without "
            "any training. The table of embeddings therefore shows an untrained ConDT too.",
        ),
    ),
)


def paper_claims(methods: Sequence[str]) -> Iterator[Claim]:
    """The eight, and the first four again for the authors' code if it is among the methods."""
    yield from PAPER_CLAIMS
    if RELEASED not in methods:
        return
    for claim in PAPER_CLAIMS[:4]:
        yield replace(
            claim,
            name=f"{claim.name}-released",
            statement=f"{claim.statement}, with ConDT as in the authors' code",
            aside=None,
            comparisons=tuple(replace(one, method=RELEASED) for one in claim.comparisons),
        )


def own_claims(grid: Grid) -> Iterator[Claim]:
    """A lone task needs no common scale, so without reference scores it is judged raw."""
    stated = grid.plan.reporting.claims
    for given in stated:
        tasks = tasks_in(grid, given.tasks)
        unscaled = len(tasks) == 1 and not grid.normalizable(tasks)
        in_raw = given.measure == "raw" if given.measure else unscaled
        yield replace(_claim(given.name, given, in_raw, min(TAIL, ALPHA / len(stated))), own=True)


def tasks_in(grid: Grid, scopes: Sequence[str]) -> list[str]:
    return _select(grid.plan.tasks, scopes)


def named_tasks(grid: Grid, scopes: Sequence[str]) -> list[str]:
    """With the suite's tasks that were not chosen, and any scope that selects no task."""
    catalogue = grid.plan.catalogue
    lineage = reversed(catalogue.lineage(grid.plan.request.suite))
    listed = next(suite.tasks for suite in lineage if suite.tasks)
    tasks = {name: catalogue.tasks[name] for name in listed} | grid.plan.tasks
    return _select(tasks, scopes) + [scope for scope in scopes if not _select(tasks, [scope])]


def _select(tasks: dict[str, Task], scopes: Sequence[str]) -> list[str]:
    """A task that is merely named after one of the paper's domains or environments is not in it."""

    def is_in(scope: str, name: str) -> bool:
        task = tasks[name]
        if scope in CLAIM_SCOPES:
            return scope in (task.env, environment(task.env).domain)
        return scope in task.scopes(name)

    return [name for name in tasks if not scopes or any(is_in(s, name) for s in scopes)]
