"""Regenerates a D4RL dataset by rolling out the policy in its file in the task's simulator."""

import logging
import signal
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count, cycle
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnProcess
from pathlib import Path

import numpy as np

from condt.config.sources import ReplicaSource
from condt.data.sources.collect import play
from condt.data.sources.d4rl import obtain_slice
from condt.data.sources.d4rl_policy import D4RLPolicy, read_policy
from condt.data.store import Episode
from condt.envs.environment import environment
from condt.envs.make import make_env
from condt.errors import InputError
from condt.identity import derive_seed, sha256_of

LOG_EVERY = 250

logger = logging.getLogger(__name__)


def replicate(env: str, source: ReplicaSource, data_dir: Path, cores: int) -> Iterator[Episode]:
    """Fetches the file and checks its policy now. The episodes are rolled out lazily."""
    path = obtain_slice(source, data_dir)
    policy = read_policy(path, environment(env))
    seed = derive_seed("replica", sha256_of(path), source.seed)
    if cores == 1:
        return _take(source, _play(env, policy, seed))
    return _take(source, _play_in_workers(env, policy, seed, cores))


def _take(source: ReplicaSource, episodes: Generator[Episode, None, None]) -> Iterator[Episode]:
    steps = 0
    with closing(episodes):
        for number, episode in enumerate(episodes, start=1):
            yield episode
            steps += len(episode.rewards)
            if number == source.episodes or (source.steps and steps >= source.steps):
                return
            if number % LOG_EVERY == 0:
                logger.info(f"{number:,} episodes and {steps:,} steps, of {source.content}")


def _play(
    name: str, policy: D4RLPolicy, seed: int, first: int = 1, stride: int = 1
) -> Generator[Episode, None, None]:
    """An episode depends only on its number, because a reset clears the simulator's state."""
    limit = environment(name).step_limit
    with make_env(name) as env:
        for number in count(first, stride):
            noise = np.random.default_rng(derive_seed(seed, "noise", number))
            yield play(env, policy, derive_seed(seed, "start", number), noise, limit)


def _play_in_workers(
    name: str, policy: D4RLPolicy, seed: int, cores: int
) -> Generator[Episode, None, None]:
    """Each worker has a pipe, which blocks it when full and ends it when this process dies.

    A library's pool would outlive a killed job, or hang when a worker is killed.
    """
    with ExitStack() as stack:
        pipes = []
        for _ in range(cores):
            ours, theirs = Pipe()
            # Spawned, because a fork would inherit the job's file locks.
            worker = SpawnProcess(target=_work, args=(theirs,), daemon=True)
            worker.start()
            theirs.close()
            stack.callback(worker.join)
            stack.callback(worker.kill)
            pipes.append(stack.enter_context(ours))
        try:
            # As an argument, the large policy would make each start wait for the worker's imports.
            for first, pipe in enumerate(pipes, start=1):
                pipe.send((name, policy, seed, first, cores))
            for pipe in cycle(pipes):
                yield pipe.recv()
        except (EOFError, OSError):
            raise InputError(
                "A process that draws the replica died. If memory ran out, lower --cores."
            ) from None


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job reports Ctrl-C
    with suppress(EOFError, ConnectionError):
        for episode in _play(*pipe.recv()):
            pipe.send(episode)
