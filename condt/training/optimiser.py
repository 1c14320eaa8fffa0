"""AdamW with the settings' learning-rate schedule, weight decay and gradient clipping."""

import math

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from condt.config.settings import TrainingSettings


def lr_at(step: int, settings: TrainingSettings) -> float:
    """The learning rate of `step`, from 1: a linear warm-up, then a cosine decay to the floor."""
    if step <= settings.warmup_steps:
        return settings.rate * step / settings.warmup_steps
    progress = (step - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
    floor = settings.final_rate_share
    return settings.rate * (floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2)


def parameter_options(
    lr_factors: dict[nn.Module, float], settings: TrainingSettings
) -> dict[Tensor, tuple[float, float]]:
    """Each parameter's learning-rate factor and weight decay. A later module beats its parent."""
    options: dict[Tensor, tuple[float, float]] = {}
    for root, lr_factor in lr_factors.items():
        for module in root.modules():
            for name, parameter in module.named_parameters(recurse=False):
                matrix = isinstance(module, nn.Linear | nn.Conv2d) and name == "weight"
                decayed = matrix or settings.decayed == "all"
                options[parameter] = (lr_factor, settings.weight_decay if decayed else 0.0)
    return options


class Optimiser:
    """Uses torch's functional AdamW, because its class takes seconds to import the compiler."""

    def __init__(self, lr_factors: dict[nn.Module, float], settings: TrainingSettings) -> None:
        options = parameter_options(lr_factors, settings)
        self.settings = settings
        self.parameters = list(options)
        self.groups: dict[tuple[float, float], list[Tensor]] = {}  # by factor and weight decay
        for p, key in options.items():
            self.groups.setdefault(key, []).append(p)
        self.exp_avg = {p: torch.zeros_like(p) for p in self.parameters}
        self.exp_avg_sq = {p: torch.zeros_like(p) for p in self.parameters}
        self.steps = {p: torch.zeros((), device=p.device) for p in self.parameters}

    def state(self) -> list[Tensor]:
        """Adam's state. Saved training states depend on this order."""
        return [
            state[parameter]
            for group in self.groups.values()
            for state in (self.exp_avg, self.exp_avg_sq, self.steps)
            for parameter in group
        ]

    def load_state(self, tensors: list[Tensor]) -> None:
        for own, saved in zip(self.state(), tensors, strict=True):
            own.copy_(saved)

    def copy_state_from(self, earlier: "Optimiser") -> None:
        """Take over Adam's state for each parameter that `earlier` trained."""
        for parameter in earlier.parameters:
            self.exp_avg[parameter].copy_(earlier.exp_avg[parameter])
            self.exp_avg_sq[parameter].copy_(earlier.exp_avg_sq[parameter])
            self.steps[parameter].copy_(earlier.steps[parameter])

    @torch.no_grad()
    def update(self, lr: Tensor) -> None:
        """Clip, apply and clear the gradients. A parameter without a gradient does not change."""
        if lr.is_cpu:
            self._adamw(lr.item(), grad_scale=self._clip_divisor())
        else:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.clip, foreach=True)
            self._adamw(lr, grad_scale=None)
        for parameter in self.parameters:
            parameter.grad = None

    def _clip_divisor(self) -> Tensor | None:
        """`clip_grad_norm_` rounds differently, so it would not repeat published CPU runs."""
        norms = [torch.linalg.vector_norm(p.grad) for p in self.parameters if p.grad is not None]
        excess = (math.hypot(*torch.stack(norms).tolist()) + 1e-6) / self.settings.clip
        return None if excess <= 1 else torch.tensor(excess)  # NaN must reach the weights

    def _adamw(self, lr: float | Tensor, grad_scale: Tensor | None) -> None:
        beta1, beta2 = self.settings.betas
        for (lr_factor, weight_decay), group in self.groups.items():
            gradients = {p: p.grad for p in group if p.grad is not None}
            adamw(
                params=list(gradients),
                grads=list(gradients.values()),
                exp_avgs=[self.exp_avg[p] for p in gradients],
                exp_avg_sqs=[self.exp_avg_sq[p] for p in gradients],
                max_exp_avg_sqs=[],
                state_steps=[self.steps[p] for p in gradients],
                fused=True,
                grad_scale=grad_scale,
                lr=lr * lr_factor,
                beta1=beta1,
                beta2=beta2,
                weight_decay=weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
