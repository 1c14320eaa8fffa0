"""The shipped example of each role does what its paper says, and has the right identity."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch

import condt
from condt.config import local_code
from condt.data.steps import StepTable
from condt.data.store import Episode
from condt.errors import InputError
from condt.evaluation.agent import Agent, InferenceAgent, agent_factory, expand_uniform
from condt.extend.check.commands import check_marker
from condt.extend.check.subject import shrunk
from condt.jobs import stages
from condt.jobs.environments import check_environments
from condt.models.heads import ReturnToGo
from condt.models.parts import build, graph_safe
from condt.report.analysis.grid import Grid
from condt.runs.plan import make_plan, plan_run
from condt.runs.result import Result
from condt.training.checkpoint import Checkpoint
from tests.builders import lively_model, make_store, random_episodes
from tests.workflow.driving import REPOSITORY, write


@pytest.fixture(autouse=True)
def examples(folder):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")


def run_of(method, suite="smoke"):
    return plan_run({"suite": suite}, "hopper", method, 0)[1]


def part(role, method, *arguments):
    settings = run_of(method).settings
    return build(role, settings, *arguments)


def test_convformer_mixes_six_tokens_by_the_filter_of_the_last_ones_kind():
    block = part("backbone", "convformer", None, 3).layers[1].eval()
    x = torch.randn(1, 11, 16)
    weights, bias = block.filters.weight.view(16, 3, 6), block.filters.bias.view(16, 3)
    normed, mixed = block.norm(x)[0], x[0].clone()
    for place in range(11):
        mixed[place] += bias[:, place % 3]
        for back in range(min(6, place + 1)):
            mixed[place] += weights[:, place % 3, 5 - back] * normed[place - back]
    torch.testing.assert_close(block(x)[0], mixed + block.mlp(mixed))


def test_the_gaussian_head_has_torchs_likelihood_and_samples_its_distribution():
    head = part("head", "gaussian", lively_model("dt").layout)
    mean, std = torch.tensor([0.1, -0.4, 0.0]), torch.tensor([0.5, 0.1, 2.0])
    predictions, action = torch.cat([mean, std.log()]), torch.tensor([0.3, 0.2, -1.0])
    nll = -torch.distributions.Normal(mean, std).log_prob(action).mean()
    assert head.loss(predictions, action) == pytest.approx(nll - np.log(2 * np.pi) / 2)
    uniform = expand_uniform(np.random.default_rng(0).random(20_000), 3)
    noise = ((head.act(predictions[None], uniform) - mean) / std).numpy()
    np.testing.assert_allclose(noise.mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(3), atol=0.04)


def test_bc_10_trains_on_every_step_of_the_best_tenth_and_no_other(folder):
    returns = [3, 19, 0, 7, 18, *range(-15, 0)]
    episodes = (Episode(np.ones((2, 11)), np.ones((2, 3)), np.array([0, r])) for r in returns)
    sampler = part("sampler", "bc-10", StepTable(make_store(folder / "store", episodes)))
    assert set(sampler(torch.arange(99), torch.tensor(1)).tolist()) == {2, 3, 8, 9}


def actions(agent, returns, observations):
    taken = []
    for time, given in enumerate(zip(returns, observations, strict=True)):
        rows = slice(None) if time < 5 else [0, 2]
        taken += [*agent.act(given[0][rows], given[1][rows], np.array([0.2, 0.5, 0.9])[rows])]
        if time == 4:
            agent.keep(np.array([True, False, True]))
    return np.array(taken)


@pytest.mark.parametrize(
    ("method", "env"), [("dt", "hopper"), ("dt-rot", "pen"), ("condt", "pong")]
)
def test_the_fast_agent_is_the_built_in_inference(method, env):
    model = lively_model(method, env)
    seen = np.stack([e.observations for e in random_episodes(env, [9] * 3)], axis=1)
    returns = np.random.default_rng(0).uniform(0, 40, (9, 3))
    fast, plain = Agent(model, 3), InferenceAgent(model, ReturnToGo(), 3)
    np.testing.assert_allclose(
        actions(fast, returns, seen), actions(plain, returns, seen), atol=1e-5
    )


def test_held_return_acts_as_dt_does_when_no_reward_comes():
    model, rng = lively_model("dt"), np.random.default_rng(0)
    falling, seen = np.linspace([40, 30, 20], 0, 9), rng.normal(size=(9, 3, 11))
    held = actions(agent_factory(model, run_of("held-return").settings)(3), falling, seen)
    np.testing.assert_allclose(held, actions(Agent(model, 3), falling[[0] * 9], seen), atol=1e-5)
    assert np.abs(held - actions(Agent(model, 3), falling, seen)).max() > 0.01


SHORT = """
from torch import nn

class Short(nn.Module):
    def __init__(self, settings, layout, steps=1):
        super().__init__()
        self.steps = steps

    def forward(self, predict, history, targets):
        return predict(history.last(self.steps))
