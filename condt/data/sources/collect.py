"""Seeded episodes from the bundled policies."""

from collections.abc import Iterator

import numpy as np
from gymnasium import Env

from condt.behaviour import Behaviour, policies_for
from condt.config.sources import CollectedSource
from condt.data.store import Episode
from condt.envs.environment import environment
from condt.envs.make import make_env
from condt.identity import derive_seed


def collect(name: str, source: CollectedSource) -> Iterator[Episode]:
    env, facts = make_env(name), environment(name)
    policies = policies_for(name, env, source.clumsiness)
    for index in range(source.episodes):
        policy = policies[index % len(policies)]
        noise = np.random.default_rng(derive_seed("collection noise", source.seed, index))
        start = derive_seed("collection start", source.seed, index)
        episode = play(env, policy, start, noise, source.step_limit or facts.step_limit)
        if facts.clipped_rewards:  # as in DQN replay
            episode = episode._replace(rewards=episode.rewards.clip(-1, 1))
        yield episode
    env.close()


def play(
    env: Env, policy: Behaviour, start: int, noise: np.random.Generator, limit: int
) -> Episode:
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
    return Episode(observations, actions, rewards, terminated)
