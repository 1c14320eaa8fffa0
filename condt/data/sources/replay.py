"""Plays the bundled recording of a SAC run's replay buffer again."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from condt.behaviour.recording import STATE_EVERY, Recording, decode, restore
from condt.data.store import Episode
from condt.envs.make import make_env


def replay(name: str, recording: Recording) -> Iterator[Episode]:
    states = iter(recording.states)
    episodes = np.split(decode(recording.actions), np.cumsum(recording.lengths)[:-1])
    with make_env(name) as env:
        robot: Any = env.unwrapped
        for actions, terminated in zip(episodes, recording.terminated, strict=True):
            observations, rewards = [], []
            for step, action in enumerate(actions):
                if step % STATE_EVERY == 0:
                    restore(robot, next(states))
                observations.append(robot._get_obs())
                following, reward, *_ = robot.step(action)
                rewards.append(reward)
            yield Episode(np.array(observations), actions, np.array(rewards), terminated, following)
