"""A suite's tuning: the same grid for every method, and the point that each then takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan
from statistics import fmean

from condt.config.settings import Scalar
from condt.config.values import usual_name
from condt.envs.environment import normalized_score
from condt.errors import InputError
from condt.runs.comparable import Scored, mixed_versions
from condt.runs.result import Result
from condt.runs.run import Folders, Run


@dataclass(frozen=True)
class Candidate:
    """One point of the grid, for one method."""

    values: dict[str, Scalar]  # without the settings that make no difference to the method
    runs: list[Run]  # on each task and seed of the tuning
    folders: Folders

    @cached_property
    def results(self) -> list[Result]:
        """Empty until every run is done."""
        paths = [self.folders.result(run.result_key) for run in self.runs]
        if not all(path.exists() for path in paths):
            return []
        results = [Result.load(path) for path in paths]
        for run, path, result in zip(self.runs, paths, results, strict=True):
            if result.run.result_key != run.result_key:
                raise InputError(f"{path} holds another run than its name says. Move it away.")
        return results

    @cached_property
    def score(self) -> float | None:
        """The mean normalized score, or the mean return on a task without reference scores.

        None until every run is done, and minus infinity if one diverged.
        """
        return fmean(map(_score, self.runs, self.results)) if self.results else None


def _score(run: Run, result: Result) -> float:
    if result.evaluation is None:
        return -inf
    raw = result.evaluation.final.mean_return
    score = normalized_score(run.env, raw)
    return raw if isnan(score) else score


@dataclass(frozen=True)
class Choice:
    """The settings that are chosen for one method on a group of tasks."""

    method: str
    tasks: list[str]  # that it is for
    tried_on: list[str]
    candidates: list[Candidate]  # in the grid's order; none if the grid changes nothing for it
    missed: Sequence[str] = ()  # settings that matter on its tasks, but not on those tried

    @cached_property
    def winner(self) -> Candidate | None:
        """None until every candidate has a score. The first of equals wins."""
        if not self.candidates:
            return None
        self._check_comparable()
        if any(one.score is None for one in self.candidates):
            return None
        return max(self.candidates, key=lambda one: one.score or 0.0)

    def _check_comparable(self) -> None:
        """A table leaves such runs out, but a choice needs every point on every seed."""
        folders = self.candidates[0].folders
        results = [result for one in self.candidates for result in one.results]
        scored = [Scored(r.run, r.data, r.training, r.evaluation) for r in results if r.evaluation]
        lines = [
            f"\n  {folders.result(problem.run.result_key)}: {problem.detail}"
            for task in self.tried_on
            for problem in mixed_versions([r for r in scored if r.run.task == task], folders)
            if not problem.scored
        ]
        if lines:
            raise InputError(
                f"The tuning of {self.method} cannot compare these results with its others:"
                + "".join(lines)
            )

    @property
    def pending(self) -> bool:
        return bool(self.candidates) and self.winner is None

    @property
    def edges(self) -> list[str]:
        """The settings at whose lowest or highest number the winner lies. Zero is a bound."""
        if not self.winner:
            return []
        edges = []
        for setting, value in self.winner.values.items():
            tried = _numbers(self.candidates, setting)
            if len(tried) < 2 or value == min(tried) == 0:
                continue
            if value in (min(tried), max(tried)):
                edges.append(setting)
        return edges


def _numbers(candidates: list[Candidate], setting: str) -> set[float]:
    values = (one.values[setting] for one in candidates)
    return {v for v in values if isinstance(v, int | float) and not isinstance(v, bool)}


@dataclass(frozen=True)
class Tuning:
    grid: dict[str, list[Scalar]]
    seeds: list[int]
    choices: list[Choice]

    @property
    def runs(self) -> list[Run]:
        return [run for choice in self.choices for one in choice.candidates for run in one.runs]

    @property
    def pending(self) -> bool:
        return any(choice.pending for choice in self.choices)

    def choice(self, method: str, task: str) -> Choice:
        return next(one for one in self.choices if one.method == method and task in one.tasks)

    def warnings(self) -> Iterator[str]:
        for choice in self.choices:
            where = f"{choice.method} on {', '.join(choice.tasks)}"
            for setting in choice.missed:
                yield (
                    f"{usual_name(setting)} stays untuned for {where}, as it changes nothing on "
                    f"{', '.join(choice.tried_on)}. Add a task where it does under 'tune'."
                )
            if not choice.candidates:
                yield f"The grid under 'tune' changes nothing for {where}, so it runs untuned."
            elif choice.winner and choice.edges:
                edges = " and ".join(
                    f"{usual_name(key)}={choice.winner.values[key]}" for key in choice.edges
                )
                yield f"For {where}, {edges} won at the grid's edge. A wider grid may do better."
