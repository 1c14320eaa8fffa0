"""AdamW with the warm-up, decay and clipping of the settings."""

import math

import torch
from torch import Tensor, nn

from condt.spec.settings import TrainingSettings


def rate_at(step: int, settings: TrainingSettings) -> float:
    """The main rate for update `step`, from 1: a linear warm-up, then a cosine to the floor."""
    if step <= settings.warmup_steps:
        return settings.rate * step / settings.warmup_steps
    progress = (step - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
    floor = settings.final_rate_share
    return settings.rate * (floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2)


class Optimiser:
    def __init__(self, factors: dict[nn.Module, float], settings: TrainingSettings) -> None:
        """Each module trains at its factor times the rate. A later one overrides its parent."""
        kinds = {}
        for root, factor in factors.items():
            for module in root.modules():
                for name, parameter in module.named_parameters(recurse=False):
                    matrix = isinstance(module, nn.Linear | nn.Conv2d) and name == "weight"
                    decayed = matrix or settings.decayed == "all"
                    kinds[parameter] = (factor, settings.weight_decay if decayed else 0.0)
        groups = [
            {
                "params": [parameter for parameter in kinds if kinds[parameter] == (factor, decay)],
                "factor": factor,
                "weight_decay": decay,
            }
            for factor, decay in dict.fromkeys(kinds.values())
        ]
        self.parameters, self.clip = list(kinds), settings.clip
        self.adamw = torch.optim.AdamW(groups, betas=settings.betas, fused=True)

    def update(self, loss: Tensor, rate: float) -> None:
        self.adamw.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        for group in self.adamw.param_groups:
            group["lr"] = rate * group["factor"]
        self.adamw.step()
