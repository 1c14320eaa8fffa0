"""How the return-to-go enters the model.

A conditioning takes scaled returns (..., 1) and state and action embeddings (..., D). It gives
each step's tokens, each (..., D), of which the last two stand for the state and the action. Only
the last may depend on the action, and none on another step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import Settings
from condt.data.samplers import bucket_of
from condt.data.steps import DataSpec

Tokens = tuple[Tensor, ...]


class Token(nn.Module):
    """DT: the return is a token of its own."""

    tokens = 3

    def __init__(self, settings: Settings, layout: DataSpec) -> None:
        super().__init__()
        self.embed = nn.Linear(1, settings.model.width)
        self.squash = nn.Tanh() if layout.frames else nn.Identity()

    def forward(self, returns: Tensor, states: Tensor, actions: Tensor) -> Tokens:
        return self.squash(self.embed(returns)), states, actions


class Product(nn.Module):
    """ConDT: a learned embedding of the return multiplies the state and the action."""

    tokens = 2

    def __init__(self, settings: Settings, layout: DataSpec) -> None:
        super().__init__()
        self.embed = nn.Linear(1, settings.model.width)

    def forward(self, returns: Tensor, states: Tensor, actions: Tensor) -> Tokens:
        gate = F.leaky_relu(self.embed(returns))
        return gate * states, gate * actions


class Rotation(nn.Module):
    """DT+Rot: each return bucket has a fixed orthogonal matrix for the state and the action."""

    tokens = 2
    matrices: Tensor  # (buckets, D, D)

    def __init__(self, settings: Settings, layout: DataSpec) -> None:
        super().__init__()
        rotation = settings.rotation
        span = (0, rotation.top) if rotation.top else (layout.lowest_return, layout.highest_return)
        self.low, self.high = (end / settings.model.return_scale for end in span)
        positions = (torch.arange(rotation.buckets) + 0.5) / rotation.buckets
        centres = self.low + positions * (self.high - self.low)
        if rotation.draw == "uniform":
            centres = torch.zeros_like(centres)
        matrices = householder_products(centres, rotation.deviation, settings.model.width)
        self.register_buffer("matrices", matrices)
        self._cache: tuple[Tensor, int, Tensor] | None = None

    def forward(self, returns: Tensor, states: Tensor, actions: Tensor) -> Tokens:
        buckets = bucket_of(returns.flatten(), self.low, self.high, len(self.matrices))
        pairs = torch.stack([states, actions], dim=-2)
        if pairs.is_cpu and pairs.requires_grad:  # in training, the gather below is slow
            return _Rotate.apply(pairs, buckets, self.matrices, self._transposed()).unbind(dim=-2)
        matrices = self.matrices.index_select(0, buckets).unflatten(0, states.shape[:-1])
        return (pairs @ matrices.mT).unbind(dim=-2)

    def _transposed(self) -> Tensor:
        """A cached transpose, rebuilt whenever `matrices` is replaced or overwritten."""
        now = self.matrices
        if not self._cache or self._cache[0] is not now or self._cache[1] != now._version:
            self._cache = (now, now._version, now.mT.contiguous())
        return self._cache[2]


class _Rotate(torch.autograd.Function):
    """Rotates pairs (..., 2, D) by their buckets' matrices, without copying a matrix for each."""

    @staticmethod
    def forward(
        ctx: Any, pairs: Tensor, buckets: Tensor, matrices: Tensor, transposed: Tensor
    ) -> Tensor:
        width = pairs.shape[-1]
        rows = buckets.repeat_interleave(2)[:, None] * width + torch.arange(width)
        ctx.save_for_backward(rows, matrices)
        return _mix_rows(pairs, rows, transposed)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return _mix_rows(gradient, *ctx.saved_tensors), None, None, None


def _mix_rows(vectors: Tensor, rows: Tensor, matrices: Tensor) -> Tensor:
    """A vector times a matrix is a weighted sum of its `rows` (N, D) in `matrices` (C, D, D)."""
    weights = vectors.detach().reshape(rows.shape)
    table = matrices.flatten(0, 1)
    return F.embedding_bag(rows, table, mode="sum", per_sample_weights=weights).view(vectors.shape)


def householder_products(centres: Tensor, std: float, size: int) -> Tensor:
    """(C, size, size) orthogonal matrices, from reflections drawn around each of C centres.

    With a centre of zero this is Stewart's (1980) uniform draw from the orthogonal group.
    """
    matrices = torch.eye(size, dtype=torch.float64).repeat(len(centres), 1, 1)
    for column in range(size):
        noise = torch.randn(len(centres), size - column, 1, dtype=torch.float64)
        direction = F.normalize(centres[:, None, None] + std * noise, dim=1)
        # The reflection that takes the first axis to `direction`, in its stable form.
        sign = torch.ones_like(direction[:, :1]).copysign(direction[:, :1])
        direction[:, :1] += sign
        normal = F.normalize(direction, dim=1)
        block = matrices[:, :, column:]
        block.copy_(sign * (2 * (block @ normal) @ normal.mT - block))
    return matrices.float()
