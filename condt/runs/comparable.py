"""Which of a task's results may share a mean, in the report and in a tuning."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from condt.config.local_code import edited, file_digest
from condt.envs.environment import FAMILIES, PACKAGES, EnvironmentSpec, environment
from condt.runs.behaviour import Behaviour
from condt.runs.result import DataSummary, Evaluation, Machine, Training
from condt.runs.result import versions as installed
from condt.runs.run import Folders, Run

EVALUATE_AGAIN = "move its result away to evaluate it again"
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
    kind: Literal["missing", "stale", "diverged", "mixed version", "not repeatable"]
    detail: str
    scored: bool = False  # whether the run still has a score in the report

    @property
    def outcome(self) -> str:
        return "counted" if self.scored else "left out"


class Dependency(NamedTuple):
    """Something whose version should be the same in all of a task's runs."""

    name: str
    kind: Literal["data", "package", "module", "rounding"]


def _versions(result: Scored) -> dict[Dependency, str]:
    versions = {Dependency("data digest", "data"): result.data.digest[:12]}
    unused = _unused_packages(result.run.env)
    for package, version in result.evaluation.machine.versions.items():
        if package not in unused:
            versions[Dependency(package, "package")] = version
    for file, digest in (result.evaluation.environment_code or {}).items():
        versions[Dependency(f"the environment's code in {file}", "module")] = digest
    if result.training:
        for package, version in result.training.machine.versions.items():
            versions[Dependency(f"{package} in training", "rounding")] = version
        if result.run.settings.training.precision == "auto":  # so the hardware chose it
            versions[Dependency("precision", "rounding")] = result.training.machine.precision
    return versions


def mixed_versions(results: list[Scored], folders: Folders) -> list[Problem]:
    """The runs of one task that differ from the others in data, environment or libraries.

    The present simulator decides which of them count, so that running the others again is a fix.
    Where no run has it, the majority decides.
    """
    problems = [*_other_versions(results), *_other_own_versions(results)]
    left_out = {str(problem.run) for problem in problems if not problem.scored}
    kept = [result for result in results if str(result.run) not in left_out]
    return [*problems, *_other_behaviours(kept, folders)]


def _other_behaviours(results: list[Scored], folders: Folders) -> Iterator[Problem]:
    known = [result.evaluation.behaviour for result in results if result.evaluation.behaviour]
    if not known:
        return
    usual = Behaviour.load(folders.behaviour(results[0].run))
    if not (usual and any(map(usual.matches, known))):
        distinct = {one.model_dump_json(): one for one in known}.values()
        usual = max(distinct, key=lambda one: sum(map(one.matches, known)))
    for result in results:
        run, own = result.run, result.evaluation.behaviour
        if not own:
            detail = f"it does not record how {run.env} behaved, as the task's other runs do"
            yield Problem(run, "mixed version", detail, scored=True)
        elif not usual.matches(own):
            detail = f"{run.env} behaved otherwise than in the task's other runs; {EVALUATE_AGAIN}"
            yield Problem(run, "mixed version", detail)
        elif not own.repeats:
            detail = f"{run.env} does not repeat from its seed, so this score does not either"
            yield Problem(run, "not repeatable", detail, scored=True)


def _other_versions(results: list[Scored]) -> Iterator[Problem]:
    versions = [(result, _versions(result)) for result in results]
    for dependency in sorted({dependency for _, own in versions for dependency in own}):
        known = [(result, own[dependency]) for result, own in versions if dependency in own]
        if len({version for _, version in known}) == 1:
            continue
        trusted = [version for result, version in known if _is_trusted(result, dependency)]
        [(usual, _)] = Counter(trusted or [version for _, version in known]).most_common(1)
        if dependency.name in _simulator_packages(results[0].run.env):
            here = installed(dependency.name).get(dependency.name, usual)
            usual = here if here in trusted else usual
        for result, version in known:
            if version == usual:
                continue
            detail = f"{dependency.name} is {version}, but {usual} in the task's other runs"
            if dependency.kind == "module":
                yield Problem(result.run, "mixed version", f"{detail}; {EVALUATE_AGAIN}")
            elif _changes_the_task(result.run, dependency):
                detail += "; delete its result to run it again"
                yield Problem(result.run, "mixed version", detail)
            else:
                yield Problem(result.run, "mixed version", detail, scored=True)


def _other_own_versions(results: list[Scored]) -> Iterator[Problem]:
    """Differences among the seeds of one method, in what only that method uses."""
    for method in dict.fromkeys(result.run.method for result in results):
        own = [(r.run, _own_versions(r)) for r in results if r.run.method == method]
        for name in sorted({name for _, versions in own for name in versions}):
            known = Counter(versions[name] for _, versions in own if name in versions)
            present = file_digest(Path(name))  # None for a package
            usual = present if present in known else max(known, key=known.__getitem__)
            for run, versions in own:
                if versions.get(name, usual) != usual:
                    detail = f"{name} is {versions[name]}, but {usual} in the method's other runs"
                    fix = "delete its result and its checkpoint to run it again"
                    yield Problem(run, "mixed version", f"{detail}; {fix}")


def _own_versions(result: Scored) -> dict[str, str]:
    """The files that its classes read, and a self-reported run's simulator."""
    files = {
        name: one for machine in result.machines for name, one in (machine.files or {}).items()
    }
    simulator = _simulator_packages(result.run.env) if result.run.self_reported else set()
    versions = result.evaluation.machine.versions
    return files | {name: versions[name] for name in simulator & versions.keys()}


def _is_trusted(result: Scored, dependency: Dependency) -> bool:
    """Whether this run takes part in deciding the task's usual version."""
    if dependency.kind == "module":
        return not edited(result.evaluation.environment_code)
    if dependency.kind == "data" and result.data.changes is None:
        return False  # it may be from a reader that misread files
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
