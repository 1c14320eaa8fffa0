"""The losses of one phase of training: averaged, recorded and shown."""

import logging
import math
import time
from typing import Literal

import torch
from torch import Tensor

from condt.spec.result import LossPoint

POINTS = 20

logger = logging.getLogger(__name__)


class Diverged(ArithmeticError):
    pass


class LossLog:
    def __init__(
        self, phase: Literal["pretrain", "train"], steps: int, points: list[LossPoint]
    ) -> None:
        self.phase, self.steps, self.points = phase, steps, points
        self.pending: list[dict[str, Tensor]] = []
        self.started = time.perf_counter()

    def add(self, step: int, losses: dict[str, Tensor]) -> None:
        """Values are read only when a point is due, because reading makes the host wait."""
        self.pending.append({name: loss.detach() for name, loss in losses.items()})
        if step % math.ceil(self.steps / POINTS) and step < self.steps:
            return
        means = {
            name: torch.stack([entry[name] for entry in self.pending]).mean().item()
            for name in losses
        }
        self.pending.clear()
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"a loss stopped being finite by {self.phase} step {step}")
        self.points.append(LossPoint(phase=self.phase, step=step, **means))
        speed = step / (time.perf_counter() - self.started)
        shown = ", ".join(f"{name} loss {mean:.4f}" for name, mean in means.items())
        left = (self.steps - step) / speed
        place = f"{self.phase} step {step}/{self.steps}"
        logger.info(f"{place}: {shown}, {speed:.1f} steps/s, {left:.0f} s left")
