"""AdamW with the warm-up, decay and clipping of the settings."""

import math
from itertools import compress
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from condt.config.settings import TrainingSettings

Tensors = list[Tensor]


def rate_at(step: int, settings: TrainingSettings) -> float:
    """The main rate for update `step`, from 1: a linear warm-up, then a cosine to the floor."""
    if step <= settings.warmup_steps:
        return settings.rate * step / settings.warmup_steps
    progress = (step - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
    floor = settings.final_rate_share
    return settings.rate * (floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2)


class _Group:
    """Parameters that share a rate and a weight decay, with Adam's state for each."""

    def __init__(self, parameters: list[Tensor], factor: float, decay: float) -> None:
        self.parameters, self.factor, self.decay = parameters, factor, decay
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [torch.zeros((), device=parameter.device) for parameter in parameters]

    def reached(self) -> tuple[Tensors, Tensors, Tensors, Tensors, Tensors, Tensors]:
        """AdamW's arguments, for the parameters that have a gradient."""
        gradients = [parameter.grad for parameter in self.parameters]
        reached = [gradient is not None for gradient in gradients]
        return (
            list(compress(self.parameters, reached)),
            [gradient for gradient in gradients if gradient is not None],
            list(compress(self.means, reached)),
            list(compress(self.squares, reached)),
            [],  # AMSGrad's maxima
            list(compress(self.steps, reached)),
        )


class Optimiser:
    """On torch's functional AdamW: its class imports the compiler, at seconds a job."""

    def __init__(self, factors: dict[nn.Module, float], settings: TrainingSettings) -> None:
        """Each module trains at its factor times the rate. A later one overrides its parent."""
        kinds: dict[Tensor, tuple[float, float]] = {}
        for root, factor in factors.items():
            for module in root.modules():
                for name, parameter in module.named_parameters(recurse=False):
                    matrix = isinstance(module, nn.Linear | nn.Conv2d) and name == "weight"
                    decayed = matrix or settings.decayed == "all"
                    kinds[parameter] = (factor, settings.weight_decay if decayed else 0.0)
        self.settings, self.parameters = settings, list(kinds)
        self.groups = [
            _Group([parameter for parameter in kinds if kinds[parameter] == kind], *kind)
            for kind in dict.fromkeys(kinds.values())
        ]

    def state(self) -> list[Tensor]:
        return [part for group in self.groups for part in group.means + group.squares + group.steps]

    def carry_on_from(self, earlier: "Optimiser") -> None:
        """Take over Adam's state for each parameter that `earlier` trained."""
        ours = self._by_parameter()
        for parameter, theirs in earlier._by_parameter().items():
            for tensor, value in zip(ours[parameter], theirs, strict=True):
                tensor.copy_(value)

    def _by_parameter(self) -> dict[Tensor, list[Tensor]]:
        return {
            parameter: state
            for g in self.groups
            for parameter, *state in zip(g.parameters, g.means, g.squares, g.steps, strict=True)
        }

    @torch.no_grad()
    def update(self, rate: Tensor) -> None:
        """Use up the gradients. A parameter that has none is left as it is."""
        if rate.is_cpu:
            self._update_directly(rate.item())
        else:
            self._update_by_torch(rate)
        for parameter in self.parameters:
            parameter.grad = None

    def _update_by_torch(self, rate: Tensor) -> None:
        nn.utils.clip_grad_norm_(self.parameters, self.settings.clip, foreach=True)
        for group in self.groups:
            adamw(*group.reached(), fused=True, lr=rate * group.factor, **self._constants(group))

    def _update_directly(self, rate: float) -> None:
        """The same kernels without torch's wrappers, which on a CPU cost more than the kernels."""
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = math.hypot(*torch.stack(torch._foreach_norm(gradients)).tolist())
        excess = (norm + 1e-6) / self.settings.clip
        divisor = None if excess <= 1 else torch.tensor(excess)  # so that NaN spreads
        for group in self.groups:
            lists = group.reached()
            if steps := lists[-1]:
                torch._foreach_add_(steps, torch.ones(()), alpha=1)
                torch._fused_adamw_(
                    *lists, lr=rate * group.factor, grad_scale=divisor, **self._constants(group)
                )

    def _constants(self, group: _Group) -> dict[str, Any]:
        beta1, beta2 = self.settings.betas
        fixed = {"eps": 1e-8, "amsgrad": False, "maximize": False}
        return {"beta1": beta1, "beta2": beta2, "weight_decay": group.decay, **fixed}
