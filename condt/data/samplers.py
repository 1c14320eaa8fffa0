"""Which rows go into a batch. Each sampler has its own generator, so none disturbs another."""

from typing import Protocol

import torch
from torch import Tensor

from condt.data.steps import StepTable
from condt.spec.errors import InputError
from condt.spec.settings import Settings


def bucket_of(returns: Tensor, low: float, high: float, count: int) -> Tensor:
    """Equal-width buckets from `low` to `high`. A return outside them goes to the nearest end."""
    place = (returns - low) * count / (high - low or 1.0)
    return place.floor().clamp(0, count - 1).long()


def _below(limits: Tensor, generator: torch.Generator) -> Tensor:
    """A uniform integer below each limit."""
    return torch.randint(1 << 62, limits.shape, generator=generator) % limits


class WindowSampler:
    """Windows that start at a uniformly drawn step and stop at their episode's end."""

    def __init__(self, table: StepTable, batch: int, length: int, seed: int) -> None:
        self.remaining, self.batch = table.remaining, batch
        self.offsets = torch.arange(length)
        self.generator = torch.Generator().manual_seed(seed)

    def __call__(self) -> tuple[Tensor, Tensor]:
        """(B, K) rows, and (B, K) whether each is real.

        Padding repeats the last step. It comes after the real steps, so causal attention alone
        hides it from them.
        """
        starts = torch.randint(len(self.remaining), (self.batch, 1), generator=self.generator)
        remaining = self.remaining[starts]
        return starts + self.offsets.minimum(remaining - 1), self.offsets < remaining


class PositiveSampler(Protocol):
    def __call__(self) -> Tensor:
        """(B_C, views) rows. Those in one line are positives of each other."""


class BucketPairs:
    """The paper's positives: two different steps from each of B_C different return buckets."""

    def __init__(self, table: StepTable, batch: int, buckets: int, seed: int) -> None:
        returns = table.returns
        membership = bucket_of(returns, returns.min().item(), returns.max().item(), buckets)
        sizes = membership.bincount(minlength=buckets)
        usable = sizes >= 2
        if usable.sum() < 2:
            raise InputError(
                f"A contrastive loss needs two return buckets with two steps each, but this "
                f"data fills {int(usable.sum())} of {buckets}: its returns-to-go run from "
                f"{returns.min():g} to {returns.max():g}. Use data whose returns vary, or a "
                "method without such a loss."
            )
        self.rows = membership.argsort(stable=True)  # (N,) grouped by bucket
        self.firsts, self.sizes = (sizes.cumsum(0) - sizes)[usable], sizes[usable]
        self.batch = batch
        self.generator = torch.Generator().manual_seed(seed)

    def __call__(self) -> Tensor:
        chosen = torch.randperm(len(self.sizes), generator=self.generator)[: self.batch]
        sizes = self.sizes[chosen]
        anchors = _below(sizes, self.generator)
        positives = (anchors + 1 + _below(sizes - 1, self.generator)) % sizes
        return self.rows[self.firsts[chosen, None] + torch.stack([anchors, positives], dim=1)]


class WindowViews:
    """The released code's positives: steps of one window, drawn with replacement."""

    def __init__(self, table: StepTable, batch: int, length: int, views: int, seed: int) -> None:
        self.windows = WindowSampler(table, batch, length, seed)
        self.views = views

    def __call__(self) -> Tensor:
        rows, real = self.windows()
        lengths = real.sum(dim=1, keepdim=True).expand(-1, self.views)
        return rows.gather(1, _below(lengths, self.windows.generator))


def positive_sampler(table: StepTable, settings: Settings, seed: int) -> PositiveSampler:
    contrast = settings.contrast
    if contrast.positives == "bucket":
        return BucketPairs(table, contrast.batch, contrast.buckets, seed)
    length = contrast.window or settings.model.context
    return WindowViews(table, contrast.batch, length, contrast.views, seed)
