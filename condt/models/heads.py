"""How the model chooses actions: the heads, with their loss L_DT, and DT's inference rule."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import Settings
from condt.data.steps import DataSpec
from condt.models.transformer import gpt_linear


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


def linear_head(settings: Settings, layout: DataSpec) -> nn.Module:
    head = DiscreteHead if layout.discrete else ContinuousHead
    return head(settings.model.width, layout.actions)


class History(NamedTuple):
    """The latest T steps of B episodes, up to the context length. The last is the current one."""

    returns: Tensor  # (B, T) the target less the rewards before each step, unscaled
    states: Tensor  # (B, T, D) the observations' embeddings
    actions: Tensor  # (B, T, D) the actions' embeddings; zeros for the current step
    times: Tensor  # (B, T) timesteps
    observations: Tensor  # (B, T, ...) for the inference class; the model reads only `states`

    def last(self, steps: int) -> "History":
        return History(*(tensor[:, -steps:] for tensor in self))


class ReturnToGo(nn.Module):
    """DT's rule: the whole context, and a target that falls by each reward."""

    def forward(
        self, predict: Callable[[History], Tensor], history: History, targets: Tensor
    ) -> Tensor:
        """`predict` gives the head's output (B, P) for the current step. `targets` is (B,)."""
        return predict(history)
