"""Delayed rewards, and a fraction of the episodes."""

import numpy as np
import pytest

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.errors import InputError
from condt.identity import identity, sha256_of
from condt.schema import parse
from tests.data.test_hdf5 import columns, save

RETURNS = [4, 16, -2, 8, 18, 0, 10, 2, 6, 12]  # of ten episodes of two steps
ARRAYS = columns(20, terminals=[3], timeouts=range(1, 20, 2))
ARRAYS["rewards"] = np.repeat(RETURNS, 2) / 2


def task(**changes):
    entry = {"env": "pen", "source": {"kind": "file", "path": "a.hdf5"}}
    return parse(Task, entry | changes, "tasks.yaml")


@pytest.fixture
def episodes(tmp_path):
    save(tmp_path / "a.hdf5", ARRAYS)
    return lambda **changes: list(episodes_of(task(**changes), tmp_path))


def returns(episodes):
    return [episode.rewards.sum() for episode in episodes]


def test_delayed_rewards_come_whole_on_the_last_step(episodes):
    delayed = episodes(delayed_rewards=True)
    assert [episode.rewards.tolist() for episode in delayed] == [[0, x] for x in RETURNS]


def test_a_delayed_game_pays_the_sum_of_its_clipped_rewards(tmp_path):
    game = {"observations": np.ones((20, 84, 84), np.uint8), "actions": np.ones(20)}
    save(tmp_path / "a.hdf5", ARRAYS | game)
    delayed = episodes_of(task(env="pong", delayed_rewards=True), tmp_path)
    assert [episode.rewards.tolist() for episode in delayed][:3] == [[0, 2], [0, 2], [0, -2]]


@pytest.mark.parametrize(("size", "kept"), [(0.3, [16, 18, 12]), (0.16, [16, 18]), (0.01, [18])])
def test_the_best_episodes_are_kept_in_their_order(episodes, size, kept):
    assert returns(episodes(fraction={"best": size})) == kept


def test_a_kept_episode_is_unchanged(episodes):
    np.testing.assert_equal(episodes(fraction={"best": 0.2}), [episodes()[n] for n in (1, 4)])


def test_a_random_fraction_repeats_nests_and_favours_no_episode(episodes):
    def draw(size, seed=0):
        return returns(episodes(fraction={"random": size, "seed": seed}))

    assert draw(0.5) == draw(0.5) != draw(0.5, seed=1) and len(draw(0.5)) == 5
    assert {*draw(0.2)} < {*draw(0.5)}
    assert {x for seed in range(20) for x in draw(0.3, seed)} == {*RETURNS}


def test_each_change_is_in_the_identity_and_the_labels(episodes, tmp_path):
    labels = {
        "": task(delayed_rewards=False),
        "delayed rewards": task(delayed_rewards=True),
        "best 10% of episodes": task(fraction={"best": 0.1}),
        "random 10% of episodes": task(fraction={"random": 0.1}),
        "random 10% of episodes (draw 2)": task(fraction={"random": 0.1, "seed": 2}),
        "best 7.5% of episodes; delayed rewards": task(
            fraction={"best": 0.075}, delayed_rewards=True
        ),
    }
    datasets = {label: own.dataset(tmp_path) for label, own in labels.items()}
    assert len({dataset.id for dataset in datasets.values()}) == len(labels)
    assert datasets[""].id == identity(1, "pen", sha256_of(tmp_path / "a.hdf5"))
    for label, dataset in datasets.items():
        assert "; ".join(labels[label].changes()) == label and dataset.description.endswith(label)
        assert dataset.delayed_rewards == ("delayed" in label)


@pytest.mark.parametrize(
    ("fraction", "cause"),
    [
        (0.1, r"as in \{best: 0.1\} or"),
        ({"best": 10}, "less than 1"),
        ({"random": 0}, "greater than 0"),
        ({"best": 0.1, "random": 0.1}, "either 'best' or 'random'"),
        ({"best": 0.1, "seed": 3}, "Remove 'seed'"),
    ],
)
def test_a_mistyped_fraction_is_refused(fraction, cause):
    with pytest.raises(InputError, match=f"fraction.*{cause}"):
        task(fraction=fraction)
