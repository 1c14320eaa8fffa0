"""What each phase minimises: from a step's number to gradients."""

import torch
from torch import Tensor, nn

from condt.data.samplers import WindowSampler, positive_sampler
from condt.data.steps import StepTable
from condt.models.model import DecisionTransformer, seeded
from condt.models.parts import build
from condt.runs.run import Run


class ActionObjective:
    """L_DT."""

    def __init__(self, run: Run, model: DecisionTransformer, table: StepTable) -> None:
        self.model, self.table = model, table
        training, seed = run.settings.training, run.seed_for("windows")
        with seeded(seed, "sampler"):
            sampler = build("sampler", run.settings, run.settings, table).to(table.device)
        self.windows = WindowSampler(table, training.batch, model.context, seed, sampler)
        self.micro_batches = model.micro_batches(training.batch)

    def __call__(self, step: Tensor) -> Tensor:
        rows, real = self.windows(step.to(self.table.device))
        weights = (real / real.sum()).to(self.model.device)
        losses = []
        for batch in self.micro_batches:
            windows = self.table[rows[batch]].to(self.model.device)
            loss = self.model.action_loss(windows, weights[batch])
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()


class ContrastObjective:
    """The auxiliary loss L, whose gradients count `weight` times."""

    def __init__(
        self,
        run: Run,
        model: DecisionTransformer,
        table: StepTable,
        head: nn.Module,
        weight: float,
        phase: str,
    ) -> None:
        self.model, self.table, self.head, self.weight = model, table, head, weight
        self.positives = positive_sampler(table, run.settings, run.seed_for("positives", phase))

    def __call__(self, step: Tensor) -> Tensor:
        steps = self.table[self.positives(step.to(self.table.device))]
        loss = self.head(self.model.embed(steps.to(self.model.device)))
        (self.weight * loss).backward()
        return loss.detach()
