"""Episodes that are kept out of training, and the action loss on them."""

import numpy as np
import torch

from condt.data.samplers import UniformStarts, WindowSampler
from condt.data.steps import StepTable
from condt.data.store import Store
from condt.errors import InputError
from condt.models.model import DecisionTransformer
from condt.runs.run import Run

BATCHES = 16  # the same ones at every point of the curve


def held_out_episodes(run: Run, store: Store) -> np.ndarray:
    """(E,) whether each is held out: the same for every method of one seed, and at least one."""
    fraction, episodes = run.settings.training.held_out, len(store.lengths)
    if (count := max(1, round(fraction * episodes))) >= episodes:
        raise InputError(
            f"training.held_out is {fraction:g}, which leaves none of {run.task}'s {episodes} "
            "episodes to train on. Lower it."
        )
    return np.random.default_rng(run.seed_for("held out")).permutation(episodes) < count


@torch.no_grad()
def action_loss(run: Run, model: DecisionTransformer, table: StepTable) -> float:
    """Without dropout."""
    batch, seed = run.settings.training.batch, run.seed_for("held-out windows")
    starts = UniformStarts(table, model.context, "step")
    windows, total = WindowSampler(table, batch, model.context, seed, starts), 0.0
    model.eval()
    for step in torch.arange(BATCHES, device=table.device):
        rows, real = windows(step)
        weights = (real / real.sum()).to(model.device)
        total += model.action_loss(table[rows].to(model.device), weights).item()
    model.train()
    return total / BATCHES
