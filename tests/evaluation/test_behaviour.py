"""An edit changes an environment's behaviour, and rounding or noise does not."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec, registry
from gymnasium.spaces import Box

from condt.envs.environment import CustomEnvironment
from condt.evaluation.behaviour import are_independent, observe

NUMBERS = count()


class Line(gymnasium.Env):
    observation_space, action_space = Box(-np.inf, np.inf, (2,), float), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = self.np_random.random(), 0
        return self.observation(), {}

    def step(self, action):
        self.move(float(action[0]))
        self.time += 1
        return self.observation(), self.reward(), self.ends(), False, {}

    def move(self, push):
        self.x += push

    def observation(self):
        return np.array([self.x, 1e6])

    def reward(self):
        return 1.0

    def ends(self):
        return False


@pytest.fixture
def line(monkeypatch):
    def register(**methods):
        name = f"Line{next(NUMBERS)}-v0"
        spec = EnvSpec(name, type("Edited", (Line,), methods), disable_env_checker=True)
        monkeypatch.setitem(registry, name, spec)
        return CustomEnvironment(id=name, step_limit=120)

    return register


def elsewhere(behaviour):
    return behaviour.model_copy(update={"processor": "another"})


EDITS = {
    "a reward, slightly": {"reward": lambda self: 1.001},
    "a late reward": {"reward": lambda self: 1.0 + (self.time == 115)},
    "a far goal": {"reward": lambda self: 1.0 + (self.x > 100)},
    "the end": {"ends": lambda self: self.time == 119},
    "the dynamics": {"move": lambda self, push: Line.move(self, 1.1 * push)},
    "the order of features": {"observation": lambda self: np.array([1e6, self.x])},
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed(line, edit):
    before, after = observe(line()), observe(line(**EDITS[edit]))
    assert before.repeats and after.repeats and not before.matches(after)
    assert edit == "the end" or not elsewhere(before).matches(after)


def test_rounding_is_no_edit(line):
    single = {"observation": lambda self: np.float32([self.x, 1e6]), "reward": lambda _: 1 + 1e-7}
    assert observe(line()).matches(observe(line(**single)))


def test_chaos_may_magnify_rounding_on_another_processor_alone(line):
    def chaotic(rate):
        def move(self, push):
            self.x = rate * self.x * (1 - self.x)

        return observe(line(move=move, reward=lambda self: self.x))

    before, after = chaotic(3.9), chaotic(3.9 + 1e-14)
    assert elsewhere(before).matches(after) and not before.matches(after)


def test_noise_is_no_edit_and_hides_no_large_one(line):
    rng = np.random.default_rng(0)
    first, second, doubled = (
        observe(line(reward=lambda self, pay=pay: pay + rng.random())) for pay in (1, 1, 2)
    )
    assert not first.repeats and first.matches(second) and not first.matches(doubled)


def test_an_episode_that_depends_on_the_one_before_does_not_repeat(line):
    def wear(self):
        self.worn = getattr(self, "worn", 0) + 1
        return 1 / self.worn

    assert not observe(line(reward=wear)).repeats


def test_instances_are_independent_unless_they_share_something(line):
    buffer, connected = np.zeros(2), []

    def into_the_buffer(self):
        buffer[0] = self.x
        return buffer

    def connect(self):
        if connected:
            raise RuntimeError("only one client")
        connected.append(self)

    assert are_independent(line())
    assert not are_independent(line(observation=into_the_buffer))
    assert not are_independent(line(__init__=connect, close=lambda self: connected.clear()))


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1", "Hopper-v5"])
def test_gymnasiums_own_environments_repeat_and_run_side_by_side(name):
    env = CustomEnvironment(id=name, step_limit=40)
    assert observe(env).repeats and are_independent(env)
