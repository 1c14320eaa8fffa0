"""A suite's results as a grid of tasks, methods and seeds, with a DataFrame of its runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import floor, log10, nan
from typing import Self

import numpy as np
import pandas as pd

from condt.config.sources import DataKind
from condt.envs.environment import FAMILIES, Environment, environment, normalized_score
from condt.report.analysis.results import code_versions, commits, read_results
from condt.report.analysis.statistics import FEWEST_PAIRS, Array, seed_counts
from condt.report.analysis.wording import Label
from condt.runs.comparable import Problem, Scored
from condt.runs.plan import Plan
from condt.runs.run import Run

RAW, NORMALIZED = "raw_return", "normalized_score"  # the latter is NaN without reference scores


@dataclass(frozen=True, eq=False)  # hashed by identity, so that topics can cache on it
class Grid:
    plan: Plan
    scored: list[Scored]  # in the plan's order, with the variants of a sweep
    problems: list[Problem]

    @classmethod
    def load(cls, plan: Plan) -> Self:
        order = [*filter(plan.methods.__contains__, plan.reporting.method_order), *plan.methods]
        ordered = replace(plan, methods={name: plan.methods[name] for name in order})
        return cls(ordered, *read_results(plan))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each of `scored`: the columns of runs.csv but `caveats`, and EXTRA_COLUMNS."""
        columns = _csv_columns(self) | EXTRA_COLUMNS
        rows = [[read(result) for read in columns.values()] for result in self.scored]
        return pd.DataFrame(rows, columns=list(columns))

    @cached_property
    def planned_runs(self) -> list[Run]:
        """Without the variants of a sweep."""
        return [run for run in self.plan.runs if not run.is_variant]

    @cached_property
    def _rows(self) -> dict[tuple[str, str], list[int]]:
        """For each planned task and method, its positions in `scored` and in `runs`."""
        rows: dict[tuple[str, str], list[int]] = {(r.task, r.method): [] for r in self.plan.runs}
        for row, result in enumerate(self.scored):
            rows[result.run.task, result.run.method].append(row)
        return rows

    def results(self, task: str, method: str | None = None) -> list[Scored]:
        """Of one method, or else of all methods but the variants of a sweep."""
        methods = [method] if method else self.plan.methods
        return [self.scored[row] for m in methods for row in self._rows.get((task, m), ())]

    def results_of(self, tasks: Iterable[str], methods: Iterable[str]) -> list[Scored]:
        cells = product(tasks, dict.fromkeys(methods))
        return [result for cell in cells for result in self.results(*cell)]

    def values(self, column: str, method: str, tasks: Sequence[str]) -> Array:
        """A column of `runs` as (tasks, seeds), with NaN for a run that has no score."""
        numbers = self.runs[column].to_numpy(float)
        values = np.full((len(tasks), len(self.plan.seeds)), np.nan)
        for index, task in enumerate(tasks):
            for row in self._rows.get((task, method), ()):
                values[index, self.plan.seeds.index(self.scored[row].run.seed)] = numbers[row]
        return values

    def paired(
        self, column: str, methods: Sequence[str], tasks: Sequence[str], min_seeds: int = 1
    ) -> tuple[list[str], Array]:
        """The tasks on which all the methods share `min_seeds` seeds, and (methods, tasks, seeds)
        values for the shared seeds alone."""
        values = np.stack([self.values(column, method, tasks) for method in methods])
        shared = ~np.isnan(values).any(axis=0)
        kept = shared.sum(axis=1) >= min_seeds
        names = [task for task, keep in zip(tasks, kept, strict=True) if keep]
        return names, np.where(shared, values, np.nan)[:, kept]

    def pairs(
        self, column: str, method: str, rival: str, tasks: Sequence[str]
    ) -> tuple[list[str], Array]:
        """The runs behind every comparison of two methods, as `paired` gives them.

        One pair shows no noise, so its task is left out if the other tasks allow a verdict.
        """
        used, values = self.paired(column, [method, rival], tasks, min_seeds=2)
        enough = seed_counts(values[0]).sum() >= FEWEST_PAIRS
        return (used, values) if enough else self.paired(column, [method, rival], tasks)

    def environment(self, task: str) -> Environment:
        return environment(self.plan.tasks[task].env)

    @cached_property
    def domains(self) -> dict[str, list[str]]:
        """The planned tasks of each domain that has any."""
        tasks: dict[str, list[str]] = {domain: [] for domain in FAMILIES}
        for task in self.plan.tasks:
            tasks[self.environment(task).domain].append(task)
        return {domain: names for domain, names in tasks.items() if names}

    @cached_property
    def scored_tasks(self) -> list[str]:
        return [task for task in self.plan.tasks if self.results(task)]

    @cached_property
    def main_results(self) -> list[Scored]:
        """Without the variants of a sweep, by task and then in the report's order of methods."""
        return [result for task in self.plan.tasks for result in self.results(task)]

    def normalizable(self, tasks: Iterable[str]) -> list[str]:
        """The tasks that have reference scores."""
        return [task for task in tasks if self.environment(task).has_references]

    def is_planned(self, task: str, method: str) -> bool:
        return (task, method) in self._rows

    def methods(self, tasks: Sequence[str]) -> list[str]:
        """The methods that are planned on any of these tasks."""
        return [m for m in self.plan.methods if any(self.is_planned(task, m) for task in tasks)]

    def common(
        self, tasks: Sequence[str], column: str = NORMALIZED
    ) -> tuple[list[str], dict[str, Array]]:
        """The tasks of an average, and the (tasks, seeds) values of each method that has them.

        A method's values are its `pairs` with the baseline. Where methods differ in their tasks,
        the set with the most pairs wins, so one method that is ahead or behind changes no average.
        """
        methods = [m for m in self.plan.methods if all(self.is_planned(t, m) for t in tasks)]
        runs = {m: seed_counts(self.values(column, m, tasks)).sum() for m in methods}
        methods = [method for method in methods if runs[method]]
        if not methods:
            return [], {}
        sound = [method for method in methods if not self.diverged(tasks, method)] or methods
        base = self.baseline if self.baseline in sound else max(sound, key=runs.__getitem__)
        pairs = {method: self.pairs(column, method, base, tasks) for method in sound}
        counts = {method: seed_counts(values[0]).sum() for method, (_, values) in pairs.items()}
        rivals = [method for method in sound if method != base and counts[method]]

        def pairs_on_its_tasks(method: str) -> tuple[int, int]:
            alike = (rival for rival in rivals if pairs[rival][0] == pairs[method][0])
            return sum(counts[rival] for rival in alike), counts[method]

        used, (_, of_base) = pairs[max(rivals, key=pairs_on_its_tasks, default=base)]
        found = {}
        for method in methods:
            names, (ours, _) = self.pairs(column, method, base, used)
            if method == base:
                found[method] = of_base
            elif names == used:
                found[method] = ours
        return used, found

    def averaged(self, column: str) -> list[str]:
        """The tasks of every domain's average."""
        return [task for tasks in self.domains.values() for task in self.common(tasks, column)[0]]

    def unscored(self, tasks: Sequence[str], methods: Sequence[str]) -> list[Problem]:
        """One problem for each of these planned runs that has no score."""
        first: dict[str, Problem] = {}
        for problem in self.problems:
            if not problem.scored and problem.run.task in tasks and problem.run.method in methods:
                first.setdefault(str(problem.run), problem)
        return list(first.values())

    @cached_property
    def _diverged(self) -> Counter[tuple[str, str]]:
        return Counter((p.run.task, p.run.method) for p in self.problems if p.kind == "diverged")

    def diverged(self, tasks: Sequence[str], *methods: str) -> int:
        """How many of these runs diverged. A mean of the others flatters their method."""
        return sum(self._diverged[task, method] for task in tasks for method in methods)

    @property
    def baseline(self) -> str:
        return self.plan.reporting.baseline

    @property
    def baseline_label(self) -> Label:
        """The baseline's name stands in if the plan lacks it."""
        return self.labels.get(self.baseline, Label(self.baseline))

    @cached_property
    def labels(self) -> dict[str, Label]:
        """On one line each, and with the method's name where two share a label."""
        methods = self.plan.methods.items()
        labels = {name: Label(" ".join(m.label.split()), m.latex_label) for name, m in methods}
        for name in {run.method for run in self.planned_runs if run.self_reported}:
            labels[name] = Label.of(labels[name], " (self-reported)")
        uses = Counter(labels.values())
        for name, label in labels.items():
            if uses[label] > 1:
                labels[name] = Label.of(label, f" [{name}]")
        return labels

    def run_label(self, run: Run) -> Label:
        """The method's label, and what a sweep changed."""
        changed = run.shown_method.removeprefix(run.base_method)
        return Label.of(self.labels[run.base_method], changed)

    def task_label(self, task: str) -> str:
        """The task's name, and what it changes in its source's episodes."""
        changes = self.plan.tasks[task].changes()
        return f"{task} ({', '.join(changes)})" if changes else task

    def data_kinds(self, tasks: Iterable[str]) -> list[DataKind]:
        return list(dict.fromkeys(self.plan.all_tasks[task].source.describe()[0] for task in tasks))

    def data_kind(self, tasks: Iterable[str]) -> str:
        """For the column of that name, which every CSV file of scores has."""
        return " and ".join(self.data_kinds(tasks))

    def raw_digits(self, task: str) -> int:
        """Enough decimals for three significant figures at the scale of the task's returns."""
        env = self.environment(task)
        scale = env.expert_return - env.random_return
        if not env.has_references:
            ends = (max(-r.data.return_min, r.data.return_max) for r in self.results(task))
            scale = max(ends, default=0) or 1
        return 0 if scale > 1000 else max(1, 2 - floor(log10(scale)))


