"""A store as the model sees it: its shapes, and its rows as tensors."""

from copy import copy
from typing import NamedTuple, Self

import torch
from torch import Tensor

from condt.data.store import Store
from condt.envs.environment import FRAME_STACK, Environment
from condt.errors import InputError
from condt.schema import Record

CPU = torch.device("cpu")


class DataSpec(Record):
    """What is needed to build a model for a dataset. Users' classes get it as `layout`."""

    observation_shape: tuple[int, ...]
    actions: int
    discrete: bool
    times: int  # rows in the table of timestep embeddings
    lowest_return: float  # over every step's return-to-go
    highest_return: float

    @classmethod
    def of(cls, store: Store, env: Environment) -> Self:
        longest = store.summary.longest  # Adroit's demonstrations outlast the step limit
        discrete = store.actions.ndim == 1
        if not env.is_custom:
            actions = env.actions
        else:  # training starts no simulator, so the data decides the number of actions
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


class Steps(NamedTuple):
    """Steps in any leading shape (...): (B, K) for windows, (B, views) for pairs."""

    returns: Tensor  # (...) returns-to-go, unscaled
    observations: Tensor  # (..., O) float, or (..., 4, 84, 84) uint8 with the newest frame last
    actions: Tensor  # (..., A) float, or (...) integer
    times: Tensor  # (...) timesteps

    def to(self, device: torch.device) -> "Steps":
        return Steps(*(tensor.to(device) for tensor in self))


class Batch(NamedTuple):
    """Steps with what followed them, for objectives and relabelling. It can stand in for Steps."""

    returns: Tensor
    observations: Tensor
    actions: Tensor
    times: Tensor
    rewards: Tensor  # (...) unscaled
    next_observations: Tensor  # the step's own observation where `has_next` is false
    has_next: Tensor  # (...) false at an episode's last step: the store has nothing after it
    terminals: Tensor  # (...) true at the last step of an episode that ended, and was not cut off
    mask: Tensor  # (...) false for padding

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))

    def mean(self, values: Tensor, where: Tensor | None = None) -> Tensor:
        """Of one value a step, over the real steps at which `where` holds. 0 if there are none."""
        if values.shape != self.mask.shape:  # broadcasting would give a wrong mean silently
            raise InputError(
                f"batch.mean takes one value for each step, {tuple(self.mask.shape)}, not "
                f"{tuple(values.shape)}. Reduce the other dimensions first."
            )
        counted = self.mask if where is None else self.mask & where
        return values.where(counted, 0).sum() / counted.sum().clamp(min=1)


class StepTable:
    """A store's columns on one device. `table[rows]` gives the Steps at a tensor of rows."""

    def __init__(self, store: Store, device: torch.device = CPU) -> None:
        self.device = device
        self.returns = torch.from_numpy(store.returns_to_go).float().to(device)
        self._observations = torch.from_numpy(store.observations).to(device)
        self.actions = torch.from_numpy(store.actions).to(device)
        self.times = torch.from_numpy(store.times).to(device)
        self.remaining = torch.from_numpy(store.remaining).to(device)
        self.rewards = torch.from_numpy(store.rewards).float().to(device)
        terminals = store.terminated.astype(bool).repeat(store.lengths) & (store.remaining == 1)
        self.terminals = torch.from_numpy(terminals).to(device)
        self._rows: Tensor | None = None  # a subset's rows in `_observations`

    @property
    def observations(self) -> Tensor:
        """(N, O), or single frames. A subset gives a copy of its own rows."""
        return self._observations if self._rows is None else self._observations[self._rows]

    @property
    def episodes(self) -> Tensor:
        """(N,) the number of each step's episode, from 0."""
        return (self.times == 0).cumsum(0) - 1

    @property
    def episode_returns(self) -> Tensor:
        """(E,) the return of each episode."""
        return self.returns[self.times == 0]

    def subset(self, episodes: Tensor) -> "StepTable":
        """The episodes where the mask (E,) is true. Observations are large, so are not copied."""
        table = copy(self)
        rows = episodes.to(self.device)[self.episodes].nonzero()[:, 0]
        for column in ("returns", "actions", "times", "remaining", "rewards", "terminals"):
            setattr(table, column, getattr(self, column)[rows])
        table._rows = rows if self._rows is None else self._rows[rows]
        return table

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, rows: Tensor) -> Steps:
        times = _take(self.times, rows)
        frames = self._observations.ndim == 3
        at = rows if self._rows is None else _take(self._rows, rows)
        observations = self._frame_stacks(at, times) if frames else _take(self._observations, at)
        return Steps(_take(self.returns, rows), observations, _take(self.actions, rows), times)

    def batch(self, rows: Tensor, mask: Tensor | None = None) -> Batch:
        has_next = _take(self.remaining, rows) > 1
        return Batch(
            *self[rows],
            rewards=_take(self.rewards, rows),
            next_observations=self[rows + has_next].observations,
            has_next=has_next,
            terminals=_take(self.terminals, rows),
            mask=torch.ones_like(has_next) if mask is None else mask,
        )

    def _frame_stacks(self, rows: Tensor, times: Tensor) -> Tensor:
        """Frames from before the episode's start are black, as in Dopamine."""
        ages = torch.arange(FRAME_STACK - 1, -1, -1, device=self.device)
        frames = _take(self._observations, (rows[..., None] - ages).clamp(min=0))
        return frames.mul_((ages <= times[..., None]).to(frames.dtype)[..., None, None])


def _take(column: Tensor, rows: Tensor) -> Tensor:
    """`column[rows]`, but by whole rows, which is several times as fast."""
    return column.index_select(0, rows.flatten()).unflatten(0, rows.shape)
