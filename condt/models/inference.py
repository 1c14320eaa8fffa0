"""What the model is given when it acts."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn


class History(NamedTuple):
    """The latest T steps of B episodes, up to the context's length. The last is the present."""

    returns: Tensor  # (B, T) the target less the rewards before each step, unscaled
    states: Tensor  # (B, T, D) the observations' embeddings
    actions: Tensor  # (B, T, D) the actions' embeddings; zeros for the present
    times: Tensor  # (B, T) places in the episode
    observations: Tensor  # (B, T, ...) to look at: the model reads only `states`

    def last(self, steps: int) -> "History":
        return History(*(tensor[:, -steps:] for tensor in self))


class ReturnToGo(nn.Module):
    """DT's rule: the whole context, and a target that falls by each reward."""

    def forward(
        self, predict: Callable[[History], Tensor], history: History, targets: Tensor
    ) -> Tensor:
        """`predict` gives the head's output (B, P) for the present. `targets` is (B,)."""
        return predict(history)
