"""AdamW with the warm-up, decay and clipping of the settings."""

import math
from itertools import compress

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from condt.spec.settings import TrainingSettings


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

    def update(self, rate: Tensor) -> None:
        """Use up the gradients. A parameter that has none is left as it is."""
        nn.utils.clip_grad_norm_(self.parameters, self.settings.clip, foreach=True)
        for group in self.groups:
            self._step(group, rate * group.factor)
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def _step(self, group: _Group, rate: Tensor) -> None:
        gradients = [parameter.grad for parameter in group.parameters]
        reached = [gradient is not None for gradient in gradients]
        adamw(
            params=list(compress(group.parameters, reached)),
            grads=[gradient for gradient in gradients if gradient is not None],
            exp_avgs=list(compress(group.means, reached)),
            exp_avg_sqs=list(compress(group.squares, reached)),
            max_exp_avg_sqs=[],
            state_steps=list(compress(group.steps, reached)),
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=self.settings.betas[0],
            beta2=self.settings.betas[1],
            lr=rate,
            weight_decay=group.decay,
            eps=1e-8,
        )
