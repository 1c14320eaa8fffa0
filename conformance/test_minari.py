"""Our reader against Minari's own, on datasets that Minari records."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.errors import InputError
from conformance.minari_fixtures import record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the authorship left unset
in_every_format = pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def ours(env):
    source = {"kind": "minari", "path": "tests/random-v0"}
    task = Task(env={"id": env, "step_limit": 30}, source=source)
    return list(episodes_of(task, Path("elsewhere")))


@in_every_format
@pytest.mark.parametrize(
    ("env", "reach"),
    [("CartPole-v1", 1), ("Acrobot-v1", 1), ("Pendulum-v1", 2), ("MountainCarContinuous-v0", 1)],
)
def test_episodes_match_in_minaris_order(env, reach, data_format, caplog):
    theirs = record("tests/random-v0", gymnasium.make(env, 30), 12, data_format=data_format)
    for episode, expected in zip(ours(env), theirs.iterate_episodes(), strict=True):
        assert np.array_equal(episode.observations, expected.observations[:-1])
        assert np.array_equal(episode.actions * reach, expected.actions)
        assert np.array_equal(episode.rewards, expected.rewards.astype(np.float32))
        assert episode.terminated == expected.terminations[-1]
    assert not caplog.text


def test_wrappers_and_arguments_of_the_recording_are_refused():
    env = gymnasium.wrappers.ClipReward(gymnasium.make("Pendulum-v1", 30, g=3.7), -1, 0)
    record("tests/random-v0", env, 1)
    with pytest.raises(InputError, match=r"g = 3\.7.*through ClipReward"):
        ours("Pendulum-v1")


class Maze(gymnasium.Env):
    """Random observations of every kind, with keys that are not in the alphabet's order."""

    action_space = Discrete(2)
    observation_space = Dict(
        observation=Box(-1, 1, (2, 3)),
        desired_goal=Tuple([Box(0, 1, (1,))] * 11 + [Discrete(3, start=-1)]),
        dials=Dict(b=MultiDiscrete([2, 3]), a=MultiBinary(2)),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {"success": False}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {"success": True}


gymnasium.register("Maze-v0", f"{__name__}:Maze")


def row(observations, index):
    if isinstance(observations, dict):
        return {key: row(part, index) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(row(part, index) for part in observations)
    return observations[index]


@in_every_format
@pytest.mark.parametrize("name", ["Blackjack-v1", "FrozenLake-v1", "Maze-v0"])
def test_observations_in_parts_are_minaris_own_flattened_by_gymnasium(name, data_format):
    env = gymnasium.make(name, 30)
    theirs = record("tests/random-v0", env, 4, data_format=data_format, record_infos="Maze" in name)
    for episode, expected in zip(ours(name), theirs.iterate_episodes(), strict=True):
        rows = [row(expected.observations, index) for index in range(len(expected))]
        flat = [flatten(env.observation_space, one) for one in rows]
        assert np.array_equal(episode.observations, flat)
