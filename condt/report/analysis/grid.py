"""A plan's results, sorted into those that count and those that must be named."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from math import floor, log10
from pathlib import Path
from typing import Literal, Self

import numpy as np

from condt.config.local_code import edited
from condt.config.sources import DataKind
from condt.envs.environment import FAMILIES, environment, normalized_score
from condt.identity import REVISIONS
from condt.report.analysis.simulators import simulators, unused
from condt.report.analysis.statistics import Array
from condt.report.analysis.wording import Label
from condt.runs.plan import Plan, results_of_any_suite
from condt.runs.result import UNRECORDED, DataSummary, Evaluation, Machine, Result, Training
from condt.runs.run import Run

DOMAINS = {domain: family.title for domain, family in FAMILIES.items()}
DATA_DIGEST = "data digest"
ENVIRONMENT_CODE = "the environment's code"
MISREAD = "its file now gives other episodes; add 'reread: true' to the source to run it again"


@dataclass(frozen=True)
class Scored:
    """A result that has an evaluation."""

    run: Run
    data: DataSummary
    training: Training | None  # None for an outside baseline
    evaluation: Evaluation

    @property
    def machines(self) -> list[Machine]:
        return [stage.machine for stage in (self.training, self.evaluation) if stage]


@dataclass(frozen=True)
class Problem:
    run: Run
    kind: Literal["missing", "stale", "diverged", "mixed version"]
    detail: str
    scored: bool = False  # whether the run has a score in the report all the same

    @property
    def outcome(self) -> str:
        return "counted" if self.scored else "left out"


Measure = Callable[[Scored], float]


def raw(result: Scored) -> float:
    return result.evaluation.final.mean_return


def normalized(result: Scored) -> float:
    """NaN without reference scores."""
    return normalized_score(result.run.env, raw(result))


def cap(run: Run) -> int | None:
    """The step at which episodes were cut, if that is before the environment's own limit."""
    limit = run.settings.evaluation.step_limit
    return limit if limit and limit < run.environment.step_limit else None


def codes(results: Iterable[Scored]) -> list[str]:
    """The digests of the code that trained or evaluated these runs. Older results have none."""
    return _recorded(machine.code for result in results for machine in result.machines)


def commits(results: Iterable[Scored]) -> list[str]:
    return _recorded(machine.commit for result in results for machine in result.machines)


def _recorded(names: Iterable[str | None]) -> list[str]:
    """A run that resumed has joined its names."""
    return list(dict.fromkeys(part for name in names for part in (name or UNRECORDED).split(" + ")))


