"""What is known of each environment without starting its simulator."""

from dataclasses import dataclass
from typing import Literal

from condt.spec.errors import InputError, unknown

Domain = Literal["gym", "adroit", "atari"]
EnvironmentSpec = str  # what a task file gives as its `env`


@dataclass(frozen=True)
class Environment:
    domain: Domain
    observation_shape: tuple[int, ...]
    actions: int  # the length of a continuous action, or the count of discrete ones
    step_limit: int
    random_return: float
    expert_return: float

    @property
    def discrete(self) -> bool:
        return self.domain == "atari"


FRAME = (84, 84)
FRAME_STACK = 4  # stores and simulators give single frames; samplers and policies stack them

# Reference returns are those of D4RL's infos.py and Dopamine's normalization_utils.py.
ENVIRONMENTS = {
    "hopper": Environment("gym", (11,), 3, 1000, -20.272305, 3234.3),
    "halfcheetah": Environment("gym", (17,), 6, 1000, -280.178953, 12135.0),
    "walker2d": Environment("gym", (17,), 6, 1000, 1.629008, 4592.3),
    "pen": Environment("adroit", (45,), 24, 100, 96.262799, 3076.8331017826877),
    "hammer": Environment("adroit", (46,), 26, 200, -274.856578, 12794.134825156867),
    "relocate": Environment("adroit", (39,), 30, 200, -6.425911, 4233.877797728884),
    "door": Environment("adroit", (39,), 28, 200, -56.512833, 2880.5693087298737),
    "breakout": Environment("atari", FRAME, 4, 27_000, 1.7, 30.5),
    "qbert": Environment("atari", FRAME, 6, 27_000, 163.9, 13455.0),
    "pong": Environment("atari", FRAME, 6, 27_000, -20.7, 14.6),
    "seaquest": Environment("atari", FRAME, 18, 27_000, 68.4, 42054.7),
}


def environment(name: str) -> Environment:
    if name not in ENVIRONMENTS:
        raise InputError(unknown("environment", name, ENVIRONMENTS))
    return ENVIRONMENTS[name]


def normalized_score(name: str, raw: float) -> float:
    """A raw return on the scale where random play is 0 and an expert or a human is 100."""
    facts = environment(name)
    return 100 * (raw - facts.random_return) / (facts.expert_return - facts.random_return)
