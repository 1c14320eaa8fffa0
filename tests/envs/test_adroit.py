import h5py
import mujoco
import numpy as np
import pytest
from scipy.stats import sem

import condt
from support.simulators import EXPERTS, expert, play, uniform

RANDOM = {"pen": 96.3, "hammer": -274.9, "relocate": -6.4, "door": -56.5}  # D4RL's own


@pytest.mark.parametrize(
    ("name", "episodes"), [("pen", 30), ("hammer", 10), ("relocate", 6), ("door", 6)]
)
def test_experts_score_their_reference(shared_data, name, episodes):
    """https://github.com/Farama-Foundation/Minari/issues/303
    https://github.com/Farama-Foundation/Minari/issues/323
    """
    returns, _ = play(name, expert(shared_data / f"adroit/{name}-expert.safetensors"), episodes)
    mean, error = EXPERTS[name]
    assert abs(returns.mean() - mean) < 3 * np.hypot(sem(returns), error)


@pytest.mark.parametrize(
    ("name", "episodes"), [("pen", 60), ("hammer", 8), ("relocate", 8), ("door", 8)]
)
def test_random_play_scores_what_d4rl_says(name, episodes):
    returns, lengths = play(name, uniform(name), episodes)
    assert abs(returns.mean() - RANDOM[name]) < 3 * sem(returns)
    if name == "pen":
        assert lengths.min() < lengths.max() == 100
    else:
        assert set(lengths) == {200}


def test_door_rewards_are_those_recorded_in_the_original_simulator(shared_data):
    """The original's reward is a function of the next observation, but for a tiny velocity cost."""
    with h5py.File(shared_data / "adroit/door-human.hdf5") as file:
        start = {key: file[f"infos/{key}"][0] for key in ("qpos", "qvel", "door_body_pos")}
        actions = file["actions"][:200]
    with h5py.File(shared_data / "adroit/door-human-recorded.hdf5") as file:
        recorded = file["rewards"][:200]
    env = condt.make_env("door")
    env.reset(options={"initial_state_dict": {k: v.astype(float) for k, v in start.items()}})
    rewards = [env.step(action)[1] for action in actions]
    assert np.median(np.abs(rewards - recorded)) < 1e-3


@pytest.mark.parametrize("name", EXPERTS)
def test_collisions_are_the_legacy_ones(name):
    flags = condt.make_env(name).unwrapped.model.opt.disableflags
    assert flags & int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
    assert flags & int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
