"""What a model must know of its data in order to be built."""

from typing import Self

from condt.data.store import Store
from condt.envs.environment import Environment
from condt.schema import Record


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
        discrete = store.actions.ndim == 1
        if not env.is_custom:
            actions = env.actions
        else:  # training starts no simulator, so choices past the data's last are never made
            actions = store.actions.max() + 1 if discrete else store.actions.shape[1]
        return cls(
            observation_shape=store.observations.shape[1:],
            actions=actions,
            discrete=discrete,
            times=longest if env.frames else max(longest, env.step_limit),
            lowest_return=store.returns_to_go.min(),
            highest_return=store.returns_to_go.max(),
        )

    @property
    def frames(self) -> bool:
        return len(self.observation_shape) > 1
