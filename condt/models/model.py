"""The Decision Transformer that every method and domain shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from condt.config.settings import Settings
from condt.data.steps import Steps
from condt.data.store import Store
from condt.identity import derive_seed
from condt.models.conditionings import Tokens
from condt.models.encoders import action_encoder, state_encoder
from condt.models.layout import Layout
from condt.models.parts import build, build_conditioning, build_loss
from condt.models.precision import autocast, linear_weights_in_bf16, precision_on
from condt.models.time import StepTime, WindowTime
from condt.models.transformer import Transformer
from condt.runs.run import Run

MICRO_BATCH = 1 << 19  # numbers in the tokens of one
# Not cuDNN's, which only some GPUs would choose, and which plans again for each new shape.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@contextmanager
def seeded(*purpose: object) -> Iterator[None]:
    """A random stream for one module, so its weights are the same in every method that has it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*purpose))
        yield


class DecisionTransformer(nn.Module):
    def __init__(self, settings: Settings, layout: Layout, seed: int) -> None:
        super().__init__()
        self.layout, self.precision = layout, settings.training.precision
        self.context, self.return_scale = settings.model.context, settings.model.return_scale
        self.width = settings.model.width
        with seeded(seed, "states"):
            self.encode_states = state_encoder(settings, layout)
        with seeded(seed, "actions"):
            self.encode_actions = action_encoder(settings.model, layout)
        with seeded(seed, "conditioning"):
            conditioning: Any = build_conditioning(settings, layout)
            self.conditioning = conditioning
        with seeded(seed, "time"):
            time = WindowTime if layout.frames else StepTime
            self.add_time = time(settings.model, layout, self.conditioning.tokens)
        with seeded(seed, "transformer"):
            # Any backbone has this name, as checkpoints know it.
            self.transformer = build("backbone", settings, settings, layout, conditioning.tokens)
        with seeded(seed, "head"):
            self.head = build("head", settings, settings, layout)

    @classmethod
    def untrained(cls, run: Run, store: Store) -> Self:
        model = cls(run.settings, Layout.of(store, run.environment), run.seed_for("weights"))
        model.encode_states.calibrate(store)
        return model

    @property
    def device(self) -> torch.device:
        return self.add_time.table.weight.device

    def embedding_layers(self) -> nn.ModuleList:
        return nn.ModuleList([self.encode_states, self.encode_actions, self.conditioning])

    def condition(self, returns: Tensor, states: Tensor, actions: Tensor) -> Tokens:
        """Unscaled returns (...) and embeddings (..., D) to a step's tokens, each (..., D)."""
        return self.conditioning(returns[..., None] / self.return_scale, states, actions)

    def tokens(self, steps: Steps) -> Tokens:
        """Before time is added. The last two are the state and the action."""
        states, actions = self.encode_states(steps.observations), self.encode_actions(steps.actions)
        return self.condition(steps.returns, states, actions)

    def embed(self, steps: Steps) -> Tensor:
        """(..., 2 D) the state and action tokens joined: what the losses and the probe see."""
        return torch.cat(self.tokens(steps)[-2:], dim=-1)

    def predict(self, tokens: Tensor, times: Tensor, last_only: bool = False) -> Tensor:
        """Tokens (B, K, tokens, D) to the head's output (B, K, P), or (B, 1, P) for the last."""
        per_step = tokens.shape[2]
        sequence = self.add_time(tokens, times)[:, :-1]  # nothing reads the last action
        states = slice(-1, None) if last_only else slice(per_step - 2, None, per_step)
        bf16 = precision_on(sequence.device, self.precision) == "bf16"
        built_in = type(self.transformer) is Transformer  # a user's may keep a layer in fp32
        with autocast(sequence.device, self.precision), sdpa_kernel(ATTENTION):
            if bf16 and self.training and built_in and not sequence.is_cpu:
                weights = linear_weights_in_bf16(self.transformer)
                hidden = torch.func.functional_call(self.transformer, weights, (sequence, states))
            elif getattr(self.transformer, "takes_read", False):
                hidden = self.transformer(sequence, read=states)
            else:
                hidden = self.transformer(sequence)[:, states]
        return self.head(hidden.float())

    def forward(self, windows: Steps) -> Tensor:
        return self.predict(torch.stack(self.tokens(windows), dim=2), windows.times)

    def action_loss(self, windows: Steps, weights: Tensor) -> Tensor:
        """L_DT, where `weights` (B, K) is each step's weight in the mean: 0 for padding."""
        return (self.head.loss(self(windows), windows.actions) * weights).sum()

    def micro_batches(self, windows: int) -> list[slice]:
        """A batch in equal slices that fit a CPU's cache. A GPU takes it whole."""
        numbers = self.context * self.conditioning.tokens * self.width
        count = ceil(windows * numbers / MICRO_BATCH) if self.device.type == "cpu" else 1
        size = ceil(windows / count)
        return [slice(start, start + size) for start in range(0, windows, size)]


def contrast_head(settings: Settings, seed: int) -> nn.Sequential:
    """Joined embeddings (B, views, 2 D) to latents, and those to the method's loss."""
    with seeded(seed, "latent"):
        latent = nn.Linear(2 * settings.model.width, settings.contrast.latent)
    with seeded(seed, "loss"):
        return nn.Sequential(latent, build_loss(settings))
