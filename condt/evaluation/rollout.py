"""Rollouts of many episodes as one batch."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from gymnasium import Env

from condt.errors import InputError
from condt.evaluation.agent import NotFinite
from condt.identity import derive_seed
from condt.runs.result import Episodes

MAX_EPISODES = 512  # in one batch, because each holds a simulator in memory
HUGE = 1e18  # the square of a larger number is near the end of float32's range


@dataclass(frozen=True)
class Trial:
    """Episodes with one target, each from the start that its seed decides."""

    target: float
    seeds: Sequence[int]
    clipped: bool = False  # the target falls by clipped rewards, as Atari's data does
    delayed: bool = False  # the whole return comes on the last step, so the target never falls


class Actor(Protocol):
    """Acts in B episodes that began together. `Agent` documents the two methods."""

    def act(
        self, returns: np.ndarray, observations: np.ndarray, uniform: np.ndarray
    ) -> np.ndarray: ...

    def keep(self, running: np.ndarray) -> None: ...


class ReturnTracker:
    """One episode's return-to-go, and its random stream for sampling actions."""

    def __init__(self, target: float, clipped: bool, seed: int, delayed: bool = False) -> None:
        self.target, self.clipped, self.delayed = target, clipped, delayed
        self.rng = np.random.default_rng(derive_seed(seed, "actions"))
        self.raw_return, self.clipped_return = 0.0, 0.0

    @property
    def return_to_go(self) -> float:
        earned = self.clipped_return if self.clipped else self.raw_return
        return self.target if self.delayed else self.target - earned

    def add(self, reward: Any) -> None:
        values = np.asarray(reward)
        if values.size != 1 or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise InputError(
                f"The environment gave the reward {reward!r:.60}. Make it one finite number."
            )
        value = float(values.item())
        self.raw_return += value
        self.clipped_return += min(max(value, -1.0), 1.0)


def check_observation(observation: Any, shape: tuple[int, ...] | None, source: str) -> None:
    """A policy would turn a bad observation into bad actions, and be blamed for them."""
    values = np.asarray(observation)
    if values.shape != shape or values.dtype.kind not in "biuf":
        raise InputError(
            f"{source} the observation {observation!r:.60}, of shape {values.shape}. Make it an "
            f"array of numbers in the observation space's shape, {shape}."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        index = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(
            f"{source} an observation with {values.flat[index]} at index {index}. Make every "
            "number in it finite."
        )


def seed_globals(seed: int) -> None:
    """For an environment that uses global generators, and not the one that `reset` seeds."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)


class _Episode(ReturnTracker):
    def __init__(self, env: Env, trial: Trial, seed: int) -> None:
        super().__init__(trial.target, trial.clipped, seed, trial.delayed)
        self.env, self.seed, self.length = env, seed, 0
        self.shape = env.observation_space.shape
        seed_globals(seed)
        self.observation, _ = env.reset(seed=seed)

    @property
    def source(self) -> str:
        return f"At step {self.length} after reset(seed={self.seed}), the environment gave"

    def observe(self) -> Any:
        """Only what a policy acts on is checked, and so no episode's final observation."""
        check_observation(self.observation, self.shape, self.source)
        return self.observation

    def check_magnitudes(self) -> None:
        """A simulator that blows up overflows the model before its own numbers are infinite."""
        largest = {"an observation": np.abs(self.observation).max(), "rewards": self.raw_return}
        for what, value in largest.items():
            if abs(float(value)) > HUGE:
                raise InputError(
                    f"{self.source} {what} as large as {value:.3g}, which the policy cannot "
                    "compute with. Clip such values, or end the episode before them."
                )

    def step(self, action: np.ndarray) -> bool:
        """Returns whether the episode continues."""
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.add(reward)
        self.length += 1
        return not (terminated or truncated)


class Evaluator:
    """Rolls out trials, keeping its simulators from one batch to the next."""

    def __init__(self, make_env: Callable[[], Env], step_limit: int, record_clipped: bool) -> None:
        self.make_env, self.step_limit, self.record_clipped = make_env, step_limit, record_clipped
        self.envs: list[Env] = []
        self.at_once = MAX_EPISODES

    def rollout(self, actor: Callable[[int], Actor], trials: Sequence[Trial]) -> list[Episodes]:
        """`actor` makes an actor for a number of episodes."""
        starts = [(trial, seed) for trial in trials for seed in trial.seeds]
        batches = (starts[i : i + self.at_once] for i in range(0, len(starts), self.at_once))
        played = iter([episode for batch in batches for episode in self._rollout(actor, batch)])
        return [self._record([next(played) for _ in trial.seeds]) for trial in trials]

    def _rollout(
        self, actor: Callable[[int], Actor], starts: list[tuple[Trial, int]]
    ) -> list[_Episode]:
        while len(self.envs) < len(starts):
            seed_globals(0)  # so that a random constructor gives identical environments
            self.envs.append(self.make_env())
        episodes = [_Episode(env, *start) for env, start in zip(self.envs, starts, strict=False)]
        running = episodes
        agent = actor(len(episodes))
        while running and running[0].length < self.step_limit:
            try:
                actions = agent.act(
                    np.array([episode.return_to_go for episode in running]),
                    np.array([episode.observe() for episode in running]),
                    np.array([episode.rng.random() for episode in running]),
                )
            except NotFinite:
                for episode in running:
                    episode.check_magnitudes()
                raise
            continues = [ep.step(action) for ep, action in zip(running, actions, strict=True)]
            if not all(continues):
                running = [episode for episode, on in zip(running, continues, strict=True) if on]
                agent.keep(np.array(continues))
        return episodes

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()

    def _record(self, group: list[_Episode]) -> Episodes:
        clipped = [episode.clipped_return for episode in group]
        return Episodes(
            target=group[0].target,
            returns=[episode.raw_return for episode in group],
            lengths=[episode.length for episode in group],
            clipped_returns=clipped if self.record_clipped else None,
        )
