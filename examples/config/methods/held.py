from torch import nn


class HeldReturn(nn.Module):
    """The target never falls: at every step, the model is asked for the whole return."""

    def __init__(self, settings, layout):
        super().__init__()

    def forward(self, predict, history, targets):
        return predict(history._replace(returns=targets[:, None].expand_as(history.returns)))
