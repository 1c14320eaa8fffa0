"""The Decision Transformer that every method and domain shares."""

from math import ceil
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from condt.config.settings import Settings
from condt.data.steps import Batch, DataSpec, Steps
from condt.data.store import Store
from condt.errors import InputError
from condt.models.conditionings import Tokens
from condt.models.encoders import (
    FrameEncoder,
    StepTime,
    VectorEncoder,
    WindowTime,
    action_encoder,
    state_encoder,
)
from condt.models.parts import build, seeded
from condt.models.precision import autocast, linear_weights_in_bf16, precision_on
from condt.models.transformer import EVERY_TOKEN, Transformer
from condt.runs.run import Run

MICRO_BATCH = 1 << 19  # the most floats in the tokens of a micro-batch
# Not cuDNN's attention: only some GPUs would choose it, and it plans again for each new shape.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Outputs(NamedTuple):
    hidden: Tensor  # (B, K, tokens, D) the backbone's output at every token
    predictions: Tensor  # (B, K, P) the head's output


class DecisionTransformer(nn.Module):
    def __init__(self, settings: Settings, layout: DataSpec, seed: int) -> None:
        super().__init__()
        self.layout = layout
        self.width = settings.model.width
        self.context = settings.model.context
        self.return_scale = settings.model.return_scale
        self.precision = settings.training.precision
        with seeded(seed, "states"):
            self.encode_states = state_encoder(settings, layout)
        with seeded(seed, "actions"):
            self.encode_actions = action_encoder(settings.model, layout)
        with seeded(seed, "conditioning"):
            self.conditioning = build("conditioning", settings, layout)
        tokens = _token_count(self.conditioning)
        with seeded(seed, "time"):
            time = WindowTime if layout.frames else StepTime
            self.add_time = time(settings.model, layout, tokens)
        with seeded(seed, "transformer"):
            # Checkpoints store any backbone under this name.
            self.transformer = build("backbone", settings, layout, tokens)
        with seeded(seed, "head"):
            self.head = build("head", settings, layout)
        self._add_users_parts(settings, seed)

    def forward(self, windows: Steps | Batch) -> Tensor:
        """B windows of K steps to the head's prediction of each step's action, (B, K, P)."""
        tokens = torch.stack(self.tokens(windows), dim=2)
        return self.predict(tokens, windows.times)

    def tokens(self, steps: Steps | Batch) -> Tokens:
        """Each step's tokens, before time is added. The last two are the state and the action."""
        states = self.encode_states(steps.observations)
        actions = self.encode_actions(steps.actions)
        return self.condition(steps.returns, states, actions)

    def condition(self, returns: Tensor, states: Tensor, actions: Tensor) -> Tokens:
        """Unscaled returns (...) and embeddings (..., D) to a step's tokens, each (..., D)."""
        tokens = self.conditioning(returns[..., None] / self.return_scale, states, actions)
        count = self.conditioning.tokens
        if not isinstance(tokens, (tuple, list)) or len(tokens) != count:
            raise InputError(
                f"{type(self.conditioning).__name__} has 'tokens = {count}', so its forward must "
                f"return a tuple of {count} tensors."
            )
        return tuple(tokens)

    def predict(self, tokens: Tensor, times: Tensor, last_only: bool = False) -> Tensor:
        """Tokens (B, K, tokens, D) to the head's output (B, K, P), or (B, 1, P) for the last."""
        per_step = tokens.shape[2]
        sequence = self.add_time(tokens, times)[:, :-1]  # nothing reads the last action
        states = slice(-1, None) if last_only else slice(per_step - 2, None, per_step)
        return self.head(self._backbone(sequence, states))

    def _backbone(self, sequence: Tensor, read: slice) -> Tensor:
        """(B, T, D) to the backbone's output at the tokens in `read`."""
        bf16 = precision_on(sequence.device, self.precision) == "bf16"
        with autocast(sequence.device, self.precision), sdpa_kernel(ATTENTION):
            if type(self.transformer) is not Transformer:  # a user's class gives every token
                hidden = self.transformer(sequence)[:, read]
            elif bf16 and self.training and not sequence.is_cpu:
                weights = linear_weights_in_bf16(self.transformer)
                hidden = torch.func.functional_call(self.transformer, weights, (sequence, read))
            else:
                hidden = self.transformer(sequence, read)
        return hidden.float()

    def action_loss(self, windows: Steps, weights: Tensor) -> Tensor:
        """L_DT, where `weights` (B, K) is each step's weight in the mean: 0 for padding."""
        return (self.head.loss(self(windows), windows.actions) * weights).sum()

    def embed(self, steps: Steps) -> Tensor:
        """(..., 2 D) the state and action tokens, for contrastive losses and the probe."""
        return torch.cat(self.tokens(steps)[-2:], dim=-1)

    def embedding_layers(self) -> nn.ModuleList:
        return nn.ModuleList([self.encode_states, self.encode_actions, self.conditioning])

    def micro_batches(self, windows: int) -> list[slice]:
        """Equal slices of a batch that fit a CPU's cache. A GPU takes the whole batch."""
        floats = self.context * self.conditioning.tokens * self.width
        count = ceil(windows * floats / MICRO_BATCH) if self.device.type == "cpu" else 1
        size = ceil(windows / count)
        return [slice(start, start + size) for start in range(0, windows, size)]

    @property
    def device(self) -> torch.device:
        return self.add_time.table.weight.device

    @classmethod
    def untrained(cls, run: Run, store: Store) -> Self:
        model = cls(run.settings, DataSpec.of(store, run.environment), run.seed_for("weights"))
        may_encode = nn.ModuleList([model.encode_states, model.objectives, model.relabel])
        for module in may_encode.modules():
            if isinstance(module, VectorEncoder | FrameEncoder):
                module.set_statistics(store)
        return model

    # The rest serves users' objectives, relabellings and inference classes: see docs/parts.md.

    def _add_users_parts(self, settings: Settings, seed: int) -> None:
        self.objectives: Any = nn.ModuleList()
        for index, part in enumerate(settings.objectives):
            with seeded(seed, "objective", index):
                self.objectives.append(build("objectives", settings, self.layout, part=part))
        with seeded(seed, "relabel"):
            relabel = build("relabel", settings, self.layout) if settings.relabel else None
        self.relabel: Any = relabel

    def train(self, mode: bool = True) -> Self:
        """A relabelling's own model is trained beforehand, so its dropout stays off."""
        super().train(mode)
        if self.relabel is not None:
            self.relabel.eval()
        return self

    def hidden(self, tokens: Tensor, times: Tensor) -> Tensor:
        """Tokens (B, K, tokens, D) to the backbone's output at each, in the same shape."""
        hidden = self._backbone(self.add_time(tokens, times), EVERY_TOKEN)
        return hidden.unflatten(1, tokens.shape[1:3])

    def outputs(self, windows: Steps | Batch) -> Outputs:
        hidden = self.hidden(torch.stack(self.tokens(windows), dim=2), windows.times)
        return Outputs(hidden, self.head(hidden[:, :, -2]))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """L_DT and the objectives' losses, by name. One that is named `action` replaces L_DT."""
        if hasattr(self.relabel, "window"):
            batch = batch._replace(returns=self.relabel.window(batch))
        outputs = self.outputs(batch)
        losses = {"action": batch.mean(self.head.loss(outputs.predictions, batch.actions))}
        for objective in self.objectives:
            losses |= objective(batch, outputs, self)
        return losses

    def loss_weights(self) -> dict[str, float]:
        """The weight of each of `losses`."""
        weights = {"action": 1.0}
        for objective in self.objectives:
            weights |= objective.weights
        return weights


def _token_count(conditioning: nn.Module) -> int:
    tokens = getattr(conditioning, "tokens", None)
    if not isinstance(tokens, int) or tokens < 2:
        raise InputError(
            f"{type(conditioning).__name__} must say how many tokens it gives a step: set "
            "'tokens = 2' or more."
        )
    return tokens


def contrast_head(settings: Settings, seed: int) -> nn.Sequential:
    """Projects embeddings (B, views, 2 D) to latents, then applies the method's loss."""
    with seeded(seed, "latent"):
        latent = nn.Linear(2 * settings.model.width, settings.contrast.latent)
    with seeded(seed, "loss"):
        return nn.Sequential(latent, build("loss", settings))
