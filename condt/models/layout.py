"""What a model must know of its data in order to be built."""

from typing import Self

from condt.data.store import Store
from condt.spec.environments import Environment
from condt.spec.schema import Record


class Layout(Record):
    observation_shape: tuple[int, ...]
    actions: int
    discrete: bool
    times: int  # rows in the table of episode steps
    lowest_return: float  # over every step's return-to-go
    highest_return: float

    @classmethod
    def of(cls, store: Store, env: Environment) -> Self:
        longest = store.summary.longest  # Adroit's demonstrations outlast the step limit
        return cls(
            observation_shape=env.observation_shape,
            actions=env.actions,
            discrete=env.discrete,
            times=longest if env.domain == "atari" else max(longest, env.step_limit),
            lowest_return=store.returns_to_go.min(),
            highest_return=store.returns_to_go.max(),
        )

    @property
    def frames(self) -> bool:
        return len(self.observation_shape) > 1
