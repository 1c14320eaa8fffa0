"""Rows of a store as tensors."""

from typing import NamedTuple

import torch
from torch import Tensor

from condt.data.store import Store
from condt.spec.environments import FRAME_STACK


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

    def __init__(self, store: Store) -> None:
        self.returns = torch.from_numpy(store.returns_to_go).float()
        self.observations = torch.from_numpy(store.observations)
        self.actions = torch.from_numpy(store.actions)
        self.times = torch.from_numpy(store.times)
        self.remaining = torch.from_numpy(store.remaining)

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, rows: Tensor) -> Steps:
        frames = self.observations.ndim == 3
        observations = self._stacked_frames(rows) if frames else self.observations[rows]
        return Steps(self.returns[rows], observations, self.actions[rows], self.times[rows])

    def _stacked_frames(self, rows: Tensor) -> Tensor:
        """Frames from before the episode's start are black, as in Dopamine."""
        ages = torch.arange(FRAME_STACK - 1, -1, -1)
        sources = (rows[..., None] - ages).clamp(min=0)
        frames = self.observations.index_select(0, sources.flatten())
        before_start = (ages > self.times[rows][..., None]).flatten()
        frames.index_fill_(0, before_start.nonzero().flatten(), 0)
        return frames.unflatten(0, sources.shape)
