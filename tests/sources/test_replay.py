"""The replicas of D4RL's medium-replay files, and the SAC that recorded them."""

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from condt.behaviour.recording import Recording
from condt.behaviour.sac import SAC, Buffer
from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.sources.replay import replay
from condt.envs.make import make_env
from condt.errors import InputError
from condt.runs.plan import make_plan
from tests.workflow.driving import REPOSITORY

D4RL_STEPS = {"hopper": 402_000, "halfcheetah": 202_000, "walker2d": 302_000}


def task_of(env):
    return Catalogue.load().tasks[f"{env}-medium-replay-replica"]


def bundled(env):
    return Recording.load(task_of(env).source.recording(env))


@pytest.mark.parametrize("env", D4RL_STEPS)
def test_a_replay_gives_exactly_what_sac_saw(env, tmp_path):
    torch.manual_seed(0)
    robot = make_env(env).unwrapped
    robot.reset(seed=0)
    agent = SAC(*robot.observation_space.shape, *robot.action_space.shape)
    buffer = Buffer(robot, 400)
    for limit in (120, 50, 1, 120):
        buffer.play(agent, limit)
    buffer.recording().save(tmp_path)

    episodes = list(replay(env, Recording.load(tmp_path)))
    *seen, following, ended = (column[: len(buffer)] for column in buffer.columns)
    for index, column in enumerate(seen):
        replayed = np.concatenate([episode[index] for episode in episodes])
        np.testing.assert_array_equal(replayed.astype(np.float32), column)
    last = np.cumsum(buffer.lengths) - 1
    np.testing.assert_array_equal(np.float32([e.final for e in episodes]), following[last])
    assert [episode.terminated for episode in episodes] == ended[last].tolist()


def test_rounding_errors_do_not_add_up(monkeypatch):
    """A running cheetah is chaotic, so without the stored states this episode would diverge."""
    whole = bundled("halfcheetah")
    last = Recording(whole.actions[-1000:], whole.states[-20:], [1000], [False])
    [exact] = replay("halfcheetah", last)

    def slightly_off(name):
        env = make_env(name)
        env.unwrapped.model.opt.gravity *= 1 + 1e-14
        return env

    monkeypatch.setattr("condt.data.sources.replay.make_env", slightly_off)
    [rounded] = replay("halfcheetah", last)
    assert 0 < np.abs(rounded.observations - exact.observations).max() < 0.01
    assert exact.rewards.sum() > 4000


@pytest.mark.parametrize("env", D4RL_STEPS)
def test_a_recording_has_d4rls_steps_and_is_cut_at_each_epochs_end(env):
    recording = bundled(env)
    ends = np.cumsum(recording.lengths)
    assert ends[-1] == len(recording.actions) == D4RL_STEPS[env]
    assert {*range(1000, ends[-1] + 1, 1000)} <= {*ends}
    assert not (ends[~recording.terminated] % 1000).any()


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("env", D4RL_STEPS)
def test_a_replay_has_the_statistics_that_the_manual_took_from_sacs_log(env, tmp_path):
    returns = np.array([e.rewards.sum() for e in episodes_of(task_of(env), tmp_path)])
    numbers = len(returns), returns.mean(), returns.std(), returns.max()
    manual = (REPOSITORY / "docs/data.md").read_text().splitlines()
    [row] = [line for line in manual if line.startswith(f"| **{env}** |")]
    assert " | ".join(f"{number:,.0f}" for number in numbers) in row


def test_a_replica_has_the_papers_settings_for_its_original():
    def settings(suite, task):
        return [run.settings for run in make_plan({"suite": suite, "tasks": task}).runs[:30]]

    for env in D4RL_STEPS:
        assert settings("replica", f"{env}-medium-replay") == settings(
            "paper", f"{env}-medium-replay"
        )


def test_an_environment_without_a_recording_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"bundled for ant, only for .*hopper"):
        Task(env="ant", source={"kind": "replay"}).identity(tmp_path)


def test_sacs_log_density_is_that_of_torchs_tanh_gaussian():
    torch.manual_seed(0)
    agent, observations = SAC(3, 2), torch.randn(50, 3)
    actions, log_density = agent.sample(observations)
    mean, log_std = agent.actor(observations).chunk(2, dim=-1)
    theirs = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_density, theirs.log_prob(actions).sum(-1), atol=1e-3, rtol=0)
