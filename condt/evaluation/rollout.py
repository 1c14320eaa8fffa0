"""Episodes that advance as one batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from gymnasium import Env

from condt.evaluation.agent import Agent
from condt.models.model import DecisionTransformer
from condt.spec.identity import derive_seed
from condt.spec.result import Episodes


@dataclass(frozen=True)
class Trial:
    """Episodes with one target, each from the start that its seed decides."""

    target: float
    seeds: Sequence[int]
    clipped: bool = False  # the target falls by clipped rewards, as Atari's data does


class Actor(Protocol):
    """Acts in B episodes that began together. `Agent` documents the two methods."""

    def act(
        self, returns: np.ndarray, observations: np.ndarray, luck: np.ndarray
    ) -> np.ndarray: ...

    def keep(self, running: np.ndarray) -> None: ...


class Tally:
    """What an actor is told of one episode, beside its observation."""

    def __init__(self, target: float, clipped: bool, seed: int) -> None:
        self.target, self.clipped = target, clipped
        self.luck = np.random.default_rng(derive_seed(seed, "actions"))
        self.raw_return, self.clipped_return = 0.0, 0.0

    @property
    def return_to_go(self) -> float:
        return self.target - (self.clipped_return if self.clipped else self.raw_return)

    def add(self, reward: float) -> None:
        self.raw_return += reward
        self.clipped_return += min(max(reward, -1.0), 1.0)


class _Episode(Tally):
    def __init__(self, env: Env, trial: Trial, seed: int) -> None:
        super().__init__(trial.target, trial.clipped, seed)
        self.env, self.length = env, 0
        self.observation, _ = env.reset(seed=seed)

    def step(self, action: np.ndarray) -> bool:
        """Whether the episode goes on."""
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.add(float(reward))
        self.length += 1
        return not (terminated or truncated)


class Arena:
    """Runs trials, keeping its simulators from one batch to the next."""

    def __init__(self, make_env: Callable[[], Env], step_limit: int, record_clipped: bool) -> None:
        self.make_env, self.step_limit, self.record_clipped = make_env, step_limit, record_clipped
        self.envs: list[Env] = []

    def play(self, model: DecisionTransformer, trials: Sequence[Trial]) -> list[Episodes]:
        return self.play_with(partial(Agent, model), trials)

    def play_with(self, actor: Callable[[int], Actor], trials: Sequence[Trial]) -> list[Episodes]:
        """`actor` is given the count of episodes."""
        while len(self.envs) < sum(len(trial.seeds) for trial in trials):
            self.envs.append(self.make_env())
        envs = iter(self.envs)
        groups = [[_Episode(next(envs), trial, seed) for seed in trial.seeds] for trial in trials]

        running = [episode for group in groups for episode in group]
        agent = actor(len(running))
        while running and running[0].length < self.step_limit:
            actions = agent.act(
                np.array([episode.return_to_go for episode in running]),
                np.array([episode.observation for episode in running]),
                np.array([episode.luck.random() for episode in running]),
            )
            goes_on = [ep.step(action) for ep, action in zip(running, actions, strict=True)]
            if not all(goes_on):
                running = [episode for episode, on in zip(running, goes_on, strict=True) if on]
                agent.keep(np.array(goes_on))
        return [self._record(group) for group in groups]

    def _record(self, group: list[_Episode]) -> Episodes:
        clipped = [episode.clipped_return for episode in group]
        return Episodes(
            target=group[0].target,
            returns=[episode.raw_return for episode in group],
            lengths=[episode.length for episode in group],
            clipped_returns=clipped if self.record_clipped else None,
        )
