"""Training of one run: optional pre-training of the embeddings, then the whole model."""

import logging
import time
from pathlib import Path

import torch
from torch import Tensor, nn

from condt.data.samplers import WindowSampler, positive_sampler
from condt.data.steps import StepTable
from condt.data.store import Store
from condt.models.model import DecisionTransformer, contrast_head
from condt.spec.result import LossPoint, Training
from condt.spec.run import Run
from condt.training.checkpoint import Checkpoint, Header
from condt.training.devices import describe
from condt.training.log import Diverged, LossLog
from condt.training.optimiser import Optimiser, rate_at

RANK_SAMPLE = 512

logger = logging.getLogger(__name__)


def effective_rank(vectors: Tensor) -> float:
    """Of (N, D) vectors about their mean, after Roy and Vetterli (2007). 0 if all are equal."""
    spectrum = torch.linalg.svdvals((vectors - vectors.mean(dim=0)).double())
    if not spectrum.any():
        return 0.0
    return torch.special.entr(spectrum / spectrum.sum()).sum().exp().item()


class Trainer:
    def __init__(
        self, run: Run, store: Store, device: torch.device, state: Path | None = None
    ) -> None:
        self.run, self.settings, self.store, self.device = run, run.settings, store, device
        self.table = StepTable(store)
        self.model = DecisionTransformer.untrained(run, store).to(device)
        batch, context = run.settings.training.batch, run.settings.model.context
        self.windows = WindowSampler(self.table, batch, context, run.seed_for("windows"))
        self.contrast: nn.Module = nn.Identity()
        if run.settings.loss:
            self.contrast = contrast_head(run.settings, run.seed_for("weights")).to(device)
            self.positives = positive_sampler(self.table, run.settings, run.seed_for("positives"))
        self.losses: list[LossPoint] = []
        self.ranks: dict[str, float] = {}
        self.snapshots: dict[int, dict[str, Tensor]] = {}

    def train(self) -> Checkpoint:
        torch.manual_seed(self.run.seed_for("dropout"))
        started, pretrain_seconds, diverged = time.perf_counter(), 0.0, False
        try:
            self._measure_rank("initial")
            if self.settings.pretrains:
                self._pretrain()
                pretrain_seconds = time.perf_counter() - started
                self._measure_rank("pretrained")
            self._train_whole_model()
            self._measure_rank("final")
        except Diverged as reason:
            logger.warning(f"{self.run} diverged: {reason}. Try a lower training.rate.")
            diverged = True
        training = Training(
            parameters=sum(parameter.numel() for parameter in self.model.parameters()),
            losses=self.losses,
            ranks=self.ranks,
            diverged=diverged,
            seconds=time.perf_counter() - started,
            pretrain_seconds=pretrain_seconds,
            machine=describe(self.device),
        )
        return self._checkpoint(training)

    def _pretrain(self) -> None:
        contrast = self.settings.contrast
        factors = {self.model.embedding_layers(): 1.0, self.contrast: 1.0}
        optimiser = Optimiser(factors, self.settings.training)
        log = LossLog("pretrain", contrast.pretrain_steps, self.losses)
        for step in range(1, contrast.pretrain_steps + 1):
            loss = self._contrast_loss()
            optimiser.update(loss, contrast.pretrain_rate)
            log.add(step, {"contrast": loss})

    def _train_whole_model(self) -> None:
        training, beta = self.settings.training, self.settings.beta
        fast = training.embedding_rate_factor
        factors = {self.model: 1.0, self.model.embedding_layers(): fast, self.contrast: fast}
        optimiser = Optimiser(factors, training)
        log = LossLog("train", training.steps, self.losses)
        shares = range(1, training.snapshots + 1)
        snapshot_steps = {training.steps * share // training.snapshots for share in shares}
        for step in range(1, training.steps + 1):
            losses = {"action": self._action_loss()}
            total = losses["action"]
            if beta:
                losses["contrast"] = self._contrast_loss()
                total = total + beta * losses["contrast"]
            optimiser.update(total, rate_at(step, training))
            log.add(step, losses)
            if step in snapshot_steps:
                self._take_snapshot(step)

    def _action_loss(self) -> Tensor:
        rows, real = self.windows()
        return self.model.action_loss(self.table[rows].to(self.device), real.to(self.device))

    def _contrast_loss(self) -> Tensor:
        return self.contrast(self.model.embed(self.table[self.positives()].to(self.device)))

    @torch.no_grad()
    def _measure_rank(self, moment: str) -> None:
        """Under the product, the return alone can satisfy the loss, and the state be erased."""
        generator = torch.Generator().manual_seed(self.run.seed_for("rank"))
        rows = torch.randint(len(self.table), (RANK_SAMPLE,), generator=generator)
        states = self.model.tokens(self.table[rows].to(self.device))[-2].cpu()
        if not states.isfinite().all():
            raise Diverged(f"the {moment} embeddings are not finite")
        self.ranks[moment] = effective_rank(states)

    def _take_snapshot(self, step: int) -> None:
        weights = {name: p.detach().cpu().clone() for name, p in self.model.named_parameters()}
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise Diverged(f"the weights are not finite after step {step}")
        self.snapshots[step] = weights

    def _checkpoint(self, training: Training) -> Checkpoint:
        tensors = {f"fixed/{name}": buffer.cpu() for name, buffer in self.model.named_buffers()}
        for step, weights in self.snapshots.items():
            tensors |= {f"{step}/{name}": tensor for name, tensor in weights.items()}
        header = Header(
            run=self.run,
            layout=self.model.layout,
            data=self.store.summary,
            training=training,
            snapshots=list(self.snapshots),
        )
        return Checkpoint(header, tensors)
