"""The training loop: optional pre-training of the embeddings, then the whole model.

`Phase.gradient_step` is one step of either. `Trainer` relabels the returns if the method does,
builds the phases, and loops over their steps.
"""

import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from condt.config.local_code import files_read
from condt.data.samplers import PositiveSampler, WindowSampler, positive_sampler
from condt.data.steps import StepTable
from condt.data.store import Store
from condt.errors import InputError
from condt.identity import derive_seed
from condt.models.model import DecisionTransformer, contrast_head
from condt.models.parts import build, graph_safe, seeded
from condt.runs.result import Training
from condt.runs.run import Run
from condt.training.checkpoint import (
    Checkpoint,
    Header,
    add_prefix,
    load_state,
    save_state,
    strip_prefix,
)
from condt.training.compiling import Loss, compile_loss, compile_sampler
from condt.training.devices import Graphed, data_device, describe, merge_machines
from condt.training.metrics import (
    Diverged,
    LossLog,
    PhaseName,
    TensorBoard,
    held_out_episodes,
    held_out_loss,
    state_rank,
)
from condt.training.optimiser import Optimiser, lr_at
from condt.training.user_optimiser import UserOptimiser
from condt.training.warm_start import warm_start

logger = logging.getLogger(__name__)


class Phase:
    """Training of the whole model on L_DT + β L, or pre-training of the embeddings on L alone."""

    def __init__(
        self,
        name: PhaseName,
        run: Run,
        model: DecisionTransformer,
        contrast: nn.Module,
        table: StepTable,
        optimiser: Optimiser,
        graphed: bool,
    ) -> None:
        settings = run.settings
        self.name, self.settings, self.table = name, settings, table
        self.model, self.contrast, self.optimiser = model, contrast, optimiser
        self.seed = derive_seed(run.seed_for_draws("dropout"), name)

        self.windows: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None
        self.loss_weights: dict[str, float] = {}  # of the losses on windows
        if name == "pretrain":
            self.steps = settings.contrast.pretrain_steps
            self.beta = 1.0
        else:
            self.steps = settings.training.steps
            self.beta = settings.beta
            self.windows = _window_sampler(run, table)
            self.loss_weights = model.loss_weights()
        self.names = list(self.loss_weights)

        self.positives: PositiveSampler | None = None
        if self.beta:
            seed = run.seed_for_draws("positives", name)
            self.positives = positive_sampler(table, settings, seed)
            self.names.append("contrast")

        self.action_loss: Loss = self._action_loss
        self.contrast_loss: Loss = self._contrast_loss

        # These are tensors, so that one CUDA graph serves every step.
        self.step = torch.zeros((), dtype=torch.int64, device=model.device)
        self.lr = torch.zeros((), device=model.device)
        self.loss_sums = torch.zeros(len(self.names), dtype=torch.float64, device=model.device)
        self.update = Graphed(self.gradient_step) if graphed else self.gradient_step

    def gradient_step(self) -> None:
        """Descend on L_DT + β L. A CUDA graph may record this, so it reads no tensor's values.

        The gradients of the terms add up. Each has its own `backward`, which frees its activations.
        """
        model = self.model
        step = self.step.to(self.table.device)
        losses: dict[str, Tensor] = {}

        # L_DT, the action loss, on a batch of windows.
        if self.windows:
            rows, mask = self.windows(step)
            if model.objectives or hasattr(model.relabel, "window"):
                losses = self._users_losses(rows, mask)
            else:
                weights = (mask / mask.sum()).to(model.device)
                shares = []
                for part in model.micro_batches(len(rows)):
                    action_loss = self.action_loss(rows[part], weights[part])
                    backward(action_loss)
                    shares.append(action_loss.detach())
                losses["action"] = torch.stack(shares).sum()

        # β L, the contrastive loss, on a batch of positive pairs.
        if self.positives:
            contrast_loss = self.contrast_loss(self.positives(step))
            backward(self.beta * contrast_loss)
            losses["contrast"] = contrast_loss.detach()

        self.loss_sums += torch.stack([losses[name] for name in self.names])
        self.optimiser.update(self.lr)

    def _action_loss(self, rows: Tensor, weights: Tensor) -> Tensor:
        return self.model.action_loss(self.table[rows].to(self.model.device), weights)

    def _contrast_loss(self, rows: Tensor) -> Tensor:
        return self.contrast(self.model.embed(self.table[rows].to(self.model.device)))

    def compile(self) -> None:
        """Compile the samplers and losses. Raises at one that differs, and leaves it plain."""
        parameters = self.optimiser.parameters
        precision = self.settings.training.precision
        if self.windows:
            rows, mask = self.windows(self.step)
            batch = (rows, mask / mask.sum())
            self.action_loss = compile_loss(self.action_loss, batch, parameters, precision)
            self.windows = compile_sampler(self.windows, self.step)
        if self.positives:
            pairs = (self.positives(self.step),)
            self.contrast_loss = compile_loss(self.contrast_loss, pairs, parameters, precision)
            self.positives = compile_sampler(self.positives, self.step)

    def _users_losses(self, rows: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Back-propagate L_DT with the losses of a user's objectives, and give them unweighted."""
        # A user's class may take statistics of the batch, so it gets the batch whole.
        losses = self.model.losses(self.table.batch(rows, mask).to(self.model.device))
        backward(*(weight * losses[name] for name, weight in self.loss_weights.items() if weight))
        return {name: loss.detach() for name, loss in losses.items()}

    def train_step(self, step: int) -> None:
        """Do gradient step number `step`, from 1, without waiting for the device."""
        # Dropout on a CPU then depends on the step alone, so a resumed run gets the same masks.
        torch.default_generator.manual_seed(derive_seed(self.seed, step))
        self.step.fill_(step)
        self.lr.fill_(self.lr_at(step))
        self.update()

    def lr_at(self, step: int) -> float:
        if self.name == "pretrain":
            return self.settings.contrast.pretrain_rate
        return lr_at(step, self.settings.training)


def backward(*losses: Tensor) -> None:
    """A user's loss may be a constant at some steps, such as while it fills a queue."""
    torch.autograd.backward([loss for loss in losses if loss.requires_grad])


def _window_sampler(run: Run, table: StepTable) -> WindowSampler:
    settings = run.settings
    seed = run.seed_for_draws("windows")
    with seeded(seed, "sampler"):
        starts = build("sampler", settings, table).to(table.device)
    return WindowSampler(table, settings.training.batch, settings.model.context, seed, starts)


class Trainer:
    """Trains one run.

    If `state` names a file, training is saved there at intervals, and resumes from it.
    If `events` names a folder, TensorBoard's files go there. `graphs` allows CUDA graphs,
    and `compiled` allows compiled losses inside them.
    `parent` is the checkpoint of the run's parent, if it has one.
    """

    def __init__(
        self,
        run: Run,
        store: Store,
        device: torch.device,
        state: Path | None = None,
        events: Path | None = None,
        graphs: bool = True,
        parent: Checkpoint | None = None,
        compiled: bool = False,
    ) -> None:
        assert (parent is None) == (run.parent is None)
        run = run.as_trained
        self.parent_training = parent.header.training if parent else None
        self.run, self.settings, self.store, self.state = run, run.settings, store, state
        self.save_interval = _save_interval()
        self.tensorboard = TensorBoard(events) if events else None
        self.table = StepTable(store, data_device(run, store, device))
        self.held_out: StepTable | None = None
        if run.settings.training.held_out:
            held_out = torch.from_numpy(held_out_episodes(run, store))
            self.table, self.held_out = self.table.subset(~held_out), self.table.subset(held_out)
        self.model = DecisionTransformer.untrained(run, store).to(device)
        if parent and not parent.header.training.diverged:
            warm_start(self.model, run, parent)
        self.contrast: nn.Module = nn.Identity()
        if run.settings.loss:
            self.contrast = contrast_head(run.settings, run.seed_for("weights")).to(device)
        # A user's part may wait for the host or branch on values, which a graph cannot record.
        safe = all(graph_safe(run.settings).values())
        self.graphed = graphs and safe and self.table.device.type == "cuda"
        self.compiled = compiled and self.graphed and not run.settings.user_parts

        self.progress, self.saved = load_state(state, store.digest, run)
        self.progress.machines.append(describe(device, precision=self.settings.training.precision))
        buffers = self.model.state_dict().keys() & dict(self.model.named_buffers()).keys()
        fixed = {name: _copy(self.model.get_buffer(name)) for name in buffers}
        # The checkpoint's tensors: the initial buffers, then what each snapshot changes.
        self.snapshots = strip_prefix("kept", self.saved) or add_prefix("fixed", fixed)
        training = self.settings.training
        numbers = range(1, training.snapshots + 1)
        self.snapshot_steps = {training.steps * number // training.snapshots for number in numbers}

    def train(self) -> Checkpoint:
        if self.model.device.type == "cuda":
            fits = self.table.device.type == "cuda"
            place = "is on the GPU" if fits else "does not fit the GPU, and stays on the host"
            graphs = "on" if self.graphed else "off"
            compiling = "on" if self.compiled else "off"
            logger.info(f"The data {place}. CUDA graphs are {graphs}. Compiling is {compiling}.")
        torch.cuda.manual_seed(self.run.seed_for_draws("dropout", self.progress.step))
        try:
            if self.parent_training and self.parent_training.diverged:
                raise Diverged(f"so did its parent, {self.run.parent}")
            if self.model.relabel is not None:
                self.relabel()
            if self.progress.phase is None:
                self._measure_rank("initial")
            pretrains = self.settings.pretrains and self.progress.phase != "train"
            earlier = self._pretrain() if pretrains else None
            main = self.main_phase()  # only now, since a user's optimiser may copy the weights
            if earlier and self.settings.contrast.keep_optimiser:  # allowed for AdamW alone
                main.optimiser.copy_state_from(earlier)
            self._loop(main)
            self._measure_rank("final")
        except Diverged as reason:
            logger.warning(f"{self.run} diverged: {reason}. Try a lower lr.")
            return self._checkpoint(diverged=True)
        return self._checkpoint(diverged=False)

    def relabel(self) -> None:
        """Replace the training episodes' returns. A resumed run has them in its saved state."""
        relabel = self.model.relabel
        table = self.table
        seed = self.run.seed_for("relabel")
        if "returns" in self.saved:
            returns = self.saved["returns"].clone()
        else:
            logger.info(f"Relabelling the returns with {self.settings.relabel}")
            started = time.perf_counter()
            with seeded(seed):
                returns = relabel.to(table.device).train()(table, seed % 2**32)
            self.progress.seconds["relabel"] = time.perf_counter() - started
        relabel.to(self.model.device).eval().requires_grad_(False).zero_grad()
        if not isinstance(returns, Tensor) or returns.shape != table.returns.shape:
            raise InputError(f"{self.settings.relabel} must give a tensor of len(data) returns.")
        table.returns = returns.detach().to(table.returns)
        if not table.returns.isfinite().all():
            raise Diverged("the relabelled returns are not finite")

    def _pretrain(self) -> Optimiser:
        phase = self.pretrain_phase()
        self._loop(phase)
        self._measure_rank("pretrained")
        return phase.optimiser

    def _loop(self, phase: Phase) -> None:
        progress = self.progress
        if progress.phase == phase.name:  # resume
            saved = strip_prefix("phase", self.saved)
            loss_sums, *state = (saved[str(index)] for index in range(len(saved)))
            phase.loss_sums.copy_(loss_sums)
            phase.optimiser.load_state(state)
            self.model.load_state_dict(strip_prefix("model", self.saved))
            self.contrast.load_state_dict(strip_prefix("contrast", self.saved))
        else:
            progress.phase, progress.step = phase.name, 0
            progress.seconds[phase.name] = 0.0
        steps = range(progress.step + 1, phase.steps + 1)
        validate = None
        if self.held_out and phase.name == "train":
            validate = partial(held_out_loss, self.run, self.model, self.held_out)
        log = LossLog(phase.name, steps, phase.names, progress.losses, validate, self.tensorboard)

        last_save = last_step = time.perf_counter()
        for step in steps:
            phase.train_step(step)
            log.after(step, phase.loss_sums, phase.lr)
            if phase.name == "train" and step in self.snapshot_steps:
                self._take_snapshot(step)

            now = time.perf_counter()
            progress.seconds[phase.name] += now - last_step
            progress.step = step
            last_step = now
            if self.state and now - last_save >= self.save_interval:
                self.save(phase, self.state)
                last_save = time.perf_counter()

    def pretrain_phase(self) -> Phase:
        """Trains the embeddings on the contrastive loss, at a constant learning rate."""
        lr_factors = {self.model.embedding_layers(): 1.0, self.contrast: 1.0}
        return self._phase("pretrain", Optimiser(lr_factors, self.settings.training))

    def main_phase(self) -> Phase:
        """Trains the whole model. The embeddings may have a learning rate of their own."""
        training = self.settings.training
        factor = (training.embedding_rate or training.rate) / training.rate
        factor *= training.embedding_rate_factor
        lr_factors = {self.model: 1.0, self.model.embedding_layers(): factor, self.contrast: factor}
        return self._phase("train", self._optimiser(lr_factors))

    def _phase(self, name: PhaseName, optimiser: Optimiser) -> Phase:
        phase = Phase(
            name, self.run, self.model, self.contrast, self.table, optimiser, self.graphed
        )
        if self.compiled:
            started = time.perf_counter()
            try:
                phase.compile()
                logger.info(f"Compiled the losses in {time.perf_counter() - started:.0f} s")
            except Exception as error:  # the compiler has many kinds, and none may end the run
                reason = str(error).partition("\n")[0]
                logger.info(f"Compiling failed, so the rest stays plain: {reason}")
        return phase

    def _optimiser(self, lr_factors: dict[nn.Module, float]) -> Optimiser:
        if self.settings.optimiser == "adamw":
            return Optimiser(lr_factors, self.settings.training)
        named = [*self.model.named_parameters(), *self.contrast.named_parameters("contrast")]
        with seeded(self.run.seed_for("optimiser")):
            return UserOptimiser(lr_factors, self.settings, {p: name for name, p in named})

    def save(self, phase: Phase, path: Path) -> None:
        """Write all that a stopped run needs to carry on."""
        state = [phase.loss_sums, *phase.optimiser.state()]
        tensors = {f"phase/{index}": tensor for index, tensor in enumerate(state)}
        tensors |= add_prefix("model", self.model.state_dict())
        tensors |= add_prefix("contrast", self.contrast.state_dict())
        if self.model.relabel is not None:
            tensors["returns"] = self.table.returns
        copies = {name: _copy(tensor) for name, tensor in tensors.items()}
        save_state(path, self.progress, copies | add_prefix("kept", self.snapshots))

    def _measure_rank(self, moment: str) -> None:
        self.progress.ranks[moment] = state_rank(self.model, self.table, self.run.seed_for("rank"))

    def _take_snapshot(self, step: int) -> None:
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise Diverged(f"the weights are not finite after step {step}")
        fixed = strip_prefix("fixed", self.snapshots)
        for name, tensor in self.model.state_dict().items():
            if name not in fixed or not torch.equal(tensor.cpu(), fixed[name]):
                self.snapshots[f"{step}/{name}"] = _copy(tensor)

    def _checkpoint(self, diverged: bool) -> Checkpoint:
        progress = self.progress
        files = files_read(self.settings.user_parts)
        if self.parent_training and (inherited := self.parent_training.machine.files):
            files = inherited | (files or {})
        training = Training(
            parameters=sum(parameter.numel() for parameter in self.model.parameters()),
            losses=progress.losses,
            ranks=progress.ranks,
            diverged=diverged,
            seconds=sum(progress.seconds.values()),
            pretrain_seconds=progress.seconds.get("pretrain", 0.0),
            machine=merge_machines(progress.machines).model_copy(update={"files": files}),
        )
        reached = sorted(step for step in self.snapshot_steps if strip_prefix(step, self.snapshots))
        header = Header(
            run=self.run,
            layout=self.model.layout,
            data=self.store.summary,
            training=training,
            snapshots=reached,
        )
        return Checkpoint(header, self.snapshots)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)


def _save_interval() -> float:
    text = os.environ.get("CONDT_SAVE_SECONDS", "60")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"Set CONDT_SAVE_SECONDS to a number of seconds, not '{text}'.") from None
