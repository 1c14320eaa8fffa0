"""From the backbone's output at a state token to an action, and the loss L_DT."""

from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import Settings
from condt.models.layout import Layout
from condt.models.linear import gpt_linear


class ContinuousHead(nn.Module):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, actions)

    def forward(self, hidden: Tensor) -> Tensor:
        """(..., D) to actions (..., A)."""
        return self.linear(hidden).tanh()

    def loss(self, predictions: Tensor, actions: Tensor) -> Tensor:
        """(B, K) the loss of each step."""
        return F.mse_loss(predictions, actions, reduction="none").mean(dim=-1)

    def act(self, predictions: Tensor, uniform: Tensor) -> Tensor:
        return predictions


class DiscreteHead(nn.Module):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.linear = gpt_linear(width, actions, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        """(..., D) to logits (..., A)."""
        return self.linear(hidden)

    def loss(self, predictions: Tensor, actions: Tensor) -> Tensor:
        """(B, K) the loss of each step."""
        return F.cross_entropy(predictions.transpose(1, 2), actions, reduction="none")

    def act(self, predictions: Tensor, uniform: Tensor) -> Tensor:
        """Sample (B,) actions. `uniform` (B, A) is from each episode's own random stream."""
        cumulative = predictions.softmax(dim=-1).cumsum(dim=-1)
        return (cumulative[:, :-1] <= uniform[:, :1]).sum(dim=-1)


def linear_head(settings: Settings, layout: Layout) -> nn.Module:
    head = DiscreteHead if layout.discrete else ContinuousHead
    return head(settings.model.width, layout.actions)