def step_cap(run: Run) -> int | None:
    """The step at which episodes were cut, if that is before the environment's own limit."""
    limit = run.settings.evaluation.step_limit
    return limit if limit and limit < run.environment.step_limit else None


def reward_kind(run: Run) -> str:
    return "clipped" if run.environment.clipped_rewards else "raw"


def _consistent_return(result: Scored) -> float:
    episodes = result.evaluation.consistent
    return episodes.mean_return if episodes else nan


def _csv_columns(grid: Grid) -> dict[str, Callable[[Scored], object]]:
    """The columns of runs.csv, to which `frames.runs` adds the caveats. Add new ones at the end."""
    columns: dict[str, Callable[[Scored], object]] = {
        "task": lambda r: r.run.task,
        "method": lambda r: r.run.method,
        "seed": lambda r: r.run.seed,
        RAW: lambda r: r.evaluation.final.mean_return,
        NORMALIZED: lambda r: normalized_score(r.run.env, r.evaluation.final.mean_return),
        "label": lambda r: str(grid.run_label(r.run)),
        "domain": lambda r: r.run.environment.domain,
        "env": lambda r: str(r.run.env),
        "episodes": lambda r: len(r.evaluation.final.returns),
        "target": lambda r: r.evaluation.final.target,
        "capped_at": lambda r: step_cap(r.run),
        "consistent_raw_return": _consistent_return,
        "consistent_target": lambda r: r.evaluation.consistent and r.evaluation.consistent.target,
        "data_kind": lambda r: r.run.dataset.kind,
        "data_description": lambda r: r.run.dataset.description,
        "data_return_mean": lambda r: r.data.return_mean,
        "data_rewards": lambda r: reward_kind(r.run),
        "data_digest": lambda r: r.data.digest,
        "parameters": lambda r: r.training and r.training.parameters,
        "training_seconds": lambda r: r.training and r.training.seconds,
        "evaluation_seconds": lambda r: r.evaluation.seconds,
        "device": lambda r: r.training and r.training.machine.device,
        "precision": lambda r: r.training and r.training.machine.precision,
        "self_reported": lambda r: r.run.self_reported,
        "result": lambda r: f"{r.run.result_key}.json",
        "code": lambda r: " + ".join(code_versions([r])),
        "commit": lambda r: " + ".join(commits([r])),
        "data_changes": lambda r: ", ".join(grid.plan.tasks[r.run.task].changes()),
        "learning_rate": lambda r: None if r.run.is_external else r.run.settings.training.rate,
    }
    if any(r.data.changes for r in grid.scored):
        columns["import_changes"] = lambda r: r.data.changes_in_words
    return columns


