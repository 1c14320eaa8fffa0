"""A new draw of a D4RL dataset: the policy in its file, played in the task's simulator."""

import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from condt.data.sources.collect import play
from condt.data.sources.d4rl import obtain_slice
from condt.data.sources.d4rl_policy import D4RLPolicy, read_policy
from condt.data.store import Episode
from condt.envs import make_env
from condt.spec.environments import environment
from condt.spec.identity import derive_seed, sha256_of
from condt.spec.sources import ReplicaSource

LOGGED_EPISODES = 250

logger = logging.getLogger(__name__)


def replicate(env: str, source: ReplicaSource, data_dir: Path) -> Iterator[Episode]:
    """The file is got and its policy checked at once; episodes are played as they are taken."""
    path = obtain_slice(source, data_dir)
    policy = read_policy(path, environment(env))
    return _episodes(env, policy, source, derive_seed("replica", sha256_of(path), source.seed))


def _episodes(name: str, policy: D4RLPolicy, source: ReplicaSource, seed: int) -> Iterator[Episode]:
    steps, limit = 0, environment(name).step_limit
    with make_env(name) as env:
        for number in count(1):
            noise = np.random.default_rng(derive_seed(seed, "noise", number))
            episode = play(env, policy, derive_seed(seed, "start", number), noise, limit)
            yield episode
            steps += len(episode.rewards)
            if number == source.episodes or (source.steps and steps >= source.steps):
                return
            if number % LOGGED_EPISODES == 0:
                logger.info(f"{number:,} episodes and {steps:,} steps, of {source.content}")
