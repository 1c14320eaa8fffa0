"""`condt.load_policy` in a plain Gymnasium loop."""

import shutil

import numpy as np
import pytest

import condt
from condt.errors import InputError
from condt.evaluation.evaluate import evaluate
from condt.runs.run import Folders
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes

SHORT = {"episodes": 2, "curve_episodes": 1, "sweep": [], "step_limit": 25, "target": 12}


def finish(folder, method="condt", env="hopper", **evaluation):
    """Gives the result, its path, and the checkpoint's."""
    run = make_run(method, env, training={"rate": 0.05}, evaluation=SHORT | evaluation)
    store, folders = make_store(folder / "store", random_episodes(env)), Folders(results_dir=folder)
    checkpoint = Trainer(run, store, CPU).train()
    checkpoint.save(folders.trained(run))
    result = evaluate(run, checkpoint, store, CPU)
    result.save(folders.result(run.result_key))
    return result, folders.result(run.result_key), folders.trained(run)


def play(policy, env, seed, steps=25, **aim):
    (observation, _), reward, rewards, actions = env.reset(seed=seed), None, [], []
    policy.reset(seed=seed, **aim)
    for _ in range(steps):
        actions.append(policy.act(observation, reward))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards, np.array(actions)


@pytest.mark.parametrize(
    ("method", "env", "steps"),
    [
        ("condt", "hopper", 25),
        ("dt", "pen", 9),
        pytest.param("dt", "breakout", 200, marks=[pytest.mark.slow, pytest.mark.ci]),
    ],
)
def test_a_loop_earns_the_returns_of_the_result(tmp_path, method, env, steps):
    result, *paths = finish(tmp_path, method, env, step_limit=steps)
    final = result.evaluation.final
    for path in paths:
        policy = condt.load_policy(str(path))
        simulator = policy.make_env()
        played = [play(policy, simulator, seed, steps)[0] for seed in result.run.starts(2)]
        assert list(map(len, played)) == final.lengths
        assert list(map(sum, played)) == pytest.approx(final.returns, abs=1e-3)


def test_the_target_is_the_evaluations_unless_one_is_given(tmp_path):
    policy, env = condt.load_policy(finish(tmp_path)[1]), condt.make_env("hopper")
    usual, same, other = (play(policy, env, 0, 3, target=target)[1] for target in (None, 12, -9))
    assert np.array_equal(usual, same)
    assert not np.allclose(usual, other)


def test_misuse_is_explained(tmp_path):
    _, path, _ = finish(tmp_path)
    policy = condt.load_policy(path)
    with pytest.raises(InputError, match=r"shape \(11,\)"):
        policy.act(np.zeros(17))
    policy.act(np.zeros(11))
    with pytest.raises(InputError, match="the reward that came with the observation"):
        policy.act(np.zeros(11))
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(InputError, match="holds no weights"):
        condt.load_policy(path)
