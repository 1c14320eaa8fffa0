"""How much of a GPU's memory a job needs. This imports no torch."""

from typing import Literal

from condt.runs.run import Run
from condt.training.memory import SLACK, model_bytes, step_bytes, tokens_per_step, training_bytes

PROCESS_BYTES = 1 << 30  # CUDA's context, libraries and workspaces
AT_ONCE, PROBE_STEPS = 512, 1000  # as in evaluation/rollout.py and probe.py


def gpu_bytes(
    run: Run, stage: Literal["train", "evaluate"], store_bytes: int, has_bf16: bool = False
) -> int:
    """Only training puts the store on the GPU. `has_bf16` is true from compute capability 8."""
    precision = run.settings.training.precision
    bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    if stage == "train":
        return PROCESS_BYTES + training_bytes(run, store_bytes, bf16)
    model, settings = run.settings.model, run.settings.evaluation
    protocols = 2 if run.environment.clipped_rewards else 1
    episodes = protocols * settings.episodes + len(settings.sweep) * settings.sweep_episodes
    steps = min(episodes, AT_ONCE) * model.context
    acting = steps * tokens_per_step(run) * 64 * model.width  # one block's tensors at a time
    if "inference" in run.settings.user_parts:  # it makes the whole window's tokens at each step
        acting += steps * step_bytes(run, bf16)
    # The final model, a snapshot and the untrained model are on the GPU together.
    tensors = 3 * model_bytes(run) + acting + PROBE_STEPS * step_bytes(run, bf16)
    return PROCESS_BYTES + round(SLACK * tensors)
