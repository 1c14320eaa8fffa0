"""Time embeddings. Both take tokens (B, K, tokens, D) and times (B, K), and give (B, T, D)."""

import torch
from torch import Tensor, nn

from condt.config.settings import ModelSettings
from condt.models.layout import Layout


class StepTime(nn.Module):
    """Gym and Adroit: each token gets its episode step, and is then normalised."""

    def __init__(self, settings: ModelSettings, layout: Layout, tokens: int) -> None:
        super().__init__()
        self.table = nn.Embedding(layout.times, settings.width)
        nn.init.normal_(self.table.weight, std=settings.time_deviation)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, times: Tensor) -> Tensor:
        times = times.clamp(max=self.table.num_embeddings - 1)
        return self.norm((tokens + self.table(times)[:, :, None]).flatten(1, 2))


class WindowTime(nn.Module):
    """Atari: each token gets its place in the window, and the window's first episode step."""

    def __init__(self, settings: ModelSettings, layout: Layout, tokens: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.zeros(settings.context * tokens, settings.width))
        self.table = nn.Embedding(layout.times, settings.width)
        nn.init.zeros_(self.table.weight)

    def forward(self, tokens: Tensor, times: Tensor) -> Tensor:
        sequence = tokens.flatten(1, 2)
        first = times[:, :1].clamp(max=self.table.num_embeddings - 1)
        return sequence + self.places[: sequence.shape[1]] + self.table(first)