@dataclass(frozen=True)
class Grid:
    plan: Plan
    scored: list[Scored]  # in the plan's order, with the variants of a sweep
    problems: list[Problem]

    @classmethod
    def load(cls, plan: Plan) -> Self:
        candidates: dict[str, list[Scored]] = {task: [] for task in plan.tasks}
        problems = []
        current = cache(lambda: results_of_any_suite(plan))
        listed, digest = cache(_files_by_seed), cache(lambda task: _current_digest(plan, task))
        for run in plan.runs:
            if run.provisional:
                problems.append(Problem(run, "missing", "its settings await the tuning"))
                continue
            key = run.result_key
            path = plan.request.result(key)
            found = path.is_file()
            others = listed(path.parent).get(f"seed{run.seed}", set()) - {path}
            if others and others - current():
                detail = "a result with other settings, data or code is there, and is not used"
                problems.append(Problem(run, "stale", detail, scored=found))
            elif not found:
                problems.append(Problem(run, "missing", "no result yet"))
            if not found:
                continue
            result = Result.load(path)
            if result.revisions != REVISIONS or result.run.result_key != key:
                detail = f"{path.name} holds another run or revision than its name says; delete it"
                problems.append(Problem(run, "stale", detail))
            elif _may_be_misread(result) and digest(run.task) not in (None, result.data.digest):
                problems.append(Problem(run, "stale", MISREAD))
            elif result.evaluation is None or (result.training and result.training.diverged):
                trained = result.training is None or not result.training.diverged
                what = "an action" if trained else "a loss or a weight"
                problems.append(Problem(run, "diverged", f"{what} stopped being finite"))
            else:
                one = Scored(run, result.data, result.training, result.evaluation)
                candidates[run.task].append(one)
        problems += [problem for group in candidates.values() for problem in _mixed(group)]
        left_out = {str(problem.run) for problem in problems if not problem.scored}
        scored = [r for group in candidates.values() for r in group if str(r.run) not in left_out]
        order = [*filter(plan.methods.__contains__, plan.reporting.method_order), *plan.methods]
        ordered = replace(plan, methods={name: plan.methods[name] for name in order})
        return cls(ordered, scored, [*problems, *_mixed_code(scored)])

    @property
    def baseline(self) -> str:
        return self.plan.reporting.baseline

    @property
    def baseline_label(self) -> Label:
        """Its name, if the plan lacks it."""
        return self.labels.get(self.baseline, Label(self.baseline))

    @cached_property
    def runs(self) -> list[Run]:
        """The planned runs, without the variants of a sweep."""
        return [run for run in self.plan.runs if not run.is_variant]

    @cached_property
    def labels(self) -> dict[str, Label]:
        """On one line each, and with the method's name where two share a label."""
        methods = self.plan.methods.items()
        labels = {name: Label(" ".join(m.label.split()), m.latex_label) for name, m in methods}
        for name in {run.method for run in self.runs if run.self_reported}:
            labels[name] = labels[name].amid("", " (self-reported)")
        uses = Counter(labels.values())
        return {n: label.amid("", f" [{n}]" * (uses[label] > 1)) for n, label in labels.items()}

    def label(self, run: Run) -> Label:
        """Its method's label, and what a sweep changed."""
        return self.labels[run.base_method].amid("", run.method.removeprefix(run.base_method))

    def task_label(self, task: str) -> str:
        """Its name, and what it changes in its source's episodes."""
        changes = self.plan.tasks[task].changes()
        return f"{task} ({', '.join(changes)})" if changes else task

    def kinds(self, tasks: Iterable[str]) -> list[DataKind]:
        return list(dict.fromkeys(self.plan.all_tasks[task].source.describe()[0] for task in tasks))

    def data_kind(self, tasks: Iterable[str]) -> str:
        """For the column of that name."""
        return " and ".join(self.kinds(tasks))

    def referenced(self, tasks: Iterable[str]) -> list[str]:
        """Those that have reference scores, and so may enter normalized figures and claims."""
        return [task for task in tasks if environment(self.plan.tasks[task].env).has_references]

    @cached_property
    def domains(self) -> dict[str, list[str]]:
        """The planned tasks of each domain that has any."""
        homes = {name: environment(task.env).domain for name, task in self.plan.tasks.items()}
        tasks = {domain: [name for name in homes if homes[name] == domain] for domain in DOMAINS}
        return {domain: names for domain, names in tasks.items() if names}

    @cached_property
    def _cells(self) -> dict[tuple[str, str], list[Scored]]:
        cells: dict[tuple[str, str], list[Scored]] = {
            (r.task, r.method): [] for r in self.plan.runs
        }
        for result in self.scored:
            cells[result.run.task, result.run.method].append(result)
        return cells

    def cell(self, task: str, method: str) -> list[Scored]:
        return self._cells.get((task, method), [])

    def planned(self, task: str, method: str) -> bool:
        return (task, method) in self._cells

    def methods(self, tasks: Sequence[str]) -> list[str]:
        return [m for m in self.plan.methods if any(self.planned(task, m) for task in tasks)]

    def on(self, task: str) -> list[Scored]:
        return [result for method in self.plan.methods for result in self.cell(task, method)]

    def raw_digits(self, task: str) -> int:
        """Enough decimals for three figures of the task's scale."""
        facts = environment(self.plan.tasks[task].env)
        scale = facts.expert_return - facts.random_return
        if not facts.has_references:
            ends = (max(-r.data.return_min, r.data.return_max) for r in self.on(task))
            scale = max(ends, default=0) or 1
        return 0 if scale > 1000 else max(1, 2 - floor(log10(scale)))

    @property
    def key_settings(self) -> list[str]:
        """Those to show beside a score."""
        return [
            *dict.fromkeys(["training.rate", *(self.plan.tuning.grid if self.plan.tuning else ())])
        ]

    @cached_property
    def begun(self) -> list[str]:
        """The tasks that have a score."""
        return [task for task in self.plan.tasks if self.on(task)]

    def values(self, measure: Measure, method: str, tasks: Sequence[str]) -> Array:
        """(tasks, seeds), with NaN for a run that has no score."""
        values = np.full((len(tasks), len(self.plan.seeds)), np.nan)
        for row, task in enumerate(tasks):
            for result in self.cell(task, method):
                values[row, self.plan.seeds.index(result.run.seed)] = measure(result)
        return values

    def matched(
        self, measure: Measure, methods: Sequence[str], tasks: Sequence[str], least: int = 1
    ) -> tuple[list[str], Array]:
        """The tasks on which all the methods share `least` seeds, and (methods, tasks, seeds)
        values for the shared seeds alone."""
        values = np.stack([self.values(measure, method, tasks) for method in methods])
        shared = ~np.isnan(values).any(axis=0)
        kept = shared.sum(axis=1) >= least
        names = [task for task, keep in zip(tasks, kept, strict=True) if keep]
        return names, np.where(shared, values, np.nan)[:, kept]

    def comparable(self, tasks: Sequence[str]) -> list[str]:
        """The methods that an aggregate over these tasks compares: planned on all, and begun."""
        return [
            method
            for method in self.plan.methods
            if all(self.planned(task, method) for task in tasks)
            and any(self.cell(task, method) for task in tasks)
        ]

    def common(
        self, tasks: Sequence[str], among: Sequence[str] | None = None
    ) -> tuple[list[str], list[str]]:
        """The comparable methods and the tasks that all of them have, or else two empty lists."""
        methods = [m for m in self.comparable(tasks) if among is None or m in among]
        shared = [task for task in tasks if all(self.cell(task, method) for method in methods)]
        return (methods, shared) if methods and shared else ([], [])

    def unscored(self, tasks: Sequence[str], methods: Sequence[str]) -> list[Problem]:
        """One problem for each of these planned runs that has no score."""
        first: dict[str, Problem] = {}
        for problem in self.problems:
            if not problem.scored and problem.run.task in tasks and problem.run.method in methods:
                first.setdefault(str(problem.run), problem)
        return list(first.values())


