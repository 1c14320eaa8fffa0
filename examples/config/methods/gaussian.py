import torch
from torch import nn


class Gaussian(nn.Module):
    """A normal distribution over each number of the action, trained by likelihood."""

    graph_safe = True

    def __init__(self, settings, layout, min_log_std=-5.0, max_log_std=2.0):
        super().__init__()
        self.linear = nn.Linear(settings.model.width, 2 * layout.actions)
        self.low, self.high = min_log_std, max_log_std

    def forward(self, hidden):
        mean, spread = self.linear(hidden).chunk(2, dim=-1)
        log_std = self.low + (self.high - self.low) * spread.sigmoid()
        return torch.cat([mean.tanh(), log_std], dim=-1)

    def loss(self, predictions, actions):
        """The negative log-likelihood of each number, less its constant."""
        mean, log_std = predictions.chunk(2, dim=-1)
        return (log_std + 0.5 * ((actions - mean) / log_std.exp()).square()).mean(dim=-1)

    def act(self, predictions, uniform):
        mean, log_std = predictions.chunk(2, dim=-1)
        return mean + log_std.exp() * torch.special.ndtri(uniform)
