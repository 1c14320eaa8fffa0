"""Holds our reading of a file that conformance/d3rlpy_files.py wrote to d3rlpy's own."""

import gymnasium
import numpy as np
from gymnasium.spaces import Tuple, flatten

from condt.config.tasks import Task
from condt.data.sources import episodes_of

FILES = ["cartpole-1", "cartpole-buffer-1", "pendulum-1", "cartpole-2", "pendulum-2", "blackjack-2"]


def assert_read_as_d3rlpy_does(folder, name):
    env = {"id": f"{name.partition('-')[0].title().replace('pole', 'Pole')}-v1", "step_limit": 15}
    task = Task(env=env, source={"kind": "file", "path": f"{name}.h5"})
    ours, theirs = list(episodes_of(task, folder)), np.load(folder / f"{name}.npz")
    observations, actions, rewards = (np.concatenate([e[n] for e in ours]) for n in range(3))
    space, expected = gymnasium.make(env["id"]).observation_space, theirs["observations"]
    if isinstance(space, Tuple):
        expected = [flatten(space, tuple(row)) for row in expected]
    assert [len(episode.rewards) for episode in ours] == theirs["lengths"].tolist()
    assert [episode.terminated for episode in ours] == theirs["terminated"].tolist()
    assert np.array_equal(observations, expected)
    assert np.array_equal(actions.ravel() * (2 if "pendulum" in name else 1), theirs["actions"])
    assert np.array_equal(rewards, theirs["rewards"].astype(np.float32))
