"""Trains one of d3rlpy's Q-learning algorithms."""

from math import gcd

import d3rlpy
import torch
from d3rlpy.base import LearnableConfig
from shared.job import DEVICE, Data, Job, Standardise, step_count


class Greedy(torch.nn.Module):
    """d3rlpy's own `save_policy` needs an exporter that is no longer torch's default."""

    def __init__(self, algorithm: d3rlpy.algos.QLearningAlgoBase) -> None:
        super().__init__()
        self.policy = algorithm.impl.policy
        scaler = algorithm.observation_scaler
        self.scale = torch.nn.Identity()
        if scaler:
            self.scale = Standardise(scaler.mean, scaler.std + scaler.eps)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.policy(self.scale(observations)).squashed_mu


def fit(config: LearnableConfig, data: Data, job: Job) -> Greedy:
    d3rlpy.seed(job["seed"])
    dataset = d3rlpy.dataset.MDPDataset(**data, action_space=d3rlpy.ActionSpace.CONTINUOUS)
    algorithm = config.create(device=DEVICE)
    steps = step_count(job)
    algorithm.fit(
        dataset,
        steps,
        # d3rlpy slows down as an epoch goes on, and drops the steps of an unfinished one.
        n_steps_per_epoch=gcd(steps, 1000),
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    )
    return Greedy(algorithm)
