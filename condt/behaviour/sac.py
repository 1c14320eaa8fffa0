"""Records the replay buffer of a SAC run: `python -m condt.behaviour.sac hopper OUT`.

This is how D4RL made its medium-replay files. The settings are the defaults of rlkit's SAC.
"""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from condt.behaviour.recording import ACTION_SCALE, STATE_EVERY, Recording, decode, restore
from condt.envs.make import make_env

# The first epoch fills the buffer before any update, as rlkit's warm-up does.
EPOCHS = {"hopper": 402, "halfcheetah": 202, "walker2d": 302}
EPOCH_STEPS = 1000
WIDTH, BATCH_SIZE = 256, 256
LEARNING_RATE, DISCOUNT, TARGET_RATE = 3e-4, 0.99, 0.005


def mlp(inputs: int, outputs: int, last_bound: float) -> nn.Module:
    last = nn.Linear(WIDTH, outputs)
    nn.init.uniform_(last.weight, -last_bound, last_bound)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), last
    )


def values(critics: nn.ModuleList, observations: Tensor, actions: Tensor) -> Tensor:
    """(2, B) each critic's estimate."""
    inputs = torch.cat([observations, actions], dim=-1)
    return torch.stack([critic(inputs).squeeze(-1) for critic in critics])


class SAC:
    """Soft actor-critic with a learned temperature (Haarnoja et al. 2018)."""

    def __init__(self, observed: int, actions: int) -> None:
        self.actor = mlp(observed, 2 * actions, 1e-3)
        self.critics = nn.ModuleList(mlp(observed + actions, 1, 3e-3) for _ in range(2))
        self.targets = deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = torch.zeros((), requires_grad=True)
        self.target_entropy = -actions
        self.policy_weights = [*self.actor.parameters(), self.log_temperature]
        weights = [*self.policy_weights, *self.critics.parameters()]
        self.optimiser = torch.optim.Adam(weights, LEARNING_RATE, fused=True)

    def sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Actions of the tanh-Gaussian policy, and their log densities."""
        mean, log_std = self.actor(observations).chunk(2, dim=-1)
        normal = torch.distributions.Normal(mean, log_std.clamp(-20, 2).exp(), validate_args=False)
        raw = normal.rsample()
        log_slope = 2 * (np.log(2) - raw - softplus(-2 * raw))  # of tanh
        return raw.tanh(), (normal.log_prob(raw) - log_slope).sum(-1)

    def update(
        self,
        observations: Tensor,
        actions: Tensor,
        rewards: Tensor,
        following: Tensor,
        ended: Tensor,
    ) -> None:
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            next_actions, log_density = self.sample(following)
            future = values(self.targets, following, next_actions).amin(0)
            target = rewards + DISCOUNT * (1 - ended) * (future - temperature * log_density)
        estimates = values(self.critics, observations, actions)
        critic_loss = mse_loss(estimates[0], target) + mse_loss(estimates[1], target)

        chosen, log_density = self.sample(observations)
        value = values(self.critics, observations, chosen).amin(0)
        actor_loss = (temperature * log_density - value).mean()
        excess_entropy = -log_density.detach().mean() - self.target_entropy

        self.optimiser.zero_grad()
        critic_loss.backward()
        (actor_loss + self.log_temperature * excess_entropy).backward(inputs=self.policy_weights)
        self.optimiser.step()
        for slow, fast in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
            slow.lerp_(fast.detach(), TARGET_RATE)


class Buffer:
    """Every step so far, both as transitions for SAC and as a recording."""

    def __init__(self, robot: Any, capacity: int) -> None:
        self.robot = robot
        observed, actions = robot.observation_space.shape, robot.action_space.shape
        shapes = (observed, actions, (), observed, ())  # the arguments of SAC.update
        self.columns = [np.zeros((capacity, *shape), np.float32) for shape in shapes]
        self.actions: list[np.ndarray] = []
        self.states: list[np.ndarray] = []
        self.lengths: list[int] = []
        self.terminated: list[bool] = []
        self.returns: list[float] = []

    def __len__(self) -> int:
        return len(self.actions)

    @torch.no_grad()
    def play(self, agent: SAC, limit: int) -> None:
        """Adds one episode."""
        observation, _ = self.robot.reset()
        steps, total, terminated = 0, 0.0, False
        while steps < limit and not terminated:
            if steps % STATE_EVERY == 0:
                self.states.append(self.robot.state_vector().astype(np.float32))
                restore(self.robot, self.states[-1])
            sampled, _ = agent.sample(torch.tensor(observation, dtype=torch.float32))
            action = np.round(sampled.numpy() * ACTION_SCALE).astype(np.int8)
            following, reward, terminated, _, _ = self.robot.step(decode(action))
            row = (observation, decode(action), reward, following, terminated)
            for column, value in zip(self.columns, row, strict=True):
                column[len(self)] = value
            self.actions.append(action)
            observation, steps, total = following, steps + 1, total + reward
        self.lengths.append(steps)
        self.terminated.append(terminated)
        self.returns.append(total)

    def batch(self) -> list[Tensor]:
        rows = torch.randint(len(self), (BATCH_SIZE,)).numpy()
        return [torch.from_numpy(column[rows]) for column in self.columns]

    def recording(self) -> Recording:
        return Recording(*map(np.array, (self.actions, self.states, self.lengths, self.terminated)))

    def __str__(self) -> str:
        returns = np.array(self.returns)
        return (
            f"{len(self):,} steps, {len(returns):,} episodes; their returns have "
            f"mean {returns.mean():.1f}, std {returns.std():.1f} and best {returns.max():.1f}"
        )


def main(env: str, out: Path, seed: int = 0, updates: int = 1000) -> None:
    """Train SAC on ENV, with so many updates an epoch, and save its episodes in the folder OUT."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    robot: Any = make_env(env).unwrapped
    robot.reset(seed=seed)
    agent = SAC(*robot.observation_space.shape, *robot.action_space.shape)
    buffer = Buffer(robot, EPOCHS[env] * EPOCH_STEPS)
    for epoch in range(1, EPOCHS[env] + 1):
        # An episode is cut at the end of an epoch, as D4RL's are.
        while len(buffer) < epoch * EPOCH_STEPS:
            buffer.play(agent, limit=epoch * EPOCH_STEPS - len(buffer))
        if epoch > 1:
            for _ in range(updates):
                agent.update(*buffer.batch())
        print(buffer, flush=True)
    buffer.recording().save(out)


if __name__ == "__main__":
    typer.run(main)
