import h5py
import mujoco
import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.stats import sem

import condt

# The DAPG experts' mean return and its standard error over 100 to 500 episodes, measured
# independently on this MuJoCo under D4RL's rules.
EXPERTS = {"pen": (3353, 106), "hammer": (12203, 286), "relocate": (4399, 51), "door": (2870, 57)}
RANDOM = {"pen": 96.3, "hammer": -274.9, "relocate": -6.4, "door": -56.5}  # D4RL's own


def play(name, policy, episodes):
    env, returns, lengths = condt.make_env(name), [], []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        rewards, over = [], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            rewards.append(reward)
            over = terminated or truncated
        returns.append(sum(rewards))
        lengths.append(len(rewards))
    return np.array(returns), np.array(lengths)


def uniform(name):
    rng, size = np.random.default_rng(0), condt.make_env(name).action_space.shape
    return lambda _: rng.uniform(-1, 1, size)


def expert(path):
    w, rng = load_file(path), np.random.default_rng(0)

    def policy(observation):
        x = (observation - w["in_shift"]) / (w["in_scale"] + 1e-8)
        for layer in ("fc0", "fc1"):
            x = np.tanh(w[f"{layer}.weight"] @ x + w[f"{layer}.bias"])
        mean = (w["fc2.weight"] @ x + w["fc2.bias"]) * w["out_scale"] + w["out_shift"]
        return np.clip(mean + np.exp(w["log_std"]) * rng.standard_normal(len(mean)), -1, 1)

    return policy


@pytest.mark.parametrize(
    ("name", "episodes"), [("pen", 30), ("hammer", 10), ("relocate", 6), ("door", 6)]
)
def test_experts_score_their_reference(shared_data, name, episodes):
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
