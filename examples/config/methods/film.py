from torch import nn


class FiLM(nn.Module):
    """The return scales and shifts each feature of the state and the action."""

    tokens = 2

    def __init__(self, settings, layout, hidden=32):
        super().__init__()
        outputs = 2 * settings.model.width
        self.layers = nn.Sequential(nn.Linear(1, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

    def forward(self, returns, states, actions):
        scale, shift = self.layers(returns).chunk(2, dim=-1)
        return (1 + scale) * states + shift, (1 + scale) * actions + shift
