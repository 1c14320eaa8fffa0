"""D4RL-layout files of Gymnasium's classic tasks, played by scripts from good to random."""

import gymnasium
import h5py
import numpy as np


def balance(observation):
    return int(observation @ [0.1, 0.5, 10, 2] > 0)


def swing_up(observation):
    cosine, sine, speed = observation
    if cosine > 0.85:
        torque = -10 * np.arctan2(sine, cosine) - 2 * speed
    else:  # pump the energy towards that of standing still
        torque = 5 * speed * (15 * (1 - cosine) - speed**2 / 2)
    return np.clip([torque], -2, 2).astype(np.float32)


SCRIPTS = {"CartPole-v1": balance, "Pendulum-v1": swing_up}


def play(path, name, episodes, step_limit):
    """In turn, none, a quarter, ... and all of an episode's actions are random."""
    env, rng, rows = gymnasium.make(name, step_limit), np.random.default_rng(0), []
    env.action_space.seed(0)
    for episode in range(episodes):
        (observation, _), flags = env.reset(seed=episode), []
        while not any(flags):
            random = rng.random() < episode % 5 / 4
            action = env.action_space.sample() if random else SCRIPTS[name](observation)
            following, reward, *flags, _ = env.step(action)
            rows.append((observation, action, reward, *flags))
            observation = following
    keys = ("observations", "actions", "rewards", "terminals", "timeouts")
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))
    return path
