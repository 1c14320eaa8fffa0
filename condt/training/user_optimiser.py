"""The torch optimisers and schedulers that a user's `optimiser` class gives."""

import json
from collections import Counter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from condt.config.settings import Settings
from condt.errors import InputError
from condt.models.parts import build
from condt.training.optimiser import Optimiser, parameter_options

CONTAINERS: dict[str, Any] = {"Counter": Counter, "dict": dict, "tuple": tuple, "list": list}


class UserOptimiser(Optimiser):
    """Replaces AdamW and its state. `names` has the name of every parameter."""

    def __init__(
        self, lr_factors: dict[nn.Module, float], settings: Settings, names: dict[Tensor, str]
    ) -> None:
        self.settings = settings.training
        groups: dict[str, dict[str, Any]] = {}
        for parameter, (factor, decay) in parameter_options(lr_factors, self.settings).items():
            if parameter.requires_grad:
                lr = factor * self.settings.rate
                groups[names[parameter]] = {"params": [parameter], "lr": lr, "weight_decay": decay}
        self.parameters = [group["params"][0] for group in groups.values()]
        given = build("optimiser", settings)(dict(groups))
        given = given if isinstance(given, tuple | list) else [given]
        self.optimisers = [one for one in given if isinstance(one, Optimizer)]
        self.schedulers = [one for one in given if isinstance(one, LRScheduler)]
        self.stepped: list[Any] = [*self.optimisers, *self.schedulers]
        scheduled = {scheduler.optimizer for scheduler in self.schedulers}
        if not given or len(self.stepped) < len(given) or scheduled - {*self.optimisers}:
            raise InputError(
                f"{settings.optimiser} must give a torch optimiser, or a tuple of optimisers and "
                "their schedulers."
            )
        # An optimiser without a scheduler follows the settings' schedule, up to its own peak.
        self.peaks = {
            one: [float(group["lr"]) for group in one.param_groups]
            for one in self.optimisers
            if one not in scheduled
        }

    def update(self, lr: Tensor) -> None:
        """Clip, apply and clear the gradients. `lr` becomes the first group's, for the log."""
        fraction = lr.item() / self.settings.rate
        for optimiser, peaks in self.peaks.items():
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * fraction
        lr.fill_(self.optimisers[0].param_groups[0]["lr"])
        nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        for one in self.stepped:
            one.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> list[Tensor]:
        """The tensors of the state dicts, then the rest of them as the bytes of a JSON text."""
        tensors: list[Tensor] = []
        states = [one.state_dict() for one in self.stepped]
        text = json.dumps(_encode(states, tensors))
        return [*tensors, torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)]

    def load_state(self, tensors: list[Tensor]) -> None:
        states = _decode(json.loads(tensors[-1].numpy().tobytes()), tensors)
        for one, state in zip(self.stepped, states, strict=True):
            one.load_state_dict(state)


def _encode(value: Any, tensors: list[Tensor]) -> Any:
    """JSON has no tuples and only text for keys, so each container is stored with its type."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return ["tensor", len(tensors) - 1]
    for name, kind in CONTAINERS.items():
        if isinstance(value, kind):
            items = value.items() if isinstance(value, dict) else value
            return [name, [_encode(item, tensors) for item in items]]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise InputError(
        f"An optimiser's or scheduler's state holds a {type(value).__name__}, which cannot be "
        "saved. Keep it to tensors, numbers, text, lists and dicts."
    )


def _decode(value: Any, tensors: list[Tensor]) -> Any:
    if not isinstance(value, list):
        return value
    name, content = value
    if name == "tensor":
        return tensors[content].clone()  # the saved one is mapped from its file
    items = [_decode(item, tensors) for item in content]
    return CONTAINERS[name](dict(items) if name == "Counter" else items)
