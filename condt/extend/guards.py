"""Faults in a user's classes that could give a wrong number and no error.

Every training job looks for these, even if its method says `check: false`.
"""

from functools import partial
from math import isfinite
from typing import Any

import torch
from torch import nn

from condt.errors import InputError
from condt.models.model import DecisionTransformer


def guard(model: DecisionTransformer) -> None:
    """Check what the model's parts declare, and from now on what each objective gives."""
    taken = {"contrast", "held_out"}
    for objective in model.objectives:
        _require_weights(objective, taken)
        taken |= objective.weights.keys()
        objective.register_forward_hook(partial(_require_losses, dict(objective.weights)))


def _require_weights(objective: nn.Module, taken: set[str]) -> None:
    name = type(objective).__name__
    weights = getattr(objective, "weights", None)
    if not isinstance(weights, dict) or not weights:
        raise InputError(f"{name} must name and weight its losses: weights = {{'mine': 1.0}}.")
    for loss, weight in weights.items():
        if loss in taken or not str(loss).isidentifier():
            raise InputError(
                f"{name} cannot name a loss {loss!r}. Use letters, digits and '_', in a name "
                "that neither condt nor another objective uses."
            )
        if not isinstance(weight, int | float) or not isfinite(weight):
            raise InputError(f"{name} must weight '{loss}' by a number, not {weight!r}.")


def _require_losses(weights: dict[str, float], objective: Any, inputs: Any, losses: Any) -> None:
    """`weights` are those that the objective had after `__init__`."""
    name = type(objective).__name__
    if objective.weights != weights:
        raise InputError(
            f"{name} changes its weights after __init__, which has no effect. For a schedule, "
            "scale the loss itself, and count steps in a buffer."
        )
    named = isinstance(losses, dict) and losses.keys() == weights.keys()
    if not named or not all(torch.is_tensor(loss) and loss.ndim == 0 for loss in losses.values()):
        raise InputError(
            f"{name}.forward must give a dict with a scalar tensor for each of {list(weights)}. "
            "Average over steps with batch.mean."
        )
