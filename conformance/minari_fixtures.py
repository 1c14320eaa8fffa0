"""Have Minari record the small datasets that tests/sources/test_minari.py reads.

.venv-conformance/bin/python -m conformance.minari_fixtures
"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import minari

FOLDER = Path(__file__).parents[1] / "tests" / "sources" / "fixtures" / "minari"
DATASETS = {
    "cartpole/random-v0": ("CartPole-v1", "hdf5"),
    "pendulum/random-v0": ("Pendulum-v1", "hdf5"),
    "pendulum/arrow-v0": ("Pendulum-v1", "arrow"),
    "blackjack/random-v0": ("Blackjack-v1", "hdf5"),
    "blackjack/parquet-v0": ("Blackjack-v1", "parquet"),
}


def record(name, env, episodes, **options):
    """Random play into MINARI_DATASETS_PATH. Episode i starts from seed i."""
    collector = minari.DataCollector(env, **options)
    collector.action_space.seed(0)
    for seed in range(episodes):
        collector.reset(seed=seed)
        while not any(collector.step(collector.action_space.sample())[2:4]):
            pass
    return collector.create_dataset(name, algorithm_name="random", description="Random play")


def main():
    with TemporaryDirectory() as scratch:
        os.environ["MINARI_DATASETS_PATH"] = scratch
        for dataset, (env, data_format) in DATASETS.items():
            record(dataset, gymnasium.make(env, max_episode_steps=15), 3, data_format=data_format)
            shutil.copytree(Path(scratch) / dataset, FOLDER / dataset, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
