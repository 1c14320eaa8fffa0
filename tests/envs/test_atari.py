import cv2
import gymnasium
import numpy as np
import pytest

import condt


def frames_of(env, actions, seed):
    return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)])


@pytest.mark.parametrize(
    ("game", "actions"), [("breakout", 4), ("qbert", 6), ("pong", 6), ("seaquest", 18)]
)
def test_steps_equal_those_of_gymnasiums_preprocessing(game, actions):
    ours = condt.make_env(game, max_noops=0)
    theirs = gymnasium.wrappers.AtariPreprocessing(
        gymnasium.make(f"ale_py:ALE/{game.title()}-v5", frameskip=1, repeat_action_probability=0),
        noop_max=0,
    )
    assert ours.action_space.n == theirs.action_space.n == actions
    np.testing.assert_array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for action in np.random.default_rng(1).integers(actions, size=1000):
        step = ours.step(action)
        np.testing.assert_equal(step[:3], theirs.step(action)[:3])
        if step[1] or step[2]:
            break
    assert step[1]  # the comparison went as far as a reward


def test_a_seed_decides_the_start_whatever_was_played_before():
    env = condt.make_env("breakout", sticky_actions=0.25)
    actions = np.random.default_rng(0).integers(4, size=40)
    first, other, again = (frames_of(env, actions, seed) for seed in (5, 6, 5))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_authors_resize_shrinks_each_screen_linearly_and_then_takes_the_brighter():
    ours = condt.make_env("seaquest", max_noops=0, resize="linear")
    raw = gymnasium.make(
        "ale_py:ALE/Seaquest-v5", obs_type="grayscale", frameskip=1, repeat_action_probability=0
    )
    raw.reset(seed=0)
    actions = np.random.default_rng(0).integers(18, size=60)
    for action, frame in zip(actions, frames_of(ours, actions, seed=0)[1:], strict=True):
        screens = [cv2.resize(raw.step(action)[0], (84, 84)) for _ in range(4)]
        np.testing.assert_array_equal(frame, np.maximum(*screens[2:]))
