"""Reading a plan's results, and deciding which of them count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from condt.config.local_code import edited
from condt.envs.environment import FAMILIES, PACKAGES, EnvironmentSpec, environment
from condt.identity import REVISIONS
from condt.runs.plan import Plan, results_of_any_suite
from condt.runs.result import UNRECORDED, DataSummary, Evaluation, Machine, Result, Training
from condt.runs.run import Run

MISREAD = (
    "it was trained on other episodes than the data file now gives; "
    "add 'reread: true' to the task's source to train it again"
)
# The packages behind Gymnasium's own ids. Its registry knows, but a report imports no simulator.
_MUJOCO, _ROBOTICS = ({*FAMILIES[domain].packages} for domain in ("gym", "adroit"))
_PACKAGES_BY_ID = {
    r"(gymnasium_robotics:)?(Adroit|(Ant|Point)Maze_|Fetch|Franka|Hand[MR]).*": _ROBOTICS,
    r"(Ant|HalfCheetah|Hopper|Humanoid.*|Inverted.+|Pusher|Reacher|Swimmer|Walker2d)-v\d": _MUJOCO,
    r"(ale_py:|ALE/).*": {"gymnasium", "ale-py"},
}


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


@dataclass(frozen=True)
class Problem:
    run: Run
    kind: Literal["missing", "stale", "diverged", "mixed version"]
    detail: str
    scored: bool = False  # whether the run still has a score in the report

    @property
    def outcome(self) -> str:
        return "counted" if self.scored else "left out"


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
    files_in, digest = cache(_files_by_seed), cache(lambda task: _current_digest(plan, task))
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
        if result.revisions != REVISIONS or result.run.result_key != key:
            detail = f"{path.name} holds a run or revision that does not match its name; delete it"
            problems.append(Problem(run, "stale", detail))
        elif _may_be_misread(result) and digest(run.task) not in (None, result.data.digest):
            problems.append(Problem(run, "stale", MISREAD))
        elif result.training and result.training.diverged:
            problems.append(Problem(run, "diverged", "a loss or a weight stopped being finite"))
        elif result.evaluation is None:
            problems.append(Problem(run, "diverged", "an action stopped being finite"))
        else:
            by_task[run.task].append(Scored(run, result.data, result.training, result.evaluation))
    problems += [problem for results in by_task.values() for problem in _mixed_versions(results)]
    left_out = {str(problem.run) for problem in problems if not problem.scored}
    scored = [r for results in by_task.values() for r in results if str(r.run) not in left_out]
    return scored, [*problems, *_mixed_code(scored)]


def _may_be_misread(result: Result | Scored) -> bool:
    """Only results that record no code digest can come from the readers that misread files."""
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


class Dependency(NamedTuple):
    """Something whose version should be the same in all of a task's runs."""

    name: str
    kind: Literal["data", "package", "module", "module record", "rounding"]


def _versions(result: Scored) -> dict[Dependency, str]:
    versions = {Dependency("data digest", "data"): result.data.digest[:12]}
    unused = _unused_packages(result.run.env)
    for package, version in result.evaluation.machine.versions.items():
        if package not in unused:
            versions[Dependency(package, "package")] = version
    if not result.run.self_reported:
        modules = result.evaluation.environment_code or {}
        record = Dependency("the environment's code", "module record")
        versions[record] = "recorded" if modules else UNRECORDED
        for file, digest in modules.items():
            versions[Dependency(f"{record.name} in {file}", "module")] = digest
    if result.training:
        for package, version in result.training.machine.versions.items():
            versions[Dependency(f"{package} in training", "rounding")] = version
        if result.run.settings.training.precision == "auto":  # so the hardware chose it
            versions[Dependency("precision", "rounding")] = result.training.machine.precision
    return versions


def _mixed_versions(results: list[Scored]) -> Iterator[Problem]:
    """The runs of one task that differ from its majority in data, environment or libraries."""
    versions = [(result, _versions(result)) for result in results]
    for dependency in sorted({dependency for _, own in versions for dependency in own}):
        known = [(result, own[dependency]) for result, own in versions if dependency in own]
        if len({version for _, version in known}) == 1:
            continue
        trusted = [version for result, version in known if _is_trusted(result, dependency)]
        [(usual, _)] = Counter(trusted or [version for _, version in known]).most_common(1)
        for result, version in known:
            if version == usual:
                continue
            detail = f"{dependency.name} is {version}, but {usual} in the task's other runs"
            if dependency.kind == "module":
                detail += "; move its result away to evaluate it again"
                yield Problem(result.run, "mixed version", detail)
            elif _changes_the_task(result.run, dependency):
                detail += "; delete its result to run it again"
                yield Problem(result.run, "mixed version", detail)
            else:
                yield Problem(result.run, "mixed version", detail, scored=True)


def _is_trusted(result: Scored, dependency: Dependency) -> bool:
    """Whether this run takes part in deciding the task's usual version.

    Only runs of an environment's current code do, so that evaluating the others again is a fix.
    """
    if dependency.kind in ("module", "module record"):
        return bool(modules := result.evaluation.environment_code) and not edited(modules)
    if dependency.kind == "data" and _may_be_misread(result):
        return False
    return not result.run.self_reported


def _changes_the_task(run: Run, dependency: Dependency) -> bool:
    """Another dataset or simulator makes another task. Another torch only rounds differently.

    So does another processor that collects data. A self-reported run brings its own simulator.
    """
    if dependency.kind == "data":
        return run.dataset.kind != "collected"
    return dependency.name in _simulator_packages(run.env) and not run.self_reported


def _simulator_packages(env: EnvironmentSpec) -> set[str]:
    """The packages whose versions are known to decide this environment's returns."""
    if isinstance(env, str):
        return {*environment(env).family.packages}
    known = (names for pattern, names in _PACKAGES_BY_ID.items() if re.fullmatch(pattern, env.id))
    return next(known, {"gymnasium"})


def _unused_packages(env: EnvironmentSpec) -> set[str]:
    """A result records every installed simulator. A user's own module may use any of them."""
    if not isinstance(env, str) and ":" in env.id:
        return set()
    return {*PACKAGES} - _simulator_packages(env) - {*environment(env).family.other_packages}


def _mixed_code(scored: list[Scored]) -> Iterator[Problem]:
    """Every run of a mean that pools several versions of condt's code.

    They still count: most edits change no score, and an edit that does must raise a revision.
    """
    for _, group in groupby(scored, key=lambda result: (result.run.task, result.run.method)):
        results = list(group)
        if len(mixed := code_versions(results)) > 1:
            for result in results:
                own = " + ".join(code_versions([result]))
                detail = f"code is {own}, in a mean that mixes {' and '.join(mixed)}"
                yield Problem(result.run, "mixed version", detail, scored=True)
