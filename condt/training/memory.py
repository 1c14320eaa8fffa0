"""The bytes of a run's tensors on a GPU, from its settings alone. This imports no torch."""

from math import prod

from condt.envs.environment import FRAME, FRAME_STACK
from condt.runs.run import Run

SLACK = 1.1  # for the allocator's rounding and gaps
RANK_SAMPLE = 512  # steps, as in rank.py


def training_bytes(run: Run, store_bytes: int, bf16: bool) -> int:
    """With the store on the GPU. `bf16` says whether the run trains in it."""
    settings, model, size = run.settings, run.settings.model, 2 if bf16 else 4
    steps = settings.training.batch * model.context
    views = settings.contrast.batch * settings.contrast.views if settings.loss else 0
    # What a block keeps of a token for the backward pass.
    block = model.width * (10 + size * (14 if model.activation == "gelu" else 10))
    kept = steps * (tokens_per_step(run) * model.layers * block + step_bytes(run, bf16))
    # A CUDA graph keeps its memory to itself, so what runs between its replays needs more.
    between = RANK_SAMPLE * step_bytes(run, bf16) + (kept if settings.training.held_out else 0)
    tensors = 4 * model_bytes(run) + kept + max(views * step_bytes(run, bf16), between)
    # Each step's return, time and bucket take as much room as a vector, but not as a frame.
    table = store_bytes * (1.01 if run.environment.frames else 2)
    return round(SLACK * tensors + table)


def tokens_per_step(run: Run) -> int:
    return 2 if run.settings.conditioning in ("product", "rotation") else 3


def model_bytes(run: Run) -> int:
    model = run.settings.model
    matrices = 12 * model.layers + 4
    if run.settings.conditioning == "rotation":
        matrices += run.settings.rotation.buckets
    return 4 * model.width * (matrices * model.width + run.environment.step_limit)


def step_bytes(run: Run, bf16: bool) -> int:
    """Of one step of an episode, on its way to becoming tokens."""
    model, size = run.settings.model, 2 if bf16 else 4
    total = 4 * model.width * (12 + model.width * (run.settings.conditioning == "rotation"))
    if run.environment.frames:
        total, side = total + (1 + size) * FRAME_STACK * prod(FRAME), FRAME[0]
        for channels, kernel, stride in model.convolutions:
            side = (side - kernel) // stride + 1
            total += size * channels * side**2
    return total
