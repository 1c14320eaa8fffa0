"""Which rows go into the batch of a step. Samplers work where the table is, at fixed shapes."""

from typing import Protocol, Self

import torch
from torch import Tensor, nn

from condt.config.settings import ContrastSettings, Settings, Windows
from condt.data.draws import Draws
from condt.data.steps import StepTable
from condt.errors import InputError
from condt.identity import derive_seed

AHEAD = 64  # steps whose pairs a CPU draws at once


def bucket_of(returns: Tensor, low: float, high: float, count: int) -> Tensor:
    """Equal-width buckets from `low` to `high`. A return outside them goes to the nearest end."""
    place = (returns - low) * count / (high - low or 1.0)
    return place.floor().clamp(0, count - 1).long()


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

    @classmethod
    def for_training(cls, settings: Settings, data: StepTable) -> Self:
        return cls(data, settings.model.context, settings.training.windows)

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


class WindowSampler:
    """Windows that stop at their episode's end. `starts` is a sampler, or a built-in kind."""

    def __init__(
        self,
        table: StepTable,
        batch: int,
        length: int,
        seed: int,
        starts: nn.Module | Windows = "step",
    ) -> None:
        self.starts = UniformStarts(table, length, starts) if isinstance(starts, str) else starts
        self.remaining, self.offsets = table.remaining, torch.arange(length, device=table.device)
        self.draws = Draws(seed, (batch,), table.device)

    def __call__(self, step: Tensor) -> tuple[Tensor, Tensor]:
        """(B, K) rows, and (B, K) whether each is real.

        Padding repeats the last step. It comes after the real steps, so a causal backbone alone
        hides it from them.
        """
        starts = self.starts(self.draws(step), step)[:, None]
        remaining = self.remaining[starts]
        return starts + self.offsets.minimum(remaining - 1), self.offsets < remaining


class PositiveSampler(Protocol):
    def __call__(self, step: Tensor) -> Tensor:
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
        self.draws = Draws(seed, (3, len(self.sizes)), table.device)
        self.drawn: dict[int, Tensor] = {}

    def __call__(self, step: Tensor) -> Tensor:
        if not step.is_cpu:
            return self._draw(step)
        # Many steps' draws cost little more than one's.
        block, place = divmod(int(step), AHEAD)
        if block not in self.drawn:
            steps = torch.arange(AHEAD, device=step.device)[:, None, None]
            self.drawn = {block: self._draw(block * AHEAD + steps)}
        return self.drawn[block][place]

    def _draw(self, steps: Tensor) -> Tensor:
        """A scalar to (B_C, 2) rows, or (S, 1, 1) steps to (S, B_C, 2)."""
        order, first, second = self.draws(steps).unbind(dim=-2)
        anchors = first % self.sizes
        positives = (anchors + 1 + second % (self.sizes - 1)) % self.sizes
        pairs = self.firsts[:, None] + torch.stack([anchors, positives], dim=-1)  # one a bucket
        chosen = order.argsort()[..., : self.batch]
        return self.rows[pairs.gather(-2, chosen[..., None].expand(*chosen.shape, 2))]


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
        rows, real = self.windows(step)
        return rows.gather(1, self.draws(step) % real.sum(dim=1, keepdim=True))


def positive_sampler(table: StepTable, settings: Settings, seed: int) -> PositiveSampler:
    contrast = settings.contrast
    if contrast.positives == "bucket":
        return BucketPairs(table, contrast.batch, contrast.buckets, seed)
    return WindowViews(table, contrast, contrast.window or settings.model.context, seed)
