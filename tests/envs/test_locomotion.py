import pickle

import h5py
import numpy as np
import pytest

import condt

MASSES = {
    "hopper": [3.5343, 3.9270, 2.7143, 5.0894],
    "walker2d": [3.5343, *[3.9270, 2.7143, 2.9405] * 2],
    "halfcheetah": [6.3603, 1.5352, 1.5809, 1.0692, 1.4256, 1.1789, 0.8499],
}


def replay(env, robot, shared_data, every):
    """Errors in observations and in rewards, and the count of falls that are wrongly called."""
    env.reset(seed=0)
    positions = env.model.nq - 1
    errors, reward_errors, wrong_ends = [], [], 0
    for quality in ("medium", "medium-replay", "expert"):
        with h5py.File(shared_data / f"locomotion/d4rl-subsets/{robot}-{quality}-v2.hdf5") as file:
            rows = (np.arange(len(file["rewards"])) % every == 0) | file["terminals"][()]
            keys = ("observations", "actions", "next_observations", "rewards", "terminals")
            columns = [file[key][()][rows] for key in keys]
        for state, action, following, reward, fell in zip(*columns, strict=True):
            if robot != "halfcheetah" and np.abs(state[positions:]).max() >= 10:
                continue  # the observation clips the velocity, so the state is unknown
            env.set_state(np.r_[0, state[:positions]], state[positions:])
            observation, our_reward, terminated, *_ = env.step(action)
            if not fell:  # after a fall, these files hold the next episode's start
                errors.append(np.abs(observation - following).max())
            reward_errors.append(abs(our_reward - reward))
            wrong_ends += terminated != fell
    return errors, reward_errors, wrong_ends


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
