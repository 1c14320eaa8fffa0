import pickle

import numpy as np
import pytest

import condt
from support.simulators import replay

MASSES = {
    "hopper": [3.5343, 3.9270, 2.7143, 5.0894],
    "walker2d": [3.5343, *[3.9270, 2.7143, 2.9405] * 2],
    "halfcheetah": [6.3603, 1.5352, 1.5809, 1.0692, 1.4256, 1.1789, 0.8499],
}


@pytest.mark.parametrize("robot", MASSES)
def test_real_d4rl_transitions_replay(shared_data, robot):
    env = condt.make_env(robot).unwrapped
    errors, reward_errors, wrong_ends = replay(env, robot, shared_data, every=16)
    assert len(errors) > 1000
    assert np.mean(np.array(errors) < 1e-3) >= 0.99
    assert max(reward_errors) < 1e-3
    assert wrong_ends == 0


@pytest.mark.parametrize("robot", MASSES)
def test_masses_are_those_of_the_old_mujoco_even_in_a_copy(robot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = condt.make_env(robot)
    copy = pickle.loads(pickle.dumps(env))
    np.testing.assert_allclose(copy.unwrapped.model.body_mass[1:], MASSES[robot], atol=1e-4)
    assert env.spec.max_episode_steps == 1000
    assert list(tmp_path.iterdir()) == []
