"""Which packages simulate a task. A result records the versions of all that are installed."""

import re

from condt.spec.environments import EnvironmentSpec, environment

PACKAGES = {"gymnasium", "mujoco", "gymnasium-robotics", "ale-py", "opencv-python-headless"}
_MUJOCO = {"gymnasium", "mujoco"}
_ROBOTICS = {*_MUJOCO, "gymnasium-robotics"}
_ATARI = {"gymnasium", "ale-py", "opencv-python-headless"}
_BUILT_IN = {"gym": _MUJOCO, "adroit": _ROBOTICS, "atari": _ATARI}
# Gymnasium's registry knows, but a report imports no simulator.
_BY_ID = {
    r"(gymnasium_robotics:)?(Adroit|(Ant|Point)Maze_|Fetch|Franka|Hand[MR]).*": _ROBOTICS,
    r"(Ant|HalfCheetah|Hopper|Humanoid.*|Inverted.+|Pusher|Reacher|Swimmer|Walker2d)-v\d": _MUJOCO,
    r"(ale_py:|ALE/).*": {"gymnasium", "ale-py"},
}


def simulators(env: EnvironmentSpec) -> set[str]:
    """The packages whose versions are known to decide this environment's returns."""
    if isinstance(env, str):
        return _BUILT_IN[environment(env).domain] - {"opencv-python-headless"}
    known = (names for pattern, names in _BY_ID.items() if re.fullmatch(pattern, env.id))
    return next(known, {"gymnasium"})


def unused(env: EnvironmentSpec) -> set[str]:
    """Those that it is known not to use. A user's own module may use any."""
    if isinstance(env, str):
        return PACKAGES - _BUILT_IN[environment(env).domain]
    return set() if ":" in env.id else PACKAGES - simulators(env)
