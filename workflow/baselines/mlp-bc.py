"""Behaviour cloning of the best episodes, or of all, with CORL's settings (Tarasov et al. 2023)."""

import numpy as np
from shared.job import Data, Job, Standardise, run, step_count
from shared.supervised import episodes, fit, mlp
from torch import Tensor, nn


def best_rows(data: Data, fraction: float) -> np.ndarray:
    """Those of the episodes with the highest returns, and of at least one."""
    if not 0 < fraction <= 1:
        raise ValueError(f"options.best_fraction must be above 0 and at most 1, not {fraction}.")
    ranked = sorted(episodes(data), key=lambda rows: data["rewards"][rows].sum(), reverse=True)
    return np.concatenate(ranked[: max(1, int(fraction * len(ranked)))])


def train(data: Data, job: Job) -> nn.Module:
    rows = best_rows(data, job["options"]["best_fraction"])
    observations, actions = data["observations"][rows], data["actions"][rows]
    mean = observations.mean(axis=0, dtype=np.float64)
    std = observations.std(axis=0, dtype=np.float64)
    network = mlp(observations.shape[1], 256, actions.shape[1])
    policy = nn.Sequential(Standardise(mean, std + 1e-3), network, nn.Tanh())

    def loss(observations: Tensor, actions: Tensor) -> Tensor:
        return nn.functional.mse_loss(policy(observations), actions)

    fit(policy, loss, [observations, actions], step_count(job), batch_size=256, lr=3e-4)
    return policy


if __name__ == "__main__":
    run(train)
