"""Our reader against Minari's own, on datasets that Minari records."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

from condt.data.sources import episodes_of
from condt.spec.errors import InputError
from condt.spec.tasks import Task
from conformance.minari_fixtures import record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the authorship left unset


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def ours(env):
    source = {"kind": "minari", "path": "tests/random-v0"}
    task = Task(env={"id": env, "step_limit": 30}, source=source)
    return list(episodes_of(task, Path("elsewhere")))


@pytest.mark.parametrize(
    ("env", "reach"),
    [("CartPole-v1", 1), ("Acrobot-v1", 1), ("Pendulum-v1", 2), ("MountainCarContinuous-v0", 1)],
)
def test_episodes_match_in_minaris_order(env, reach, caplog):
    theirs = record("tests/random-v0", gymnasium.make(env, 30), 12, record_infos=True)
    for episode, expected in zip(ours(env), theirs.iterate_episodes(), strict=True):
        assert np.array_equal(episode.observations, expected.observations[:-1])
        assert np.array_equal(episode.actions * reach, expected.actions)
        assert np.array_equal(episode.rewards, expected.rewards.astype(np.float32))
        assert episode.terminated == expected.terminations[-1]
    assert not caplog.text


def test_wrappers_and_arguments_of_the_recording_are_named(caplog):
    env = gymnasium.wrappers.ClipReward(gymnasium.make("Pendulum-v1", 30, g=3.7), -1, 0)
    record("tests/random-v0", env, 1)
    ours("Pendulum-v1")
    assert "g = 3.7" in caplog.text and "through ClipReward" in caplog.text


def test_observations_in_parts_are_refused():
    record("tests/random-v0", gymnasium.make("Blackjack-v1", 30), 1)
    with pytest.raises(InputError, match="'observations' is not one array"):
        ours("CartPole-v1")