"""


@pytest.mark.parametrize(
    ("keys", "parent"),
    [("", "dt"), ("extends: condt", "condt"), ("conditioning: product", "dt-prod")],
)
def test_an_inference_only_method_has_its_parents_checkpoint(folder, keys, parent):
    """In `study`, where the suite gives each parent a learning rate of its own."""
    write(folder / "config/methods/short.py", SHORT)
    path, text = folder / "config/methods/short.yaml", "label: S\ninference: short.py:Short\n"
    found = [run_of(parent, "study")]
    for steps in (1, 2):
        write(path, f"{text}{keys}\nsettings: {{options.steps: {steps}}}")
        found.append(run_of("short", "study"))
    write(path.with_suffix(".py"), SHORT.replace("self.steps)", "self.steps + 1)"))
    found.append(run_of("short", "study"))
    assert len({run.training_key for run in found}) == 1
    assert len({run.evaluation_id for run in found}) == 4
    assert found[1].as_trained == found[0]


def test_a_shared_checkpoint_is_the_parents_whoever_trains_it():
    plan = make_plan({"suite": "smoke", "tasks": "hopper", "methods": "held-return,dt"})
    (held, dt), [task], folders = plan.runs, plan.tasks.values(), plan.request
    assert Checkpoint.load(stages.train(held, task, folders)).header.run == dt
    paths = [stages.evaluate(run, task, folders) for run in plan.runs]
    ours, theirs = map(Result.load, paths)
    assert ours.training == theirs.training
    assert ours.evaluation.final.returns != theirs.evaluation.final.returns
    assert [type(condt.load_policy(path)._actor) for path in paths] == [InferenceAgent, Agent]


@pytest.mark.parametrize(
    ("file", "old", "new", "method"),
    [
        ("convformer.py", "nn.GELU", "nn.ReLU", "convformer"),
        ("gaussian.py", "0.5 *", "0.6 *", "gaussian"),
        ("best.py", "descending=True", "descending=False", "bc-10"),
        ("bc-10.yaml", "0.1", "0.25", "bc-10"),
    ],
)
def test_an_edit_retrains_its_method_alone(folder, file, old, new, method):
    plan, path = partial(make_plan, {"suite": "smoke"}), folder / "config/methods" / file
    before = {run.training_key for run in plan().runs}
    path.write_text(path.read_text().replace(old, new))
    assert {run.method for run in plan().runs if run.training_key not in before} == {method}


def test_a_graph_records_only_classes_that_allow_it():
    assert graph_safe(run_of("bc-10").settings) == {"conditioning": False, "sampler": True}
    assert graph_safe(run_of("held-return").settings) == {}


@pytest.mark.parametrize(
    ("parent", "words"),
    [("mine", "extends itself"), ("dtt", "Did you mean 'dt'"), ("iql", "a rule")],
)
def test_a_method_must_extend_another_that_has_parts(folder, parent, words):
    write(folder / "config/methods/mine.yaml", f"{{label: M, extends: {parent}}}")
    with pytest.raises(InputError, match=words):
        run_of("mine")


def test_an_override_that_names_a_method_wins_over_its_parents(folder):
    text = "extends: smoke\noverrides: {held-return: {lr: 0.3}, dt: {lr: 0.1, batch_size: 3}}"
    write(folder / "config/suites/mine.yaml", text)
    training = run_of("held-return", "mine").settings.training
    assert (training.rate, training.batch) == (0.3, 3)


@pytest.mark.parametrize(
    ("old", "new", "keys", "words"),
    [
        ("steps=1", "fraction=1", "extends: bc-10\ninference: short.py:Short", "both take the"),
        ("", "", "settings: {evaluation: {options: {steps: 1}}}", "under 'options'"),
    ],
)
def test_what_would_share_a_checkpoint_wrongly_is_refused(folder, old, new, keys, words):
    write(folder / "config/methods/short.py", SHORT.replace(old, new))
    write(folder / "config/methods/short.yaml", f"label: S\n{keys}")
    with pytest.raises(InputError, match=words):
        run_of("short")


def test_the_check_has_the_planned_depth_and_context():
    plan = make_plan({"suite": "paper", "methods": "convformer", "tasks": "hopper"})
    [run] = {check_marker(run, plan): run for run in plan.runs}.values()
    settings = shrunk(run).settings
    assert (settings.model.layers, settings.model.context, settings.training.steps) == (3, 20, 2)


SCALED = """
import numpy as np
from torch import nn
class Scaled(nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.scale = float(np.load("scale.npy"))
    def forward(self, latents):
        return self.scale * latents.square().mean()
"""


def test_seeds_that_read_different_files_never_share_a_mean(folder):
    write(folder / "config/methods/scaled.py", SCALED)
    write(folder / "config/methods/scaled.yaml", "loss: scaled.py:Scaled")
    part = {"suite": "smoke", "tasks": "hopper", "methods": "scaled", "seeds": 3}
    plan = make_plan(part)
    for run, scale in zip(plan.runs, (1, 1, 2), strict=True):
        check_environments(plan)
        np.save("scale.npy", scale)
        local_code._FILES_READ.clear()  # as in a new job
        for stage in (stages.train, stages.evaluate):
            stage(run, plan.tasks[run.task], plan.request)
    assert [result.run.seed for result in Grid.load(plan).scored] == [2]
    with pytest.raises(InputError, match=r"(?s)scale\.npy has changed.*seed1-\w+\.safetensors"):
        check_environments(plan)


def test_weights_are_not_evaluated_with_another_file_than_they_were_trained_with(folder):
    write(folder / "config/methods/scaled.py", SCALED)
    write(folder / "config/methods/scaled.yaml", "loss: scaled.py:Scaled")
    plan = make_plan({"suite": "smoke", "tasks": "hopper", "methods": "scaled"})
    job = plan.runs[0], plan.tasks["hopper-tiny"], plan.request
    np.save("scale.npy", 1)
    local_code._FILES_READ.clear()  # as in a new job
    stages.train(*job)
    np.save("scale.npy", 2)
    with pytest.raises(InputError, match=r"trained on another scale\.npy"):
        stages.evaluate(*job)
