"""Structured observations become the same vectors in the data, the simulator and a policy."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.envs.environment import environment
from condt.envs.make import make_env
from condt.errors import InputError
from tests.data.test_hdf5 import save

SPACES = {
    # Not in the order of the alphabet, which is HDF5's.
    "goal": Dict(observation=Box(-1, 1, (3,)), desired_goal=Box(-1, 1, (2,)), a=Box(0, 1, ())),
    "cards": Tuple([Discrete(4), Discrete(3, start=-1), Discrete(2)]),
    "cell": Discrete(5, start=2),
    "grid": Box(0, 255, (2, 3), np.uint8),
    "eleven": Tuple([Box(0, 1, (1,))] * 11),
    "nested": Dict(z=Tuple([MultiDiscrete([2, 3], start=[1, 0]), MultiBinary(2)]), b=Discrete(2)),
    "hand": Dict(left_index_tip=Box(0, 1, (2,)), thumb=Box(0, 1, (1,))),
    "dials": MultiDiscrete([3, 4]),
}


class Shows(gymnasium.Env):
    """Observes the same seeded draws in every episode."""

    action_space = Discrete(2)

    def __init__(self, space):
        self.observation_space = SPACES[space]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


gymnasium.register("Shows-v0", Shows, disable_env_checker=True)


def seen(env):
    return [env.reset()[0], *(env.step(0)[0] for _ in range(5))]


def by_part(observations, key="observations"):
    first = observations[0]
    if not isinstance(first, dict | tuple):
        return {key: np.array(observations)}
    names = first if isinstance(first, dict) else range(len(first))
    parts = (by_part([one[name] for one in observations], f"{key}/{name}") for name in names)
    return {key: array for part in parts for key, array in part.items()}


def task(space):
    env = {"id": "Shows-v0", "step_limit": 6, "kwargs": {"space": space}}
    return Task(env=env, source={"kind": "file", "path": "a.npz"})


def stored(folder, space, observations, write=save):
    rest = {"actions": np.zeros(6), "rewards": np.ones(6), "terminals": np.zeros(6)}
    write(folder / "a.npz", observations | rest)
    [episode] = episodes_of(task(space), folder)
    return episode.observations


@pytest.mark.parametrize("space", [name for name in SPACES if name != "dials"])
def test_data_simulator_and_policy_all_follow_gymnasiums_rule(tmp_path, space):
    own, spaces = seen(Shows(space)), environment(task(space).env).spaces
    expected = np.array([flatten(SPACES[space], one) for one in own], np.float32)
    env = make_env(task(space).env)
    found = [
        stored(tmp_path, space, by_part(own)),
        stored(tmp_path, space, by_part(own), lambda path, arrays: np.savez(path, **arrays)),
        stored(tmp_path, space, {"observations": expected}),
        seen(env),
        [spaces.flatten(one) for one in own],
        [spaces.flatten(one) for one in expected],
    ]
    assert [np.array_equal(one, expected) for one in found] == [True] * 6
    assert all(one in env.observation_space for one in seen(env))


def test_tuples_saved_as_one_array_are_split_into_their_parts(tmp_path):
    found = stored(tmp_path, "cards", {"observations": [(3, -1, 1)] * 6})
    assert found.tolist() == [[0, 0, 0, 1, 1, 0, 0, 0, 1]] * 6


def test_a_multi_discrete_vector_is_not_one_hot_encoded(tmp_path):
    own = seen(Shows("dials"))
    assert np.array_equal(stored(tmp_path, "dials", by_part(own)), own)
    assert np.array_equal(seen(make_env(task("dials").env)), own)


def test_breaks_are_found_in_observations_of_several_parts(tmp_path):
    own = seen(Shows("goal"))
    arrays = by_part(own) | by_part([own[1], own[0], *own[3:], own[0]], "next_observations")
    save(tmp_path / "a.npz", arrays | {"actions": np.zeros(6), "rewards": np.ones(6)})
    assert [len(e.rewards) for e in episodes_of(task("goal"), tmp_path)] == [2, 4]


GOAL = by_part(seen(Shows("goal")))


@pytest.mark.parametrize(
    ("space", "observations", "cause"),
    [
        (
            "goal",
            GOAL | {"observations/a": None},
            "parts desired_goal, observation, but.*a part 'a'",
        ),
        ("goal", GOAL | {"observations/a": np.zeros((6, 2))}, r"observations/a' has shape \(2,\)"),
        ("goal", GOAL | {"observations/a": np.zeros(5)}, "parts of one length"),
        ("goal", GOAL | {"observations/a": np.full(6, np.nan)}, "'observations/a' has NaN"),
        ("goal", {"observations": np.zeros((6, 5))}, r"needs \(6,\)"),
        ("dials", GOAL, "observes one array"),
        ("grid", {"observations": np.zeros((6, 3, 2))}, r"shape \(3, 2\)"),
        *(("cell", {"observations": [x] * 6}, r"outside Discrete\(5") for x in (1, 7, 2.5)),
    ],
)
def test_observations_of_another_space_are_refused(tmp_path, space, observations, cause):
    with pytest.raises(InputError, match=cause):
        stored(tmp_path, space, observations)


@pytest.mark.parametrize(
    ("space", "observation"),
    [("goal", {"a": 0}), ("goal", np.zeros(4)), ("cell", 1), ("cell", 7), ("cards", (0, 0))],
)
def test_a_policy_is_given_no_observation_of_another_space(space, observation):
    with pytest.raises(InputError, match="is not an observation of"):
        environment(task(space).env).spaces.flatten(observation)
