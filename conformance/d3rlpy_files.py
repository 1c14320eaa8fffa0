"""Have d3rlpy 1 or 2 write files, each beside an .npz of the episodes that d3rlpy reads from it.

`conformance/run` makes an environment for each version. This renews the tests' fixtures:

    .venv-d3rlpy1/bin/python conformance/d3rlpy_files.py tests/sources/fixtures/d3rlpy
    .venv-conformance/bin/python conformance/d3rlpy_files.py tests/sources/fixtures/d3rlpy
"""

import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from unittest.mock import MagicMock

import gymnasium
import numpy as np

LIMIT = 15
GAMES = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1", "blackjack": "Blackjack-v1"}


def load(module):
    """Its datasets use neither torch nor its algorithms, which its own __init__ would import."""
    sys.modules.update(dict.fromkeys(("torch", "torch.optim", "tensorboardX"), MagicMock()))
    sys.modules.setdefault("d3rlpy", module_from_spec(find_spec("d3rlpy")))
    return import_module(f"d3rlpy.{module}")


def play(name, episodes):
    """Random play: each step's observation, action, reward, and two flags."""
    env = gymnasium.make(GAMES[name], LIMIT)
    env.action_space.seed(0)
    for seed in range(episodes):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            action = env.action_space.sample()
            following, reward, terminated, truncated, _ = env.step(action)
            yield observation, action, reward, terminated, truncated and not terminated
            observation, over = following, terminated or truncated


def columns(name, episodes):
    return [np.array(column) for column in zip(*play(name, episodes), strict=True)]


def write_1(folder, episodes):
    dataset = load("dataset").MDPDataset
    made = {}
    for name in ("cartpole", "pendulum"):
        *steps, terminals, timeouts = columns(name, episodes)
        made[name] = dataset(*steps, terminals, terminals | timeouts)
    # As its public CartPole file was made. Such a buffer flags two terminal rows an episode.
    buffer = load("online.buffers").ReplayBuffer(10_000, episodes=made["cartpole"].episodes[:1])
    for observation, action, reward, terminal, timeout in play("cartpole", episodes):
        buffer.append(observation, action, reward, float(terminal), terminal or timeout)
    made["cartpole-buffer"] = buffer.to_mdp_dataset()
    for name, own in made.items():
        own.dump(str(path := folder / f"{name}-1.h5"))
        expect(path, dataset.load(str(path)).episodes, "terminal")


def write_2(folder, episodes):
    library = load("dataset")
    for name in GAMES:
        observations, *rest = columns(name, episodes)
        if name == "blackjack":  # a tuple of three numbers
            observations = np.hsplit(observations, 3)
        library.MDPDataset(observations, *rest).dump(path := folder / f"{name}-2.h5")
        with path.open("rb") as file:
            loaded = library.ReplayBuffer.load(file, library.InfiniteBuffer())
        expect(path, loaded.episodes, "terminated")


def expect(path, episodes, flag):
    def whole(observations):
        return np.hstack(observations) if isinstance(observations, list) else observations

    np.savez_compressed(
        path.with_suffix(".npz"),
        observations=np.concatenate([whole(episode.observations) for episode in episodes]),
        actions=np.concatenate([episode.actions.ravel() for episode in episodes]),
        rewards=np.concatenate([episode.rewards.ravel() for episode in episodes]),
        lengths=[len(episode.rewards) for episode in episodes],
        terminated=[bool(getattr(episode, flag)) for episode in episodes],
    )


if __name__ == "__main__":
    folder, episodes = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5
    folder.mkdir(parents=True, exist_ok=True)
    {"1": write_1, "2": write_2}[version("d3rlpy")[0]](folder, episodes)
