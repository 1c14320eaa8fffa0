"""The data and the environments that every contestant gets. Their values do not affect speed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

Round = Callable[[], int]  # does some work, and returns the count of steps that it took


@dataclass(frozen=True)
class Workload:
    task: str  # whose settings in the paper suite apply
    observation_shape: tuple[int, ...]
    actions: int
    rows: int
    updates: int  # in a round of training
    episodes: int  # in a round of evaluation; peers play one at a time, and fewer suffice
    episode_steps: int
    settings: dict = field(default_factory=dict)  # changes to the task's, for our trainer

    @property
    def frames(self) -> bool:
        return len(self.observation_shape) > 1

    def observations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shape = (count, *self.observation_shape)
        return rng.integers(256, size=shape, dtype="u1") if self.frames else rng.random(shape, "f4")

    def data(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Observations, actions and rewards of episodes of 1,000 steps."""
        rng = np.random.default_rng(0)
        for _ in range(self.rows // 1000):
            if self.frames:
                actions = rng.integers(self.actions, size=1000)
            else:
                actions = rng.uniform(-1, 1, (1000, self.actions)).astype("f4")
            yield self.observations(1000, rng), actions, rng.random(1000, "f4")


WORKLOADS = {
    "gym": Workload("walker2d-medium", (17,), 6, 100_000, 8, 20, 300),
    "adroit": Workload("pen-mixture", (45,), 24, 100_000, 24, 20, 100),
    "atari": Workload("breakout-dqn", (84, 84), 4, 20_000, 1, 8, 300),
}


class Tape:
    """An environment that costs nothing, so that only the evaluator is timed."""

    def __init__(self, workload: Workload) -> None:
        count = workload.episode_steps + 1
        self.observations = workload.observations(count, np.random.default_rng(0))
        self.observation_space = self.observations[0]  # the evaluator reads only its shape

    def reset(self, seed: int | None = None) -> tuple[np.ndarray, dict]:
        self.time = 0
        return self.observations[0], {}

    def step(self, action: object) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.time += 1
        return self.observations[self.time], 1.0, self.time + 1 == len(self.observations), False, {}