def _may_be_misread(result: Result) -> bool:
    """The readers that got some files wrong are older than the record of the code."""
    stage = result.training or result.evaluation
    return stage is not None and stage.machine.code is None


def _current_digest(plan: Plan, name: str) -> str | None:
    if not plan.tasks[name].is_local:
        return None
    from condt.data.sources import current_digest

    return current_digest(plan.tasks[name], plan.request.data_dir)


def _files_by_seed(folder: Path) -> dict[str, set[Path]]:
    files: dict[str, set[Path]] = {}
    for path in folder.glob("seed*-*.json"):
        files.setdefault(path.name.partition("-")[0], set()).add(path)
    return files


def _provenance(result: Scored) -> dict[str, str]:
    facts = {DATA_DIGEST: result.data.digest[:12]} | result.evaluation.machine.versions
    if not result.run.self_reported:
        modules = result.evaluation.environment_code or {}
        facts[ENVIRONMENT_CODE] = "recorded" if modules else UNRECORDED
        facts |= {f"{ENVIRONMENT_CODE} in {file}": digest for file, digest in modules.items()}
    if result.training:
        machine = result.training.machine
        facts |= {f"{name} in training": version for name, version in machine.versions.items()}
        if result.run.settings.training.precision == "auto":  # so the hardware chose it
            facts["precision"] = machine.precision
    return facts


def _mixed(results: list[Scored]) -> Iterator[Problem]:
    """The runs of one task that differ from its majority in data, environment or libraries.

    Another simulator or dataset is another task, so such a run is left out. Another torch or
    precision only rounds differently, as does another processor that collects data: those runs are
    just named. So is a self-reported run, whose simulator is its own and has no vote.
    """
    if not results:
        return
    env, facts = results[0].run.env, [_provenance(result) for result in results]
    for name in sorted({name for fact in facts for name in fact} - unused(env)):
        known = [(r, fact[name]) for r, fact in zip(results, facts, strict=True) if name in fact]
        if len({value for _, value in known}) == 1:
            continue
        voters = [value for result, value in known if _has_a_vote(result, name)]
        [(usual, _)] = Counter(voters or [value for _, value in known]).most_common(1)
        for result, value in known:
            if value != usual:
                mend = _mend(result.run, name)
                detail = f"{name} is {value}, but {usual} in the task's other runs{mend}"
                yield Problem(result.run, "mixed version", detail, scored=not mend)


def _has_a_vote(result: Scored, fact: str) -> bool:
    """Today's code outvotes older code, so that evaluating the odd runs again mends them."""
    if fact.startswith(ENVIRONMENT_CODE):
        return bool(modules := result.evaluation.environment_code) and not edited(modules)
    return not result.run.self_reported


def _mend(run: Run, differing: str) -> str:
    """What to do about a run that cannot share a mean with the others; empty if it can."""
    # Older results record none. That shows no edit, so they keep counting.
    if differing.startswith(f"{ENVIRONMENT_CODE} in "):
        return "; move its result away to evaluate it again"
    other_data = differing == DATA_DIGEST and run.dataset.kind != "collected"
    other_simulator = differing in simulators(run.env) and not run.self_reported
    return "; delete its result to run it again" * (other_data or other_simulator)


def _mixed_code(scored: list[Scored]) -> Iterator[Problem]:
    """Every run of a mean that pools several versions of the code, since none is the right one.

    They count: most edits change no score, and one that does must raise a revision.
    """
    for _, group in groupby(scored, key=lambda result: (result.run.task, result.run.method)):
        if len(mixed := codes(cell := list(group))) > 1:
            for result in cell:
                own = " + ".join(codes([result]))
                detail = f"code is {own}, in a mean that mixes {' and '.join(mixed)}"
                yield Problem(result.run, "mixed version", detail, scored=True)
