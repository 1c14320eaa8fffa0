import torch
from torch import nn


class BestEpisodes(nn.Module):
    """Windows start at any step of the episodes with the highest returns."""

    graph_safe = True

    def __init__(self, settings, data, fraction=0.1):
        super().__init__()
        returns = data.episode_returns
        count = max(1, round(fraction * len(returns)))
        best = returns.argsort(descending=True, stable=True)[:count]
        self.register_buffer("rows", torch.isin(data.episodes, best).nonzero()[:, 0])

    def forward(self, draws, step):
        return self.rows[draws % len(self.rows)]