def similarity(result: Scored, trained: bool) -> Array:
    """The embeddings' cosine similarity as (bins, bins), with NaN where a bin has too few steps."""
    probe = result.evaluation.probe
    if not probe:
        return np.full((1, 1), np.nan)
    return np.array((probe.trained if trained else probe.untrained).similarity, dtype=float)


def _mean_similarity(result: Scored, within: bool, trained: bool = True) -> float:
    matrix = similarity(result, trained)
    values = matrix[np.eye(len(matrix), dtype=bool) == within]
    known = (~np.isnan(values)).sum()
    return float(np.nansum(values) / known) if known else nan


# The columns of `Grid.runs` that runs.csv leaves out.
EXTRA_COLUMNS: dict[str, Callable[[Scored], object]] = {
    "within": lambda r: _mean_similarity(r, within=True),
    "across": lambda r: _mean_similarity(r, within=False),
    "separation": lambda r: _mean_similarity(r, within=True) - _mean_similarity(r, within=False),
    "within_untrained": lambda r: _mean_similarity(r, within=True, trained=False),
    "across_untrained": lambda r: _mean_similarity(r, within=False, trained=False),
    "rank_initial": lambda r: r.training and r.training.ranks.get("initial"),
    "rank_pretrained": lambda r: r.training and r.training.ranks.get("pretrained"),
    "rank_final": lambda r: r.training and r.training.ranks.get("final"),
}
