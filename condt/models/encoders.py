"""Embeddings of observations, actions and time, at the model's width D."""

import torch
from torch import Tensor, nn

from condt.config.settings import ModelSettings, Settings
from condt.data.steps import DataSpec
from condt.data.store import Store
from condt.envs.environment import FRAME_STACK
from condt.errors import InputError
from condt.models.precision import autocast, precision_on


def vector_layers(size: int, settings: ModelSettings) -> nn.Sequential:
    first = nn.Linear(size, settings.width)
    if settings.encoder == "linear":
        return nn.Sequential(first)
    second = nn.Linear(settings.width, settings.width)
    return nn.Sequential(first, nn.LeakyReLU(), second, nn.LeakyReLU())


class VectorEncoder(nn.Module):
    """(..., O) to (..., D), after standardising by the data's mean and std."""

    mean: Tensor
    deviation: Tensor  # the std, under its name in checkpoints

    def __init__(self, settings: ModelSettings, layout: DataSpec) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(layout.observation_shape))
        self.register_buffer("deviation", torch.ones(layout.observation_shape))
        self.layers = vector_layers(layout.observation_shape[0], settings)

    def set_statistics(self, store: Store) -> None:
        std = torch.from_numpy(store.observation_std)
        self.mean.copy_(torch.from_numpy(store.observation_mean))
        # Dividing a constant feature by almost zero would amplify any change in evaluation.
        self.deviation.copy_(std.where(std > 1e-6, 1.0))

    def standardise(self, observations: Tensor) -> Tensor:
        return (observations - self.mean) / self.deviation

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(self.standardise(observations))


class FrameEncoder(nn.Module):
    """(..., 4, 84, 84) uint8 to (..., D)."""

    mean: Tensor

    def __init__(self, settings: ModelSettings, layout: DataSpec, precision: str) -> None:
        super().__init__()
        self.precision = precision
        self.centred = settings.pixels == "centred"
        self.register_buffer("mean", torch.zeros(layout.observation_shape))
        layers: list[nn.Module] = []
        channels = FRAME_STACK
        side = layout.observation_shape[0]
        for outputs, kernel, stride in settings.convolutions:
            if kernel > side:
                raise InputError(
                    f"model.convolutions: a kernel of {kernel} is larger than its input of {side} "
                    "pixels. Use fewer layers, or smaller kernels or strides."
                )
            layers += [nn.Conv2d(channels, outputs, kernel, stride), nn.ReLU(inplace=True)]
            channels = outputs
            side = (side - kernel) // stride + 1
        projection = nn.Linear(channels * side**2, settings.width)
        self.layers = nn.Sequential(*layers, nn.Flatten(), projection, nn.Tanh())

    def set_statistics(self, store: Store) -> None:
        if self.centred:
            self.mean.copy_(torch.from_numpy(store.observation_mean))

    def forward(self, frames: Tensor) -> Tensor:
        # The convolutions would round to bf16 anyway, and bf16 holds 0 to 255 exactly.
        bf16 = precision_on(frames.device, self.precision) == "bf16"
        # Channels last, (N, 84, 84, 4), is the fastest memory order for convolutions.
        pixels = torch.stack(frames.flatten(0, -4).unbind(dim=1), dim=-1)
        pixels = pixels.to(torch.bfloat16 if bf16 else torch.float32)
        if self.centred:
            pixels.sub_(torch.stack([self.mean] * FRAME_STACK, dim=-1))
        pixels = pixels.div_(32 if self.centred else 255).permute(0, 3, 1, 2)
        with autocast(pixels.device, self.precision):
            return self.layers(pixels).float().unflatten(0, frames.shape[:-3])


def state_encoder(settings: Settings, layout: DataSpec) -> VectorEncoder | FrameEncoder:
    if layout.frames:
        return FrameEncoder(settings.model, layout, settings.training.precision)
    return VectorEncoder(settings.model, layout)


def action_encoder(settings: ModelSettings, layout: DataSpec) -> nn.Module:
    """(..., A) floats or (...) integers to (..., D)."""
    if not layout.discrete:
        return vector_layers(layout.actions, settings)
    table = nn.Embedding(layout.actions, settings.width)
    nn.init.normal_(table.weight, std=0.02)
    return nn.Sequential(table, nn.Tanh())


class StepTime(nn.Module):
    """For vector observations: add each token's timestep embedding, then normalise."""

    def __init__(self, settings: ModelSettings, layout: DataSpec, tokens: int) -> None:
        super().__init__()
        self.table = nn.Embedding(layout.times, settings.width)
        nn.init.normal_(self.table.weight, std=settings.time_deviation)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, times: Tensor) -> Tensor:
        """Tokens (B, K, tokens, D) and timesteps (B, K) to a sequence (B, T, D)."""
        times = times.clamp(max=self.table.num_embeddings - 1)
        return self.norm((tokens + self.table(times)[:, :, None]).flatten(1, 2))


class WindowTime(nn.Module):
    """For frames: add each token's position in the window, and the window's first timestep."""

    def __init__(self, settings: ModelSettings, layout: DataSpec, tokens: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.zeros(settings.context * tokens, settings.width))
        self.table = nn.Embedding(layout.times, settings.width)
        nn.init.zeros_(self.table.weight)

    def forward(self, tokens: Tensor, times: Tensor) -> Tensor:
        """Tokens (B, K, tokens, D) and timesteps (B, K) to a sequence (B, T, D)."""
        sequence = tokens.flatten(1, 2)
        first = times[:, :1].clamp(max=self.table.num_embeddings - 1)
        return sequence + self.places[: sequence.shape[1]] + self.table(first)
