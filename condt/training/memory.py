"""How much GPU memory a job needs, estimated from its settings. This imports no torch."""

from math import prod
from typing import Literal

from condt.envs.environment import FRAME, FRAME_STACK
from condt.runs.run import Run
from condt.training.size import convolutions, parameters, rotation_weights, tokens_per_step

SLACK = 1.1  # for the allocator's rounding and gaps
PROCESS_BYTES = 1 << 30  # CUDA's context, libraries and workspaces
# As in metrics.py, evaluation/probe.py and evaluation/rollout.py, which import torch.
RANK_SAMPLE, PROBE_STEPS, MAX_EPISODES = 512, 1000, 512


def gpu_bytes(
    run: Run, stage: Literal["train", "evaluate"], store_bytes: int, has_bf16: bool = False
) -> int:
    """Only training puts the store on the GPU. `has_bf16` is true from compute capability 8."""
    precision = run.settings.training.precision
    bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    if stage == "train":
        return PROCESS_BYTES + training_bytes(run, store_bytes, bf16) + workspace_bytes(run, bf16)
    return PROCESS_BYTES + evaluation_bytes(run, bf16)


def training_bytes(run: Run, store_bytes: int, bf16: bool) -> int:
    """The tensors of training, with the store on the GPU."""
    settings, model = run.settings, run.settings.model
    size = 2 if bf16 else 4
    steps = settings.training.batch * model.context
    views = settings.contrast.batch * settings.contrast.views if settings.loss else 0
    # The activations that a block saves of one token for the backward pass.
    block = model.width * (10 + size * (14 if model.activation == "gelu" else 10))
    saved = steps * (tokens_per_step(run) * model.layers * block + step_bytes(run, bf16))
    # A CUDA graph keeps its memory to itself, so what runs between its replays needs more.
    between = RANK_SAMPLE * step_bytes(run, bf16) + (saved if settings.training.held_out else 0)
    tensors = 4 * model_bytes(run) + saved + max(views * step_bytes(run, bf16), between)
    # Each step's return, time and bucket take as much room as a vector, but not as a frame.
    table = store_bytes * (1.01 if run.environment.frames else 2)
    return round(SLACK * tensors + table)


def workspace_bytes(run: Run, bf16: bool) -> int:
    """What training holds beyond its tensors, for the convolutions. Fitted to an H100."""
    steps = run.settings.training.batch * run.settings.model.context
    copies = 2 if bf16 else 4
    return round(SLACK * copies * steps * convolution_bytes(run, bf16))


def final_episodes(run: Run) -> int:
    """At most, for the last model: the headline, Atari's other protocol and the sweep."""
    settings = run.settings.evaluation
    protocols = 2 if run.environment.clipped_rewards else 1
    return protocols * settings.episodes + len(settings.sweep) * settings.sweep_episodes


def evaluation_bytes(run: Run, bf16: bool) -> int:
    model = run.settings.model
    steps = min(final_episodes(run), MAX_EPISODES) * model.context
    acting = steps * tokens_per_step(run) * 64 * model.width  # one block's tensors at a time
    if "inference" in dict(run.settings.user_parts):  # it makes the whole window's tokens each step
        acting += steps * step_bytes(run, bf16)
    # The final model, a snapshot and the untrained model are on the GPU together.
    tensors = 3 * model_bytes(run) + acting + PROBE_STEPS * step_bytes(run, bf16)
    return round(SLACK * tensors)


def model_bytes(run: Run) -> int:
    """At most, since Atari's time table may be shorter than the step limit."""
    return 4 * (parameters(run, run.environment.step_limit) + rotation_weights(run))


def step_bytes(run: Run, bf16: bool) -> int:
    """The activations that turn one timestep into tokens."""
    width = run.settings.model.width
    floats = 12 * width
    if run.settings.conditioning == "rotation":
        floats += width**2  # a copy of its bucket's matrix
    return 4 * floats + convolution_bytes(run, bf16)


def convolution_bytes(run: Run, bf16: bool) -> int:
    """One timestep's frames, and the convolutions' outputs."""
    if not run.environment.frames:
        return 0
    size = 2 if bf16 else 4
    pixels = FRAME_STACK * prod(FRAME)
    outputs = sum(layer.channels * layer.side**2 for layer in convolutions(run))
    return pixels + size * (pixels + outputs)  # the frames are there as uint8, and as floats
