"""One phase of training: its optimiser, its steps, and the mean of its losses."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from condt.identity import derive_seed
from condt.training.graph import Graphed
from condt.training.optimiser import Optimiser

# Given the step as an int64 scalar, it adds its gradients to the parameters' and returns its loss.
Objective = Callable[[Tensor], Tensor]


class Phase:
    """Whatever differs between steps lies in tensors, so one CUDA graph serves them all."""

    def __init__(
        self,
        name: Literal["pretrain", "train"],
        steps: int,
        objectives: dict[str, Objective],
        optimiser: Optimiser,
        rate_at: Callable[[int], float],
        seed: int,
        graphed: bool,
    ) -> None:
        self.name, self.steps, self.objectives = name, steps, objectives
        self.optimiser, self.rate_at, self.seed = optimiser, rate_at, derive_seed(seed, name)
        device = optimiser.parameters[0].device
        self.step = torch.zeros((), dtype=torch.int64, device=device)
        self.rate = torch.zeros((), device=device)
        self.sums = torch.zeros(len(objectives), dtype=torch.float64, device=device)
        self.work = Graphed(self._update) if graphed else self._update

    def state(self) -> list[Tensor]:
        return [self.sums, *self.optimiser.state()]

    def take(self, step: int) -> None:
        """Do update `step`, from 1, without waiting for the device."""
        # Dropout on a CPU then depends on the step alone, wherever the run was interrupted.
        torch.default_generator.manual_seed(derive_seed(self.seed, step))
        self.step.fill_(step)
        self.rate.fill_(self.rate_at(step))
        self.work()

    def _update(self) -> None:
        self.sums += torch.stack([objective(self.step) for objective in self.objectives.values()])
        self.optimiser.update(self.rate)
