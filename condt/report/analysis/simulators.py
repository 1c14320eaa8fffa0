"""Which packages simulate a task. A result records the versions of all that are installed."""

import re

from condt.envs.environment import FAMILIES, PACKAGES, EnvironmentSpec, environment

_MUJOCO, _ROBOTICS = ({*FAMILIES[domain].packages} for domain in ("gym", "adroit"))
# Gymnasium's registry knows, but a report imports no simulator.
_BY_ID = {
    r"(gymnasium_robotics:)?(Adroit|(Ant|Point)Maze_|Fetch|Franka|Hand[MR]).*": _ROBOTICS,
    r"(Ant|HalfCheetah|Hopper|Humanoid.*|Inverted.+|Pusher|Reacher|Swimmer|Walker2d)-v\d": _MUJOCO,
    r"(ale_py:|ALE/).*": {"gymnasium", "ale-py"},
}


def simulators(env: EnvironmentSpec) -> set[str]:
    """The packages whose versions are known to decide this environment's returns."""
    if isinstance(env, str):
        return {*environment(env).family.packages}
    known = (names for pattern, names in _BY_ID.items() if re.fullmatch(pattern, env.id))
    return next(known, {"gymnasium"})


def unused(env: EnvironmentSpec) -> set[str]:
    """Those that it is known not to use. A user's own module may use any."""
    if isinstance(env, str):
        return {*PACKAGES} - simulators(env) - {*environment(env).family.other_packages}
    return set() if ":" in env.id else {*PACKAGES} - simulators(env)
