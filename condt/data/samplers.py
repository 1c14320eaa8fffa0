"""Which rows go into a training batch.

Samplers run on the table's device, with fixed shapes, so that a CUDA graph can record them.
"""

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor, nn

from condt.config.settings import ContrastSettings, Settings, Windows
from condt.data.steps import StepTable
from condt.errors import InputError
from condt.identity import derive_seed


def _signed(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


GAMMA = _signed(0x9E3779B97F4A7C15)
ROUNDS = ((30, _signed(0xBF58476D1CE4E5B9)), (27, _signed(0x94D049BB133111EB)))


class Draws:
    """Random integers that depend only on a seed and the training step.

    Having no state, they are the same on every device, in a CUDA graph, and after resuming.
    The generator is SplitMix64 (Steele, Lea and Flood 2014), which can jump to any position.
    """

    def __init__(self, seed: int, shape: tuple[int, ...], device: torch.device) -> None:
        positions = torch.arange(1, prod(shape) + 1, device=device).view(shape)
        self.first = seed + GAMMA * positions
        self.stride = _signed(GAMMA * prod(shape))

    def __call__(self, step: Tensor) -> Tensor:
        """Integers from 0 to 2^63, of the shape given, for an int64 `step` that broadcasts."""
        bits = self.first + step * self.stride
        for shift, multiplier in ROUNDS:
            bits = (bits ^ _shifted(bits, shift)) * multiplier
        return _shifted(bits ^ _shifted(bits, 31), 1)


def _shifted(bits: Tensor, shift: int) -> Tensor:
    """A right shift, as of an unsigned integer."""
    return (bits >> shift) & ((1 << (64 - shift)) - 1)


def bucket_of(returns: Tensor, low: float, high: float, count: int) -> Tensor:
    """Equal-width buckets from `low` to `high`. A return outside them goes to the nearest end."""
    position = (returns - low) * count / (high - low or 1.0)
    return position.floor().clamp(0, count - 1).long()


class UniformStarts(nn.Module):
    """The built-in sampler. `kind` says where a window of `length` steps starts:

    - step: at a uniformly drawn step;
    - fitted: the same, but moved back until the window fits its episode;
    - episode: in a uniformly drawn episode, before its last `margin` steps.
    """

    def __init__(self, table: StepTable, length: int, kind: Windows, margin: int = 0) -> None:
        super().__init__()
        self.times, self.remaining = table.times, table.remaining
        self.length, self.kind = length, kind
        if kind == "episode":
            self.firsts = ((table.times == 0) & (table.remaining > margin)).nonzero()[:, 0]
            self.choices = table.remaining[self.firsts] - margin
            if not len(self.firsts):
                raise InputError(
                    f"'windows: episode' needs an episode of more than {margin} steps, and this "
                    "data has none. Use 'windows: step'."
                )

    def forward(self, draws: Tensor, step: Tensor) -> Tensor:
        """(B,) random integers below 2^63 to the (B,) rows at which windows start."""
        if self.kind == "episode":
            episodes, rest = draws % len(self.firsts), draws // len(self.firsts)
            return self.firsts[episodes] + rest % self.choices[episodes]
        starts = draws % len(self.remaining)
        if self.kind == "fitted":
            overhang = (self.length - self.remaining[starts]).clamp(min=0)
            return starts - overhang.minimum(self.times[starts])
        return starts


def uniform_sampler(settings: Settings, data: StepTable) -> UniformStarts:
    return UniformStarts(data, settings.model.context, settings.training.windows)


class WindowSampler:
    """Windows that stop at their episode's end. `starts` chooses the first row of each."""

    def __init__(
        self, table: StepTable, batch: int, length: int, seed: int, starts: nn.Module
    ) -> None:
        self.starts = starts
        self.remaining = table.remaining
        self.offsets = torch.arange(length, device=table.device)
        self.draws = Draws(seed, (batch,), table.device)

    def __call__(self, step: Tensor) -> tuple[Tensor, Tensor]:
        """(B, K) rows, and a (B, K) mask that is false for padding.

        Padding repeats the last step. It comes after the real steps, so a causal backbone
        needs no padding mask.
        """
        starts = self.starts(self.draws(step), step)[:, None]
        remaining = self.remaining[starts]
        return starts + self.offsets.minimum(remaining - 1), self.offsets < remaining


# A step to (B_C, views) rows. The views of one sample are positives of each other.
PositiveSampler = Callable[[Tensor], Tensor]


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
        self.draws = Draws(seed, (3, len(self.sizes)), table.device)

    def __call__(self, step: Tensor) -> Tensor:
        order, first, second = self.draws(step)
        anchors = first % self.sizes
        positives = (anchors + 1 + second % (self.sizes - 1)) % self.sizes
        pairs = self.firsts[:, None] + torch.stack([anchors, positives], dim=-1)  # one per bucket
        return self.rows[pairs[order.argsort()[: self.batch]]]


class WindowViews:
    """The released code's positives: steps of one window, drawn with replacement."""

    def __init__(
        self, table: StepTable, contrast: ContrastSettings, length: int, seed: int
    ) -> None:
        batch, views = contrast.batch, contrast.views
        starts = UniformStarts(table, length, contrast.windows, margin=views)
        self.windows = WindowSampler(table, batch, length, seed, starts)
        self.draws = Draws(derive_seed(seed, "views"), (batch, views), table.device)

    def __call__(self, step: Tensor) -> Tensor:
        rows, mask = self.windows(step)
        return rows.gather(1, self.draws(step) % mask.sum(dim=1, keepdim=True))


def positive_sampler(table: StepTable, settings: Settings, seed: int) -> PositiveSampler:
    contrast = settings.contrast
    if contrast.positives == "bucket":
        return BucketPairs(table, contrast.batch, contrast.buckets, seed)
    return WindowViews(table, contrast, contrast.window or settings.model.context, seed)
