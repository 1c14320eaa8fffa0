"""How a custom environment responds to fixed seeds and actions.

`python -m condt.evaluation.behaviour ENVIRONMENT FILE` saves that, for a process that must not
import the simulator itself.
"""

import sys
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from gymnasium import Env
from gymnasium.spaces import Discrete

from condt.envs.environment import CustomEnvironment
from condt.envs.make import make_env
from condt.evaluation.rollout import seed_globals
from condt.runs.behaviour import Behaviour
from condt.training.devices import describe

# A change to these makes every stored behaviour differ from the present one.
STRETCHES = (10, 30, 100, 300, 1000, 10_000)  # the steps at which they end
PLAYED = (6, 5, 5, 1, 1, 1, 1, 1)  # how many stretches each episode may last
SEEDS = range(len(PLAYED))
HELD = {1: 0.0, 2: 1.0}  # the lowest or highest action throughout, to go where random play does not
NOISY_PLAYS = 8


def observe(env: CustomEnvironment) -> Behaviour:
    """Only one instance is open at a time, in case the instances share a simulator."""

    def play(number: int) -> np.ndarray:
        with closing(_make(env)) as instance:
            # Vary the order, to notice an episode that depends on the one before.
            return _totals(_steps(instance, reversed(SEEDS) if number % 2 else SEEDS))

    plays = [play(0), play(1)]
    if not (repeats := _equal(*plays)):
        plays += map(play, range(2, NOISY_PLAYS))
    spread = np.ptp(plays, axis=0)[..., :1]
    totals = np.concatenate([np.mean(plays, axis=0), spread], axis=-1).astype(np.float32)
    totals = totals.astype(str).astype(float).tolist()  # few digits keep the result small
    return Behaviour(
        processor=describe(torch.device("cpu")).device,
        repeats=repeats,
        episodes=[totals[seed][: PLAYED[seed]] for seed in SEEDS],
    )


def are_independent(env: CustomEnvironment) -> bool:
    """Whether an instance plays as it does alone, while another takes a step after each of its."""
    with closing(_make(env)) as instance:
        alone = _totals(_steps(instance, SEEDS))
    # A shared simulator may also refuse a second instance, or being closed twice.
    with suppress(Exception):
        with closing(_make(env)) as first, closing(_make(env)) as second:
            pairs = zip(_steps(first, SEEDS), _steps(second, cycle(SEEDS[::-1])), strict=False)
            together = _totals(step for step, _ in pairs)
        return _equal(alone, together)
    return False


def _make(env: CustomEnvironment) -> Env:
    seed_globals(0)  # as the evaluator does
    return make_env(env)


def _steps(env: Env, seeds: Iterable[int]) -> Iterator[tuple[int, int, object, object]]:
    """The seed, step, observation and reward, at each reset and after each step."""
    space = env.action_space
    shape, choices = space.shape or (), int(space.n) if isinstance(space, Discrete) else 0
    for seed in seeds:
        seed_globals(seed)
        rng = np.random.default_rng(seed)
        yield seed, 0, env.reset(seed=seed)[0], 0.0
        for step in range(1, STRETCHES[PLAYED[seed] - 1] + 1):
            level = np.full(shape, HELD.get(seed, rng.random(shape)))
            action = min(int(level * choices), choices - 1) if choices else 2 * level - 1
            try:
                observation, reward, terminated, truncated, _ = env.step(action)
            except Exception:  # it may reject actions that no trained policy takes
                break
            yield seed, step, observation, reward
            if terminated or truncated:
                break


def _totals(steps: Iterable[tuple[int, int, object, object]]) -> np.ndarray:
    """(episode, stretch, observations or rewards, sum or sum of magnitudes)."""
    totals = np.zeros((len(SEEDS), len(STRETCHES), 2, 2))
    for seed, step, observation, reward in steps:
        # The 1 counts the step. arcsinh keeps a large feature from hiding the others.
        seen = np.arcsinh(np.append(np.asarray(observation, float), 1))
        for kind, values in enumerate((seen, np.asarray(reward, float).ravel())):
            # Unequal weights notice values that only change places.
            weights = 1 + (0.618 * np.arange(len(values)) + 0.414 * step) % 1
            terms = weights * np.nan_to_num(values).clip(-1e30, 1e30)
            totals[seed, bisect(STRETCHES, step - 1), kind] += terms.sum(), np.abs(terms).sum()
    return totals


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((np.abs(first - second) <= 1e-6 * first[..., 1:]).all())


if __name__ == "__main__":
    observe(CustomEnvironment.model_validate_json(sys.argv[1])).save(Path(sys.argv[2]))
