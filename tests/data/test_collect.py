import numpy as np
import pytest

import condt
from condt.behaviour.scripts import SCRIPTS
from condt.config.sources import CollectedSource
from condt.data.sources.collect import collect
from condt.errors import InputError


def episodes(env, count, **options):
    return list(collect(env, CollectedSource(kind="collected", episodes=count, **options)))


@pytest.mark.parametrize("env", ["hopper", "pen", "breakout"])
def test_collection_repeats_for_a_seed_and_differs_between_seeds(env):
    first, again, other = (episodes(env, 1, step_limit=20, seed=seed)[0] for seed in (0, 0, 1))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first.actions, other.actions)


def test_a_fall_is_told_from_a_cut():
    assert [episodes("hopper", 1, step_limit=n)[0].terminated for n in (5, 1000)] == [False, True]


def test_a_row_holds_the_observation_before_its_action():
    episode = episodes("hopper", 1, step_limit=10)[0]
    env = condt.make_env("hopper").unwrapped
    env.reset(seed=0)
    env.set_state(np.r_[0, episode.observations[3, :5]], episode.observations[3, 5:])
    following, reward, *_ = env.step(episode.actions[3])
    np.testing.assert_allclose(following, episode.observations[4], atol=1e-6)
    assert reward == pytest.approx(episode.rewards[3], abs=1e-6)


@pytest.mark.parametrize(
    ("game", "least"), [("pong", -1), ("breakout", 8), ("qbert", 4000), ("seaquest", 200)]
)
def test_a_script_plays_far_better_than_chance(game, least):
    """In 400 steps, chance scores about -9 in Pong, 1 in Breakout, 150 in Qbert, 50 in Seaquest."""
    env = condt.make_env(game)
    env.reset(seed=0)
    rewards = [env.step(SCRIPTS[game](env.unwrapped.ale.getRAM()))[1] for _ in range(400)]
    assert sum(rewards) >= least


def test_policies_take_turns_at_the_clumsiness_asked_for():
    """The script never presses Pong's last two buttons, and a third of random actions do."""
    played = episodes("pong", 2, step_limit=150, clumsiness=[0, 1])
    assert [np.mean(e.actions >= 4) for e in played] == [0, pytest.approx(1 / 3, abs=0.1)]


def test_a_robot_takes_no_clumsiness(tmp_path):
    with pytest.raises(InputError, match="Remove hopper's"):
        CollectedSource(kind="collected", episodes=1, clumsiness=[0.5]).recipe("hopper", tmp_path)


@pytest.mark.parametrize("robot", ["halfcheetah", "walker2d"])
def test_the_last_snapshot_far_outruns_the_first(robot):
    first, *_, last = (episode.rewards.sum() for episode in episodes(robot, 8, step_limit=300))
    assert last > first + 300
