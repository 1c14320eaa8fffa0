"""A model's size, counted from its settings, for the estimates of time, memory and disk.

This imports no torch and reads no data. A user's class counts as DT's own part.
"""

from collections.abc import Iterator
from typing import NamedTuple

from condt.envs.environment import FRAME, FRAME_STACK
from condt.runs.run import Run


class Convolution(NamedTuple):
    weights: int
    channels: int  # of its output
    side: int  # of its output, in pixels


def tokens_per_step(run: Run) -> int:
    return 2 if run.settings.conditioning in ("product", "rotation") else 3


def parameters(run: Run, time_rows: int) -> int:
    """Without the biases and norms, which are few.

    The time table has a row for each step up to the step limit, or of Atari's longest episode.
    """
    model = run.settings.model
    last_inputs = model.width  # a vector's encoders and the head come to about one square matrix
    encoder = 0
    for layer in convolutions(run):
        encoder += layer.weights
        last_inputs = layer.channels * layer.side**2
    if model.encoder == "mlp":
        encoder += 2 * model.width**2  # a second layer, for states and for actions
    return transformer_weights(run) + encoder + (last_inputs + time_rows) * model.width


def transformer_weights(run: Run) -> int:
    """A block has four square matrices for attention, and as much as eight for its MLP."""
    model = run.settings.model
    return 12 * model.layers * model.width**2


def rotation_weights(run: Run) -> int:
    """DT+Rot's fixed matrices, which are not parameters."""
    settings = run.settings
    if settings.conditioning != "rotation":
        return 0
    return settings.rotation.buckets * settings.model.width**2


def convolutions(run: Run) -> Iterator[Convolution]:
    """The layers that encode frames. Vector observations have none."""
    if not run.environment.frames:
        return
    inputs = FRAME_STACK
    side = FRAME[0]
    for channels, kernel, stride in run.settings.model.convolutions:
        side = max((side - kernel) // stride + 1, 1)  # training refuses a kernel that is too large
        yield Convolution(inputs * channels * kernel**2, channels, side)
        inputs = channels
