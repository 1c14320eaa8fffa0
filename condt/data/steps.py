"""Rows of a store as tensors."""

from copy import copy
from typing import NamedTuple

import torch
from torch import Tensor

from condt.data.store import Store
from condt.envs.environment import FRAME_STACK

CPU = torch.device("cpu")


class Steps(NamedTuple):
    """Steps in any leading shape (...): (B, K) for windows, (B, views) for pairs."""

    returns: Tensor  # (...) returns-to-go, unscaled
    observations: Tensor  # (..., O) float, or (..., 4, 84, 84) uint8 with the newest frame last
    actions: Tensor  # (..., A) float, or (...) integer
    times: Tensor  # (...) places in their episodes

    def to(self, device: torch.device) -> "Steps":
        return Steps(*(tensor.to(device) for tensor in self))


class StepTable:
    """Indexed by a tensor of rows, it gives their Steps."""

    def __init__(self, store: Store, device: torch.device = CPU) -> None:
        self.device = device
        self.returns = torch.from_numpy(store.returns_to_go).float().to(device)
        self.observations = torch.from_numpy(store.observations).to(device)
        self.actions = torch.from_numpy(store.actions).to(device)
        self.times = torch.from_numpy(store.times).to(device)
        self.remaining = torch.from_numpy(store.remaining).to(device)
        self._rows: Tensor | None = None  # where its steps lie in `observations`, if not in order

    @property
    def episodes(self) -> Tensor:
        """(N,) the number of each step's episode, from 0."""
        return (self.times == 0).cumsum(0) - 1

    @property
    def episode_returns(self) -> Tensor:
        """(E,)"""
        return self.returns[self.times == 0]

    def only(self, episodes: Tensor) -> "StepTable":
        """The episodes for which (E,) is true. Observations may be large, so they stay in place."""
        table, rows = copy(self), episodes.to(self.device)[self.episodes].nonzero()[:, 0]
        table.returns, table.actions = self.returns[rows], self.actions[rows]
        table.times, table.remaining = self.times[rows], self.remaining[rows]
        table._rows = rows if self._rows is None else self._rows[rows]
        return table

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, rows: Tensor) -> Steps:
        times, frames = _take(self.times, rows), self.observations.ndim == 3
        at = rows if self._rows is None else _take(self._rows, rows)
        observations = self._stacks(at, times) if frames else _take(self.observations, at)
        return Steps(_take(self.returns, rows), observations, _take(self.actions, rows), times)

    def _stacks(self, rows: Tensor, times: Tensor) -> Tensor:
        """Frames from before the episode's start are black, as in Dopamine."""
        ages = torch.arange(FRAME_STACK - 1, -1, -1, device=self.device)
        frames = _take(self.observations, (rows[..., None] - ages).clamp(min=0))
        return frames.mul_((ages <= times[..., None]).to(frames.dtype)[..., None, None])


def _take(column: Tensor, rows: Tensor) -> Tensor:
    """`column[rows]`, but by whole rows, which is several times as fast."""
    return column.index_select(0, rows.flatten()).unflatten(0, rows.shape)
