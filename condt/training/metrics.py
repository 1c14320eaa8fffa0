"""What training measures: its losses, the held-out loss and the embeddings' effective rank."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from condt.data.samplers import UniformStarts, WindowSampler
from condt.data.steps import StepTable
from condt.data.store import Store
from condt.errors import InputError
from condt.models.model import DecisionTransformer
from condt.models.parts import seeded
from condt.runs.result import LossPoint
from condt.runs.run import Run

CURVE_POINTS = 20  # in each phase
LOG_SECONDS = 30  # the longest gap between lines of the log
HELD_OUT_BATCHES = 16  # the same ones at every point of the curve
RANK_SAMPLE = 512  # steps
BUILT_IN_LOSSES = ("action", "contrast", "held_out")

PhaseName = Literal["pretrain", "train"]

logger = logging.getLogger(__name__)


class Diverged(ArithmeticError):
    """A loss, a weight or an embedding is not finite."""


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.writer = SummaryWriter(str(folder))

    def add(self, phase: str, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.writer.add_scalar(f"{phase}/{name}", value, step)
        self.writer.flush()


class LossLog:
    """Averages one phase's losses into the points of `curve`, and logs its progress."""

    def __init__(
        self,
        phase: PhaseName,
        steps: range,
        names: list[str],
        curve: list[LossPoint],
        held_out_loss: Callable[[], float] | None,
        tensorboard: TensorBoard | None,
    ) -> None:
        """`steps` are those that remain, and `names` are those of the losses."""
        self.phase = phase
        self.last_step = steps.stop - 1
        self.names = names
        self.curve = curve
        self.held_out_loss, self.tensorboard = held_out_loss, tensorboard
        self.spacing = math.ceil(self.last_step / CURVE_POINTS)
        self.logged_step, self.logged_time = steps.start - 1, time.perf_counter()

    def after(self, step: int, loss_sums: Tensor, lr: Tensor) -> None:
        """Reading `loss_sums` waits for the GPU, so it is done only for a point or a log line."""
        point_due = step % self.spacing == 0 or step == self.last_step
        if not point_due and time.perf_counter() - self.logged_time < LOG_SECONDS:
            return
        steps_summed = (step - 1) % self.spacing + 1
        means = dict(zip(self.names, (loss_sums / steps_summed).tolist(), strict=True))
        if point_due and self.held_out_loss:
            means["held_out"] = self.held_out_loss()
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"a loss stopped being finite by {self.phase} step {step}")
        self._log(step, means, lr.item())
        if point_due:
            own = {name: means.pop(name) for name in BUILT_IN_LOSSES if name in means}
            self.curve.append(LossPoint(phase=self.phase, step=step, objectives=means, **own))
            loss_sums.zero_()

    def _log(self, step: int, means: dict[str, float], lr: float) -> None:
        now = time.perf_counter()
        speed = (step - self.logged_step) / (now - self.logged_time)
        self.logged_step, self.logged_time = step, now
        losses = ", ".join(f"{name} loss {mean:.4f}" for name, mean in means.items())
        logger.info(
            f"{self.phase} step {step}/{self.last_step}: {losses}, {speed:.1f} steps/s, "
            f"{(self.last_step - step) / speed:.0f} s left",
            extra={"progress": {"phase": self.phase, "step": step, "speed": speed}},
        )
        if self.tensorboard:
            values = {f"{name}_loss": mean for name, mean in means.items()}
            self.tensorboard.add(self.phase, step, values | {"lr": lr, "steps_per_second": speed})


def held_out_episodes(run: Run, store: Store) -> np.ndarray:
    """A mask (E,) of at least one episode. For one seed, every method gets the same mask."""
    fraction = run.settings.training.held_out
    episodes = len(store.lengths)
    count = max(1, round(fraction * episodes))
    if count >= episodes:
        raise InputError(
            f"training.held_out is {fraction:g}, which leaves none of {run.task}'s {episodes} "
            "episodes to train on. Lower it."
        )
    return np.random.default_rng(run.seed_for("held out")).permutation(episodes) < count


@torch.no_grad()
def held_out_loss(run: Run, model: DecisionTransformer, table: StepTable) -> float:
    """The action loss on `table`, without dropout."""
    batch = run.settings.training.batch
    seed = run.seed_for("held-out windows")
    starts = UniformStarts(table, model.context, "step")
    windows = WindowSampler(table, batch, model.context, seed, starts)
    total = 0.0
    model.eval()
    for step in torch.arange(HELD_OUT_BATCHES, device=table.device):
        rows, mask = windows(step)
        weights = (mask / mask.sum()).to(model.device)
        total += model.action_loss(table[rows].to(model.device), weights).item()
    model.train()
    return total / HELD_OUT_BATCHES


def effective_rank(vectors: Tensor) -> float:
    """Of (N, D) vectors about their mean, after Roy and Vetterli (2007). 0 if all are equal."""
    spectrum = torch.linalg.svdvals((vectors - vectors.mean(dim=0)).double())
    if not spectrum.any():
        return 0.0
    return torch.special.entr(spectrum / spectrum.sum()).sum().exp().item()


@torch.no_grad()
def state_rank(model: DecisionTransformer, table: StepTable, seed: int) -> float:
    """Detects collapsed state tokens: under the product, the return alone can fit the loss."""
    with seeded(seed):
        rows = torch.randint(len(table), (RANK_SAMPLE,)).to(table.device)
    states = model.eval().tokens(table[rows].to(model.device))[-2].cpu()
    model.train()
    if not states.isfinite().all():
        raise Diverged("the embeddings are not finite")
    return effective_rank(states)
