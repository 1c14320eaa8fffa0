"""Seeded rollouts of the bundled behaviour policies."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Env
from safetensors.numpy import load_file

from condt.behaviour import BEHAVIOUR_DIR, SCRIPTS
from condt.config.sources import CollectedSource
from condt.data.store import Episode
from condt.envs.environment import environment
from condt.envs.make import make_env
from condt.identity import derive_seed

Policy = Callable[[np.ndarray, np.random.Generator], Any]  # (observation, noise) to an action


def collect(name: str, source: CollectedSource) -> Iterator[Episode]:
    env = make_env(name)
    facts = environment(name)
    policies = _bundled_policies(name, env, source.clumsiness)
    for index in range(source.episodes):
        policy = policies[index % len(policies)]
        noise = np.random.default_rng(derive_seed("collection noise", source.seed, index))
        start = derive_seed("collection start", source.seed, index)
        episode = play(env, policy, start, noise, source.step_limit or facts.step_limit)
        if facts.clipped_rewards:  # as in DQN replay
            episode = episode._replace(rewards=episode.rewards.clip(-1, 1))
        yield episode
    env.close()


def play(env: Env, policy: Policy, start: int, noise: np.random.Generator, limit: int) -> Episode:
    observation, _ = env.reset(seed=start)
    steps = []
    for _ in range(limit):
        action = policy(observation, noise)
        following, reward, terminated, truncated, _ = env.step(action)
        steps.append((observation, action, reward))
        observation = following
        if terminated or truncated:
            break
    observations, actions, rewards = map(np.array, zip(*steps, strict=True))
    return Episode(observations, actions, rewards, terminated, observation)


def _bundled_policies(name: str, env: Any, clumsiness: Sequence[float]) -> list[Policy]:
    """From weak to strong."""
    if name in SCRIPTS:
        return [partial(_scripted_action, name, env, chance) for chance in clumsiness]
    stacked = load_file(BEHAVIOUR_DIR / f"{name}.safetensors")
    return [
        partial(_sampled_action, {key: tensor[index] for key, tensor in stacked.items()})
        for index in range(len(stacked["log_std"]))
    ]


def _scripted_action(
    name: str, env: Any, clumsiness: float, observation: np.ndarray, noise: np.random.Generator
) -> int:
    if noise.random() < clumsiness:
        return int(noise.integers(env.action_space.n))
    return SCRIPTS[name](env.unwrapped.ale.getRAM())


def _sampled_action(
    weights: dict[str, np.ndarray], observation: np.ndarray, noise: np.random.Generator
) -> np.ndarray:
    hidden = np.clip((observation - weights["obs_mean"]) / weights["obs_std"], -10, 10)
    for layer in ("fc0", "fc1"):
        hidden = np.tanh(weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"])
    mean = weights["mean.weight"] @ hidden + weights["mean.bias"]
    action = mean + np.exp(weights["log_std"]) * noise.standard_normal(len(mean))
    return np.clip(action, -1, 1).astype(np.float32)
