from functools import partial

import gymnasium
import numpy as np
import pytest
import torch

from condt.data.steps import Steps
from condt.evaluation.agent import Agent
from condt.evaluation.rollout import Evaluator, Trial
from condt.identity import derive_seed
from tests.builders import SIX, lively_model


class Tape(gymnasium.Env):
    """Plays back a history that its seed decides, whatever it is told, and notes the actions."""

    def __init__(self, frames=False):
        self.frames = frames
        self.observation_space = gymnasium.spaces.Box(0, 255, (84, 84) if frames else (11,))

    def reset(self, *, seed=None, options=None):
        rng, length = np.random.default_rng(seed), 6 + 3 * seed
        self.observations = (
            rng.integers(256, size=(length + 1, 84, 84), dtype=np.uint8)
            if self.frames
            else rng.normal(size=(length + 1, 11))
        )
        self.seed, self.rewards, self.actions = seed, rng.normal(2, 2, length), []
        return self.observations[0], {}

    def step(self, action):
        self.actions.append(np.array(action))
        time = len(self.actions)
        return self.observations[time], self.rewards[time - 1], time == len(self.rewards), False, {}


def one_episode_predictions(model, tape, target, clipped):
    """The plain loop: at every step, the whole model on the last K steps of the history."""
    rewards = tape.rewards.clip(-1, 1) if clipped else tape.rewards
    returns = torch.tensor(target - np.r_[0, rewards.cumsum()]).float()
    observations = torch.tensor(tape.observations)
    if tape.frames:
        padded = torch.cat([torch.zeros_like(observations[:3]), observations])
        observations = torch.stack([padded[t : t + 4] for t in range(len(observations))])
    else:
        observations = observations.float()
    actions = torch.tensor(np.array(tape.actions))
    for time in range(len(actions)):
        rows = torch.arange(max(0, time + 1 - model.context), time + 1)[None]
        yield model(Steps(returns[rows], observations[rows], actions[rows], rows))[0, -1].detach()


TRIALS = [Trial(35, [2, 0]), Trial(12, [1, 3], clipped=True)]


def played(model, frames):
    evaluator = Evaluator(lambda: Tape(frames), step_limit=99, record_clipped=False)
    evaluator.rollout(partial(Agent, model), TRIALS)
    return zip(evaluator.envs, [trial for trial in TRIALS for _ in trial.seeds], strict=True)


@pytest.mark.parametrize("method", SIX)
def test_a_batch_takes_the_actions_of_one_episode_at_a_time(method):
    model = lively_model(method)
    for tape, trial in played(model, frames=False):
        assert len(tape.actions) == len(tape.rewards) > model.context
        expected = list(one_episode_predictions(model, tape, trial.target, trial.clipped))
        np.testing.assert_allclose(tape.actions, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("method", ["dt", "dt-rot", "condt"])
def test_a_batch_of_games_samples_as_one_at_a_time_and_encodes_each_frame_once(method):
    model, encoded = lively_model(method, "pong"), []
    hook = model.encode_states.register_forward_hook(lambda _, __, out: encoded.append(len(out)))
    games = list(played(model, frames=True))
    hook.remove()
    assert sum(encoded) == sum(len(tape.actions) for tape, _ in games)
    for tape, trial in games:
        uniform = np.random.default_rng(derive_seed(tape.seed, "actions"))
        expected = [
            np.searchsorted(logits.softmax(0).cumsum(0).numpy(), uniform.random())
            for logits in one_episode_predictions(model, tape, trial.target, trial.clipped)
        ]
        assert [int(action) for action in tape.actions] == expected


def test_returns_and_lengths_stop_at_the_end_or_the_limit():
    evaluator = Evaluator(Tape, step_limit=10, record_clipped=True)
    first, second = evaluator.rollout(partial(Agent, lively_model("dt")), TRIALS)
    assert (first.target, first.lengths, second.target, second.lengths) == (
        35,
        [10, 6],
        12,
        [9, 10],
    )
    rewards = [tape.rewards[:10] for tape in evaluator.envs]
    assert first.returns + second.returns == pytest.approx([r.sum() for r in rewards])
    assert first.clipped_returns == pytest.approx([r.clip(-1, 1).sum() for r in rewards[:2]])
