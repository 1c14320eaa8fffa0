"""The files that a plan's jobs read and write. The rules look their jobs up here.

A file's path holds the identity of all that decides it, so a file that exists is finished, unless
the user forces it. Finished files are hidden from Snakemake, which would otherwise redo them
whenever something upstream is touched, edited or deleted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from condt.errors import InputError
from condt.extend.check.commands import check_marker
from condt.extend.rule import draft, rule_key
from condt.runs.plan import Plan, with_parents
from condt.runs.run import Run


@dataclass
class Job:
    stage: str
    output: Path
    inputs: list[Path]
    runs: list[Run]  # that it works for; its command is given the first


def results_of(plan: Plan, runs: Iterable[Run]) -> list[Path]:
    """A run that awaits its tuning has no file yet."""
    return [plan.request.result(run.result_key) for run in runs if not run.provisional]


def baseline_stage(method: str) -> str:
    """The stage of all the rules in a baseline's file."""
    return f"baselines/{method}"


class JobGraph:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # By stage and by the wildcard `key` in the output's path. A job follows those it needs.
        self.jobs: dict[tuple[str, str], Job] = {}
        for run in sorted(plan.possible_runs, key=_best_trainers_first):
            self._add_evaluation(run)
        self.finished = {job.output for job in self.jobs.values() if job.output.exists()}
        self.forced: set[Path] = set()

    def _add(self, stage: str, key: str, output: Path, inputs: list[Path], run: Run) -> Path:
        job = self.jobs.setdefault((stage, key), Job(stage, output, inputs, runs=[]))
        job.runs.append(run)
        return output

    def _add_evaluation(self, run: Run) -> Path:
        prepared = self._add_preparation(run)
        trained = self._add_baseline(run) if run.is_external else self._add_training(run, prepared)
        result = self.plan.request.result(run.result_key)
        return self._add("evaluate", run.result_key, result, [*prepared, trained], run)

    def _add_preparation(self, run: Run) -> list[Path]:
        """The run's dataset, and the check of a user's method."""
        store = self.plan.request.store(run.store_key)
        prepared = [self._add("dataset", run.store_key, store, [], run)]
        marker = check_marker(run, self.plan)
        if marker:
            prepared.append(self._add("check_method", marker.name, marker, [], run))
        return prepared

    def _add_training(self, run: Run, inputs: list[Path]) -> Path:
        if run.parent:
            inputs = [*inputs, self._add_training(run.parent, self._add_preparation(run.parent))]
        return self._add("train", run.training_key, self.plan.request.trained(run), inputs, run)

    def _add_baseline(self, run: Run) -> Path:
        """The baseline's rule reads an export of the dataset and writes a draft, which is kept."""
        folders = self.plan.request
        store = folders.store(run.store_key)
        export = folders.export(run.store_key)
        self._add("export", run.store_key, export, [store], run)
        drafted = draft(run, folders)
        kept = folders.trained(run)
        self._add(baseline_stage(run.base_method), rule_key(run, folders), drafted, [export], run)
        return self._add(
            "keep", kept.relative_to(folders.rule_outputs).as_posix(), kept, [drafted], run
        )

    def prefer(self, winners: list[Run]) -> None:
        """Let a tuning's winners train the checkpoints that they share with its losers."""
        for run in reversed(winners):
            if not run.is_external and not run.trained_as:
                self.jobs["train", run.training_key].runs.insert(0, run)

    def job(self, stage: str, key: str) -> Job:
        if (stage, key) not in self.jobs:
            raise InputError(
                f"Suite '{self.plan.request.suite}' has no {stage} job for {key}. Give the "
                "--config keys that this file belongs to."
            )
        return self.jobs[stage, key]

    def of_stage(self, stage: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.stage == stage]

    def downstream(self, stages: set[str], files: Iterable[str]) -> set[Path]:
        """The outputs of these stages, these files, and all that is made from either."""
        named = {Path(file).resolve() for file in files}
        found: set[Path] = set()
        for job in self.jobs.values():
            is_named = job.stage in stages or (named and job.output.resolve() in named)
            if is_named or found.intersection(job.inputs):
                found.add(job.output)
        return found

    def is_finished(self, file: Path) -> bool:
        """As it was when the workflow started, so that Snakemake always gets one answer."""
        return file in self.finished and file not in self.forced

    def to_do(self, runs: Iterable[Run]) -> list[Run]:
        """The runs that are unfinished or forced."""
        result = self.plan.request.result
        return [run for run in runs if not self.is_finished(result(run.result_key))]

    def shared_files(self) -> Iterator[Path]:
        """Every dataset, and the checks and exports that the runs still to do will need."""
        for run in with_parents(self.plan.all_runs):
            yield self.plan.request.store(run.store_key)
        for job in (*self.of_stage("check_method"), *self.of_stage("export")):
            if self.to_do(job.runs):
                yield job.output


def _best_trainers_first(run: Run) -> tuple[bool, int]:
    """Of the runs that share a checkpoint, the first trains it: a method's own, if it has one."""
    return run.trained_as is not None, len(run.parents)
