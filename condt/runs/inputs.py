"""A run's recorded inputs: what decided its result, but is known only once it has run.

A stored result or checkpoint counts if it has the right identity, and `differing` finds nothing.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from condt.envs.environment import FAMILIES, PACKAGES, EnvironmentSpec, environment
from condt.identity import file_digest, python_digest
from condt.runs.behaviour import Behaviour
from condt.runs.result import DataSummary, Evaluation, Training, versions
from condt.runs.run import Run

# The packages behind Gymnasium's own ids. Its registry knows, but a report imports no simulator.
_MUJOCO, _ROBOTICS = ({*FAMILIES[domain].packages} for domain in ("gym", "adroit"))
_PACKAGES_BY_ID = {
    r"(gymnasium_robotics:)?(Adroit|(Ant|Point)Maze_|Fetch|Franka|Hand[MR]).*": _ROBOTICS,
    r"(Ant|HalfCheetah|Hopper|Humanoid.*|Inverted.+|Pusher|Reacher|Swimmer|Walker2d)-v\d": _MUJOCO,
    r"(ale_py:|ALE/).*": {"gymnasium", "ale-py"},
}


class Input(NamedTuple):
    kind: Literal[
        "episodes",  # of the dataset with this id
        "simulator",  # a package that decides the environment's returns
        "own simulator",  # the same, for one self-reported method
        "module",  # a local Python file that the environment loaded
        "behaviour",  # of a custom environment, on fixed seeds and actions
        "file",  # a local file that a user's class read
        "rounding",  # another library, or the precision
    ]
    name: str

    def __str__(self) -> str:
        if self.kind == "episodes":
            return "data digest"
        return f"the behaviour of {self.name}" if self.kind == "behaviour" else self.name


Value = str | Behaviour
Inputs = dict[Input, Value]


def differing(ours: Inputs, theirs: Inputs) -> list[Input]:
    """An input that only one side has cannot be judged."""
    return [key for key in ours if key in theirs and not same(ours[key], theirs[key])]


def same(ours: Value, theirs: Value) -> bool:
    if isinstance(ours, Behaviour) and isinstance(theirs, Behaviour):
        return ours.matches(theirs)
    return ours == theirs


def recorded(
    run: Run, data: DataSummary, training: Training | None, evaluation: Evaluation | None = None
) -> Inputs:
    """Of a result, or of a checkpoint, which has no evaluation."""
    inputs = episodes(run, data.digest)
    if evaluation:
        inputs |= _of_evaluation(run, evaluation)
    if training:
        machine = training.machine
        for name, digest in (machine.files or {}).items():
            inputs[Input("file", name)] = digest
        for package, version in machine.versions.items():
            inputs[Input("rounding", f"{package} in training")] = version
        if run.settings.training.precision == "auto":  # so the hardware chose it
            inputs[Input("rounding", "precision")] = machine.precision
    return inputs


def episodes(run: Run, digest: str) -> Inputs:
    return {Input("episodes", run.dataset.id): digest[:12]}


def _of_evaluation(run: Run, evaluation: Evaluation) -> Inputs:
    inputs: Inputs = {}
    simulator, unused = _simulator_packages(run.env), _unused_packages(run.env)
    for package, version in evaluation.machine.versions.items():
        if package in simulator:
            inputs[Input("simulator", package)] = version
            if run.self_reported:
                inputs[Input("own simulator", f"{package} of {run.method}")] = version
        elif package not in unused:
            inputs[Input("rounding", package)] = version
    for name, digest in (evaluation.environment_code or {}).items():
        inputs[Input("module", name)] = digest
    if evaluation.behaviour:
        inputs[Input("behaviour", str(run.env))] = evaluation.behaviour
    for name, digest in (evaluation.machine.files or {}).items():
        inputs[Input("file", name)] = digest
    return inputs


def present(keys: Iterable[Input], played: Path | None = None) -> Inputs:
    """What these inputs are here and now, where that is cheap to find out.

    `played` is the file with the environment's behaviour when it was last played here.
    """
    found = {key: _present(key, played) for key in keys}
    return {key: value for key, value in found.items() if value}


def _present(key: Input, played: Path | None) -> Value | None:
    match key.kind:
        case "simulator":
            return versions(key.name).get(key.name)
        case "file":
            return file_digest(Path(key.name))
        case "module" if Path(key.name).is_file():
            try:
                return python_digest(Path(key.name))
            except SyntaxError:
                return "not valid Python"
        case "behaviour" if played:
            return Behaviour.load(played)
    return None


def _simulator_packages(env: EnvironmentSpec) -> set[str]:
    if isinstance(env, str):
        return {*environment(env).family.packages}
    known = (names for pattern, names in _PACKAGES_BY_ID.items() if re.fullmatch(pattern, env.id))
    return next(known, {"gymnasium"})


def _unused_packages(env: EnvironmentSpec) -> set[str]:
    """A result records every installed simulator. A user's own module may use any of them."""
    if not isinstance(env, str) and ":" in env.id:
        return set()
    return {*PACKAGES} - {*environment(env).family.other_packages}
