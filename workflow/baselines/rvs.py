"""RvS-R (Emmons et al. 2022), with the settings of its authors' code for Gym."""

from math import ceil, sqrt

import numpy as np
import torch
from shared.job import Data, Job, run
from shared.supervised import episodes, fit, mlp
from torch import Tensor, nn

BATCH_SIZE = 16384


def mean_rewards_to_go(data: Data, horizon: int) -> np.ndarray:
    """Over the steps left to the horizon, so that an early fall lowers the mean."""
    means = []
    for rows in episodes(data):
        returns_to_go = data["rewards"][rows][::-1].cumsum(dtype=np.float64)[::-1]
        means.append(returns_to_go / (horizon - np.arange(len(rows))))
    return np.concatenate(means)


class Policy(nn.Module):
    """A Gaussian whose mean depends on the observation and a goal, the mean reward to go."""

    def __init__(self, observation_size: int, action_size: int, horizon: int) -> None:
        super().__init__()
        self.horizon = horizon
        self.network = mlp(observation_size + 1, 1024, action_size)
        self.log_std = nn.Parameter(torch.zeros(action_size))
        # The authors' policy is that of Stable-Baselines3, which starts like this.
        for layer, gain in zip(self.network[::2], (sqrt(2), sqrt(2), 0.01), strict=True):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

    def mean(self, observations: Tensor, goals: Tensor) -> Tensor:
        return self.network(torch.cat([observations, goals[:, None]], dim=1))

    def loss(self, observations: Tensor, goals: Tensor, actions: Tensor) -> Tensor:
        mean, std = self.mean(observations, goals), self.log_std.exp()
        gaussian = torch.distributions.Normal(mean, std, validate_args=False)
        return -gaussian.log_prob(actions).sum(dim=1).mean()

    def forward(self, observations: Tensor, returns_to_go: Tensor) -> Tensor:
        """RvS keeps one goal for a whole episode. The first return-to-go is the target."""
        return self.mean(observations[:, -1], returns_to_go[:, 0] / self.horizon)


def train(data: Data, job: Job) -> Policy:
    observations, actions = data["observations"], data["actions"]
    horizon = max(map(len, episodes(data)))
    policy = Policy(observations.shape[1], actions.shape[1], horizon)
    epochs = job["steps"] * job["options"]["epoch_factor"]
    steps = max(1, round(epochs * ceil(len(actions) / BATCH_SIZE)))
    columns = [observations, mean_rewards_to_go(data, horizon), actions]
    fit(policy, policy.loss, columns, steps, min(BATCH_SIZE, len(actions)), lr=1e-3)
    return policy


if __name__ == "__main__":
    run(train, history=True)
