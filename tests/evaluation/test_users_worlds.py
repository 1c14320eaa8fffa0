"""Evaluation in environments that users bring, and of policies that went wrong."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import registry

import condt
from condt.errors import InputError
from condt.evaluation import rollout
from condt.evaluation.agent import Agent
from condt.evaluation.evaluate import evaluate
from condt.evaluation.policy import Policy
from condt.evaluation.rollout import ReturnTracker
from condt.extend.rule import describe_job
from condt.jobs import stages
from condt.jobs.environments import check_environments
from condt.runs.behaviour import Behaviour
from condt.runs.plan import make_plan
from condt.runs.result import Result
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes
from tests.workflow.driving import CONDT, write

WORLD = """
import random
import gymnasium, numpy as np, torch
from gymnasium.spaces import Box
from physics import GAIN
SHARED = {{}}

class World(gymnasium.Env):
    observation_space, action_space = Box(-9, 9, (2,)), Box(-1, 1, (1,))
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        SHARED["time"] = self.time = 0
        return np.zeros(2, "f4"), {{}}
    def step(self, action):
        SHARED["time"] += 1
        self.time += 1
        return {observation}, GAIN * {reward}, False, False, {{}}

gymnasium.register("Theirs-v0", World, disable_env_checker=True)
"""
TASK = (
    "mine:\n  env: {id: 'theirs:Theirs-v0', step_limit: 10}\n  source: {kind: file, path: a.h5}\n"
)


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def make(reward, task="", observation="np.zeros(2, 'f4')"):
        write(Path("theirs.py"), WORLD.format(reward=reward, observation=observation))
        write(Path("physics.py"), "GAIN = 1")
        write(Path("config/tasks/mine.yaml"), TASK + task)
        with h5py.File("a.h5", "w") as file:
            rng = np.random.default_rng(0)
            file["observations"], file["actions"] = rng.random((40, 2)), rng.random((40, 1))
            file["rewards"], file["terminals"] = rng.random(40), np.arange(40) % 10 == 9
        return make_plan({"suite": "smoke", "tasks": "mine", "methods": "dt", "data_dir": "."})

    yield make
    for name in ("theirs", "physics"):
        sys.modules.pop(name, None)
    registry.pop("Theirs-v0", None)


def evaluated(plan):
    (run,), task = plan.runs, plan.tasks["mine"]
    plan.request.result(run.result_key).unlink(missing_ok=True)
    stages.train(run, task, plan.request)
    return Result.load(stages.evaluate(run, task, plan.request)).evaluation


@pytest.mark.parametrize(
    "reward",
    [np.ones(1), np.ones((1, 1)), [1], np.float16(1), np.uint8(1), np.True_, torch.ones(1)],
)
def test_one_number_in_any_form_is_a_reward(reward):
    tracker = ReturnTracker(3000, False, 0)
    for _ in range(2500):  # past what uint8 or float16 could count
        tracker.add(reward)
    assert (tracker.raw_return, type(tracker.return_to_go)) == (2500, float)


@pytest.mark.parametrize("reward", [np.ones(2), None, "1", np.nan])
def test_anything_else_is_refused(reward):
    with pytest.raises(InputError, match="one finite number"):
        ReturnTracker(0, False, 0).add(reward)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ("[0, np.inf]", "an observation with inf at index 1"),
        ("[np.nan, 0]", "an observation with nan at index 0"),
        ("[0, 1e300]", "an observation as large as 1e.300"),
        ("[0, 3e38]", "an observation as large as 3e.38"),
        ("[0, 0, 0]", r"the observation .* of shape \(3,\)"),
    ],
)
def test_a_bad_observation_is_the_environments_error_and_no_divergence(world, bad, words):
    plan = world("1", observation=f"np.array({bad} if self.time == 5 else [0, 0])")
    with pytest.raises(InputError, match=f"At step 5 .* the environment gave {words}"):
        evaluated(plan)
    assert plan.unfinished


def test_so_is_a_reward_that_overflows_the_model(world):
    with pytest.raises(InputError, match=r"the environment gave rewards as large as -1e\+300"):
        evaluated(world("-1e300"))


def test_a_final_observation_may_be_anything_but_a_policy_refuses_it(world):
    plan = world("1", observation="np.full(2, np.nan if self.time == 10 else 0)")
    assert evaluated(plan).final.returns == [10, 10]
    policy = condt.load_policy(plan.request.result(plan.runs[0].result_key))
    with pytest.raises(InputError, match="observation with nan at index 1"):
        policy.act(np.array([0, np.nan]))


@pytest.mark.parametrize(
    ("task", "cap", "limit"), [("mine", 4, 4), ("mine", 50, 10), ("pen", 4, 4)]
)
def test_a_policys_environment_and_a_rule_get_the_evaluators_limit(world, task, cap, limit):
    world("1")
    write(Path("workflow/baselines/own.smk"), "#| hands_back: result\n")
    config = {"suite": "smoke", "tasks": task, "methods": "dt,own", "data_dir": "."}
    ours, rule = make_plan(config | {"settings": f"{{evaluation.step_limit: {cap}}}"}).runs
    assert json.loads(describe_job(rule))["step_limit"] == limit
    data = SimpleNamespace(return_p90=1, return_min=0, return_max=1)
    env = Policy(ours, data, lambda episodes: None).make_env()
    env.reset(seed=0)
    truncated = [env.step(np.zeros(env.action_space.shape, "f4"))[3] for _ in range(limit)]
    assert truncated == [False] * (limit - 1) + [True]


NOISE = """
import atexit, ctypes, os
print("from Python")
ctypes.CDLL(None).puts(b"from C")
os.system("echo from a child")
atexit.register(print, "from the exit")
GAIN = 1
"""


def test_what_an_environment_prints_stays_out_of_the_json(world):
    world("1")
    write(Path("physics.py"), NOISE)
    command = [*CONDT, "inspect", "a.h5", "--env", "mine", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["episodes"] == 4
    assert done.stderr.count("from ") == 4


def test_global_generators_repeat_from_our_seeds(world):
    plan = world("(np.random.rand() + random.random() + torch.rand(1).item())")
    first, second = evaluated(plan), evaluated(plan)
    assert first.final == second.final and len(set(first.final.returns)) == 2
    assert first.behaviour.repeats


def test_an_environment_that_cannot_repeat_says_so_in_its_result(world):
    assert not evaluated(world("np.random.default_rng().random()")).behaviour.repeats


@pytest.mark.parametrize("noise", ["0", "np.random.default_rng().random() / 50"])
def test_instances_that_share_a_simulator_score_as_they_do_alone(world, noise):
    found = evaluated(world(f"(SHARED['time'] + {noise})"))
    for episodes in (found.final, *found.sweep):
        assert episodes.returns == pytest.approx([55] * len(episodes.returns), abs=0.2)


def test_an_edit_to_a_module_is_noticed_where_no_rollout_goes_but_not_a_comment(world):
    plan = world("(action[0] == 0.123)")
    assert evaluated(plan).environment_code.keys() == {"theirs.py", "physics.py"}
    write(Path("physics.py"), "GAIN = 1  # as measured")
    check_environments(plan)
    write(Path("physics.py"), "GAIN = 2")
    with pytest.raises(InputError, match=r"physics.py has changed.*\n  results/mine/dt/seed0-"):
        check_environments(plan)


def test_an_edit_to_a_data_file_is_refused_where_the_simulator_runs(world, capsys):
    write(Path("pay"), "1")
    stored = evaluated(plan := world("np.loadtxt('pay')")).behaviour
    write(Path("pay"), "2")
    with pytest.raises(InputError, match=r"Theirs-v0 has changed.*\n  results/mine/dt/seed0-"):
        check_environments(plan)
    assert not Behaviour.load(plan.request.behaviour(plan.runs[0])).matches(stored)
    Path("physics.py").unlink()
    check_environments(plan)
    assert "does not run here (Gymnasium cannot make" in capsys.readouterr().err


def test_a_self_reported_score_is_outdated_with_its_rules_output(world):
    world("1")
    rule = "#| label: Own\n#| hands_back: result\n"
    write(Path("workflow/baselines/own.smk"), rule)
    plan = make_plan({"suite": "smoke", "tasks": "mine", "methods": "own", "data_dir": "."})
    output = plan.request.trained(run := plan.runs[0])
    write(output, '{"returns": [10, 10], "lengths": [10, 10]}')
    assert Result.load(stages.evaluate(run, plan.tasks["mine"], plan.request)).evaluation.behaviour
    write(Path("physics.py"), "GAIN = 2")
    with pytest.raises(InputError, match=str(output)):
        check_environments(plan)


def test_an_edit_during_an_evaluation_gives_no_result(world, monkeypatch):
    write(Path("pay"), "1")
    plan, act = world("np.loadtxt('pay')"), Agent.act
    monkeypatch.setattr(Agent, "act", lambda *a: (write(Path("pay"), "2"), act(*a))[1])
    with pytest.raises(InputError, match="changed while"):
        evaluated(plan)
    assert plan.unfinished


@pytest.mark.parametrize(("task", "falls"), [("", 1), ("  delayed_rewards: true", 0)])
def test_with_delayed_rewards_the_target_never_falls(world, monkeypatch, task, falls):
    told, act = [], Agent.act
    monkeypatch.setattr(Agent, "act", lambda s, r, *a: told.append(r[0]) or act(s, r, *a))
    final = evaluated(plan := world("1", task)).final
    assert final.returns == [10, 10]
    assert told[:10] == pytest.approx(final.target - falls * np.arange(10))
    policy = condt.load_policy(plan.request.result(plan.runs[0].result_key))
    for reward in (None, 1):
        policy.act(np.zeros(2), reward)
    assert told[-1] == pytest.approx(final.target - falls)


def test_episodes_past_one_batch_score_as_in_it(world, monkeypatch):
    whole = evaluated(plan := world("(self.np_random.random() + action[0])"))
    monkeypatch.setattr(rollout, "MAX_EPISODES", 3)
    split = evaluated(plan)
    for ours, theirs in zip([split.final, *split.sweep], [whole.final, *whole.sweep], strict=True):
        assert ours.returns == pytest.approx(theirs.returns, rel=1e-5)


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_finite_weights_whose_actions_are_not_are_recorded_as_diverged(tmp_path, env):
    brief = {"episodes": 1, "curve_episodes": 1, "sweep": [], "step_limit": 2}
    run = make_run(env=env, evaluation=brief)
    store = make_store(tmp_path / "store", random_episodes(env))
    checkpoint = Trainer(run, store, CPU).train()
    assert evaluate(run, checkpoint, store, CPU).evaluation
    for name, tensor in checkpoint.tensors.items():
        if "mlp" in name:
            tensor.fill_(1e30)
    assert evaluate(run, checkpoint, store, CPU).evaluation is None
