"""Training of one run: optional pre-training of the embeddings, then the whole model."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from condt.data.steps import StepTable
from condt.data.store import Store
from condt.models.model import DecisionTransformer, contrast_head
from condt.models.parts import graph_safe
from condt.runs.result import UNRECORDED, Machine, Training
from condt.runs.run import Run
from condt.training.checkpoint import Checkpoint, Header
from condt.training.devices import data_device, describe
from condt.training.events import Events
from condt.training.held_out import action_loss, held_out_episodes
from condt.training.log import Diverged, LossLog
from condt.training.objectives import ActionObjective, ContrastObjective
from condt.training.optimiser import Optimiser, rate_at
from condt.training.phase import Objective, Phase
from condt.training.rank import state_rank
from condt.training.state import load_state, save_seconds, save_state
from condt.training.tensor_files import below, prefixed

logger = logging.getLogger(__name__)


class Trainer:
    """If `state` names a file, training is saved there at intervals, and carries on from it.

    If `events` names a folder, TensorBoard's files go there. `graphs` allows CUDA graphs.
    """

    def __init__(
        self,
        run: Run,
        store: Store,
        device: torch.device,
        state: Path | None = None,
        events: Path | None = None,
        graphs: bool = True,
    ) -> None:
        run = run.as_trained
        self.run, self.settings, self.store, self.state = run, run.settings, store, state
        self.events = Events(events) if events else None
        self.table = StepTable(store, data_device(run, store, device))
        self.held_out: StepTable | None = None
        if run.settings.training.held_out:
            chosen = torch.from_numpy(held_out_episodes(run, store))
            self.table, self.held_out = self.table.subset(~chosen), self.table.subset(chosen)
        self.model = DecisionTransformer.untrained(run, store).to(device)
        self.contrast: nn.Module = nn.Identity()
        if run.settings.loss:
            self.contrast = contrast_head(run.settings, run.seed_for("weights")).to(device)
        # A user's part may wait for the host or branch on values, which a graph cannot record.
        safe = all(graph_safe(run.settings).values())
        self.graphed = graphs and safe and self.table.device.type == "cuda"

        self.progress, self.saved = load_state(state, store.digest, run)
        self.progress.machines.append(describe(device, precision=self.settings.training.precision))
        buffers = self.model.state_dict().keys() & dict(self.model.named_buffers()).keys()
        fixed = {name: _copy(self.model.get_buffer(name)) for name in buffers}
        self.kept = below("kept", self.saved) or prefixed("fixed", fixed)  # for the checkpoint
        training = self.settings.training
        numbers = range(1, training.snapshots + 1)
        self.snapshot_steps = {training.steps * number // training.snapshots for number in numbers}

    def train(self) -> Checkpoint:
        if self.model.device.type == "cuda":
            fits = self.table.device.type == "cuda"
            place = "is on the GPU" if fits else "does not fit the GPU, and stays on the host"
            logger.info(f"The data {place}. CUDA graphs are {'on' if self.graphed else 'off'}.")
        torch.cuda.manual_seed(self.run.seed_for("dropout", self.progress.step))
        try:
            if self.progress.phase is None:
                self._measure_rank("initial")
            main = self.whole_model()
            if self.settings.pretrains and self.progress.phase != "train":
                self._pretrain(before=main)
            self._finish(main)
            self._measure_rank("final")
        except Diverged as reason:
            logger.warning(f"{self.run} diverged: {reason}. Try a lower training.rate.")
            return self._checkpoint(diverged=True)
        return self._checkpoint(diverged=False)

    def _pretrain(self, before: Phase) -> None:
        self._finish(phase := self.pretraining())
        self._measure_rank("pretrained")
        if self.settings.contrast.keep_optimiser:
            before.optimiser.carry_on_from(phase.optimiser)

    def pretraining(self) -> Phase:
        contrast = self.settings.contrast
        factors = {self.model.embedding_layers(): 1.0, self.contrast: 1.0}
        return Phase(
            "pretrain",
            contrast.pretrain_steps,
            {"contrast": self._contrast_objective(1.0, "pretrain")},
            Optimiser(factors, self.settings.training),
            lambda step: contrast.pretrain_rate,
            self.run.seed_for("dropout"),
            self.graphed,
        )

    def whole_model(self) -> Phase:
        training = self.settings.training
        objectives: dict[str, Objective] = {
            "action": ActionObjective(self.run, self.model, self.table)
        }
        if self.settings.beta:
            objectives["contrast"] = self._contrast_objective(self.settings.beta, "train")
        fast = (training.embedding_rate or training.rate) / training.rate
        fast *= training.embedding_rate_factor
        factors = {self.model: 1.0, self.model.embedding_layers(): fast, self.contrast: fast}
        return Phase(
            "train",
            training.steps,
            objectives,
            Optimiser(factors, training),
            partial(rate_at, settings=training),
            self.run.seed_for("dropout"),
            self.graphed,
        )

    def _contrast_objective(self, weight: float, phase: str) -> Objective:
        return ContrastObjective(self.run, self.model, self.table, self.contrast, weight, phase)

    def _finish(self, phase: Phase) -> None:
        progress, interval = self.progress, save_seconds()
        if progress.phase == phase.name:
            for name, tensor in self._changing(phase).items():
                tensor.copy_(self.saved[name])
        else:
            progress.phase, progress.step, progress.seconds[phase.name] = phase.name, 0, 0.0
        last_save = last_step = time.perf_counter()
        for progress.step in self.steps(phase):
            now = time.perf_counter()
            progress.seconds[phase.name] += now - last_step
            last_step = now
            if self.state and now - last_save >= interval:
                changing = {name: _copy(t) for name, t in self._changing(phase).items()}
                save_state(self.state, progress, changing | prefixed("kept", self.kept))
                last_save = time.perf_counter()

    def steps(self, phase: Phase) -> Iterator[int]:
        """Take the steps that remain, and yield the number of each."""
        measure = None
        if self.held_out and phase.name == "train":
            measure = partial(action_loss, self.run, self.model, self.held_out)
        log = LossLog(phase, self.progress.step, self.progress.losses, measure, self.events)
        for step in range(self.progress.step + 1, phase.steps + 1):
            phase.take(step)
            log.after(step)
            if phase.name == "train" and step in self.snapshot_steps:
                self._take_snapshot(step)
            yield step

    def _changing(self, phase: Phase) -> dict[str, Tensor]:
        """Every tensor that a step may change, not copied."""
        tensors = {f"phase/{index}": tensor for index, tensor in enumerate(phase.state())}
        tensors |= prefixed("model", self.model.state_dict())
        return tensors | prefixed("contrast", self.contrast.state_dict())

    def _measure_rank(self, moment: str) -> None:
        self.progress.ranks[moment] = state_rank(self.model, self.table, self.run.seed_for("rank"))

    def _take_snapshot(self, step: int) -> None:
        weights, fixed = self.model.state_dict(), below("fixed", self.kept)
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise Diverged(f"the weights are not finite after step {step}")
        for name, tensor in weights.items():
            if name not in fixed or not torch.equal(tensor.cpu(), fixed[name]):
                self.kept[f"{step}/{name}"] = _copy(tensor)

    def _checkpoint(self, diverged: bool) -> Checkpoint:
        progress = self.progress
        training = Training(
            parameters=sum(parameter.numel() for parameter in self.model.parameters()),
            losses=progress.losses,
            ranks=progress.ranks,
            diverged=diverged,
            seconds=sum(progress.seconds.values()),
            pretrain_seconds=progress.seconds.get("pretrain", 0.0),
            machine=_all_of(progress.machines),
        )
        header = Header(
            run=self.run,
            layout=self.model.layout,
            data=self.store.summary,
            training=training,
            snapshots=[step for step in sorted(self.snapshot_steps) if below(step, self.kept)],
        )
        return Checkpoint(header, self.kept)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)


def _all_of(machines: list[Machine]) -> Machine:
    """One record that names every device, precision, version and code that a run has met."""

    def joined(words: Iterator[str]) -> str:
        return " + ".join(dict.fromkeys(words))

    return Machine(
        device=joined(machine.device for machine in machines),
        precision=joined(machine.precision for machine in machines),
        versions={
            name: joined(m.versions[name] for m in machines if name in m.versions)
            for name in machines[-1].versions
        },
        code=joined(machine.code or UNRECORDED for machine in machines),
        commit=joined(machine.commit for machine in machines if machine.commit) or None,
    )
