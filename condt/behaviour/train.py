"""Rebuilds a bundled policy file: `python -m condt.behaviour.train hopper`.

One PPO run, saved at fixed steps on its way from weak to strong. Needs Stable-Baselines3.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.numpy import save_file
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from condt.envs.make import make_env

# Thousands of environment steps. Pen improves early and hopper late, hence the spacing.
SNAPSHOTS = {
    "hopper": (150, 300, 450, 600, 750, 900, 1050, 1200),
    "halfcheetah": (50, 100, 200, 300, 450, 650, 900, 1200),
    "walker2d": (200, 400, 600, 800, 1000, 1200, 1400, 1600),
    "pen": (60, 120, 210, 330, 480, 720, 1050, 1500),
}


class Snapshots(BaseCallback):
    def __init__(self, agent: PPO, normalizer: VecNormalize, due: list[int]) -> None:
        super().__init__()
        self.policy, self.normalizer = agent.policy, normalizer
        self.due = due
        self.taken: list[dict[str, np.ndarray]] = []

    def _on_step(self) -> bool:
        if self.due and self.num_timesteps >= self.due[0]:
            self.due.pop(0)
            self.taken.append(self._actor())
        return True

    def _actor(self) -> dict[str, np.ndarray]:
        weights = self.policy.state_dict()
        statistics = self.normalizer.obs_rms
        assert not isinstance(statistics, dict)
        layers = {
            "fc0": "mlp_extractor.policy_net.0",
            "fc1": "mlp_extractor.policy_net.2",
            "mean": "action_net",
        }
        tensors = {
            f"{ours}.{part}": weights[f"{theirs}.{part}"].numpy()
            for ours, theirs in layers.items()
            for part in ("weight", "bias")
        }
        tensors["log_std"] = weights["log_std"].numpy()
        tensors["obs_mean"] = statistics.mean
        tensors["obs_std"] = np.sqrt(statistics.var + self.normalizer.epsilon)
        return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def main(env: str) -> None:
    """Train an agent on ENV and write its snapshots beside this module."""
    torch.set_num_threads(1)
    envs = VecNormalize(make_vec_env(partial(make_env, env), n_envs=16, seed=0))
    agent = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda remaining: 6e-4 * (0.1 + 0.9 * remaining),
        n_steps=256,
        batch_size=256,
        policy_kwargs={"log_std_init": -0.7},
        seed=0,
        device="cpu",
        verbose=1,
    )
    snapshots = Snapshots(agent, envs, [1000 * steps for steps in SNAPSHOTS[env]])
    agent.learn(snapshots.due[-1], callback=snapshots, log_interval=5)
    stacked = {name: np.stack([s[name] for s in snapshots.taken]) for name in snapshots.taken[0]}
    save_file(stacked, Path(__file__).with_name(f"{env}.safetensors"), metadata={"format": "1"})


if __name__ == "__main__":
    typer.run(main)
