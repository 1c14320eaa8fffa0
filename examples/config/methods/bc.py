from torch import nn


class NoReturn(nn.Module):
    """Behaviour cloning: the same transformer, which is never told the return."""

    tokens = 2

    def __init__(self, settings, layout):
        super().__init__()

    def forward(self, returns, states, actions):
        return states, actions
