"""The parts that change what is learned: objectives, relabelling and optimisers."""

from pathlib import Path
from textwrap import indent

import numpy as np
import pytest
import torch

from condt.config.classes import read_code
from condt.data.steps import StepTable
from condt.data.store import Episode
from condt.errors import InputError
from condt.extend.check.contract import check_method
from condt.jobs import stages
from condt.models.parts import build, graph_safe
from condt.runs.plan import make_plan, plan_run
from condt.training.metrics import held_out_episodes
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes
from tests.training.test_graph import Recording
from tests.workflow.driving import write

CLASS = """
import random
import torch
from torch import nn, optim
from torch.optim import lr_scheduler as schedules

class Mine(nn.Module):
    def __init__(self, settings, {layout}weight=1.0):
        super().__init__()
        self.weights, self.calls = {{"mine": weight}}, 0
        self.linear = nn.Linear(settings.model.width, 1)
{init}

    def forward(self, {arguments}):
        self.calls += 1
{body}
"""
ARGUMENTS = {
    "conditioning": "returns, states, actions",
    "loss": "latents",
    "objectives": "batch, outputs, model",
    "relabel": "data, seed",
    "optimiser": "groups",
    "inference": "predict, history, targets",
}
ERRORS = "errors = (self.linear(outputs.hidden[:, :, -1])[..., 0] - batch.rewards).square()\n"
REWARD = ERRORS + "return {'mine': batch.mean(errors)}"
NOISY = "return data.returns + torch.rand(len(data))"
SGD = "return optim.SGD(groups.values())"


@pytest.fixture
def define(folder):
    """Write a class for a role, and the method `mine`. Gives the settings that name the class."""

    def write_part(role, body, init=""):
        blocks = {"body": indent(body, " " * 8), "init": indent(init, " " * 8)}
        layout = "" if role in ("loss", "optimiser") else "layout, "
        text = CLASS.format(layout=layout, arguments=ARGUMENTS[role], **blocks)
        write(folder / f"config/methods/{role}.py", text)
        write(folder / "config/methods/mine.yaml", f"{{{role}: {role}.py:Mine, only: gym}}")
        part = read_code(f"{role}.py:Mine", role).part
        return {role: [part] if role == "objectives" else part}

    return write_part


@pytest.fixture
def store(folder):
    return make_store(folder / "store", random_episodes())


def train(store, method="dt", env="hopper", **changes):
    return Trainer(make_run(method, env, **changes), store, CPU).train()


def planned():
    return plan_run({"suite": "smoke"}, "hopper", "mine", 0)[1]


def test_a_batch_tells_next_observations_from_terminals_and_cuts(folder):
    def episode(numbers, terminated):
        column = np.array(numbers, float)[:, None]
        return Episode(column, column, 10 * column[:, 0], terminated)

    episodes = [episode([1, 2], True), episode([3, 4], True), episode([5, 6], False)]
    table = StepTable(make_store(folder / "store", episodes)).subset(torch.tensor([0, 1, 1]) > 0)
    batch = table.batch(torch.arange(4))
    assert table.observations[:, 0].tolist() == [3, 4, 5, 6]
    assert batch.rewards.tolist() == [30, 40, 50, 60]
    assert batch.next_observations[:, 0].tolist() == [4, 4, 6, 6]
    assert batch.has_next.tolist() == [True, False, True, False]
    assert batch.terminals.tolist() == [False, True, False, False]
    padded = table.batch(torch.arange(4), mask=torch.arange(4) > 0)
    assert padded.mean(padded.rewards, where=~padded.terminals) == 55
    assert padded.mean(padded.rewards, where=padded.rewards < 0) == 0


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_an_objective_of_weight_0_is_logged_and_leaves_dt_as_it_is(define, folder, env):
    store, plain = make_store(folder / "s", random_episodes(env)), {"model": {"dropout": 0}}
    part, dt = define("objectives", REWARD), train(store, env=env, **plain)
    idle, active = (train(store, env=env, options={"weight": w}, **part, **plain) for w in (0, 1))
    for ours, theirs in zip(idle.header.training.losses, dt.header.training.losses, strict=True):
        assert ours.action == pytest.approx(theirs.action, rel=1e-4) and ours.objectives["mine"] > 0
    assert active.header.training.losses[-1].action != pytest.approx(theirs.action, rel=1e-4)
    assert not torch.equal(*(c.model().objectives[0].linear.weight for c in (idle, active)))


def test_gradients_are_weighted_and_do_not_depend_on_micro_batches(define, store, monkeypatch):
    part = define("objectives", ERRORS + "return {'mine': batch.mean(errors).sqrt()}")

    def gradient(weight):
        run = make_run(model={"dropout": 0}, options={"weight": weight}, **part)
        trainer = Trainer(run, store, CPU)
        phase = trainer.main_phase()
        phase.optimiser.update = lambda lr: None  # which would clear the gradients
        phase.train_step(1)
        return trainer.model.objectives[0].linear.weight.grad

    whole = gradient(1)
    monkeypatch.setattr("condt.models.model.MICRO_BATCH", 300)
    torch.testing.assert_close(gradient(3), 3 * whole)


def test_a_loss_named_action_replaces_the_heads(define, store):
    body = "return {'action': batch.mean(outputs.predictions.sum(-1) * 0 + 7)}"
    part = define("objectives", body, "self.weights = {'action': 2}")
    [*_, last] = train(store, **part).header.training.losses
    assert (last.action, last.objectives) == (7, {})


def test_a_relabelling_sees_no_held_out_episode_and_changes_no_data(define, store):
    body = "self.seen += data.observations.sum()\nreturn data.returns * 0 + 5"
    part = define("relabel", body, "self.register_buffer('seen', torch.zeros(()))")
    run = make_run(training={"held_out": 0.5}, **part)
    trainer, dt = Trainer(run, store, CPU), train(store, training={"held_out": 0.5})
    checkpoint = trainer.train()
    kept = np.repeat(~held_out_episodes(run, store), store.lengths)
    assert checkpoint.model().relabel.seen == pytest.approx(store.observations[kept].sum(), 1e-5)
    assert trainer.table.returns.unique().tolist() == [5]
    assert (checkpoint.header.data, checkpoint.header.layout) == (dt.header.data, dt.header.layout)
    assert checkpoint.header.training.losses != dt.header.training.losses


CRITIC = """
from condt import Transformer, state_encoder
self.critic = nn.Sequential(state_encoder(settings, layout), Transformer(settings.model))"""
FIT = """
self.critic(data.batch(torch.arange(4)[None]).next_observations).square().sum().backward()
optim.SGD(self.critic.parameters(), 0.1).step()
return data.returns"""


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_an_objective_gets_a_frozen_critic_that_the_relabelling_trained(define, folder, env):
    value = "model.relabel.critic(batch.observations) * outputs.hidden[:, :, -1]"
    body = f"assert not model.relabel.training\nreturn {{'mine': batch.mean(({value}).sum(-1))}}"
    parts = define("relabel", FIT, CRITIC) | define("objectives", body)
    store = make_store(folder / "s", random_episodes(env))
    run = make_run(env=env, model={"pixels": "centred"}, **parts)
    untrained, fitted = Trainer(run, store, CPU), Trainer(run, store, CPU)
    fitted.relabel()
    saved = Trainer(run, store, CPU).train().model().relabel.critic
    torch.testing.assert_close(saved.state_dict(), fitted.model.relabel.critic.state_dict())
    assert not torch.equal(saved[1].norm.weight, untrained.model.relabel.critic[1].norm.weight)
    np.testing.assert_allclose(saved[0].mean, store.observation_mean, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.ci
def test_an_objective_that_calls_a_critic_keeps_the_contract(define, folder):
    define("relabel", FIT, CRITIC)
    value = "model.relabel.critic(batch.next_observations)[..., 0] * outputs.predictions[..., 0]"
    define("objectives", f"return {{'mine': batch.mean({value})}}")
    write(
        folder / "config/methods/mine.yaml",
        "objectives: objectives.py:Mine\nrelabel: relabel.py:Mine",
    )
    assert [fault for *_, fault in check_method("mine") if fault] == []


def test_a_graph_can_replay_a_step_with_an_objective(define, store, monkeypatch):
    monkeypatch.setattr("condt.training.trainer.Graphed", Recording)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # a CPU's own paths read values
    run = make_run(model={"dropout": 0}, **define("objectives", REWARD))
    trainer = Trainer(run, store, CPU)
    trainer.graphed = True
    replayed, plain = trainer.train(), Trainer(run, store, CPU).train()
    torch.testing.assert_close(replayed.tensors, plain.tensors, atol=0, rtol=0)


def test_a_relabelling_that_is_not_finite_has_diverged(define, store):
    assert train(store, **define("relabel", "return data.returns / 0")).header.training.diverged


def test_torchs_adamw_trains_as_the_built_in_one_does(define, store):
    training = {"warmup_steps": 2, "final_rate_share": 0.1, "embedding_rate_factor": 3}
    training |= {"decayed": "matrices", "weight_decay": 5}
    part = define("optimiser", "return optim.AdamW(groups.values())")
    ours, theirs = (train(store, "condt", training=training, **p).tensors for p in ({}, part))
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


def test_a_scheduler_replaces_the_settings_schedule(define, store):
    body = "o = optim.SGD(groups.values())\nreturn o, schedules.ExponentialLR(o, 0.5)"
    phase = Trainer(make_run(**define("optimiser", body)), store, CPU).main_phase()
    for step, lr in enumerate([1e-3, 5e-4, 2.5e-4], 1):
        phase.train_step(step)
        assert phase.lr.item() == pytest.approx(lr)


MUON = """
matrices = [groups.pop(n) for n in [*groups] if "blocks" in n and groups[n]["params"][0].ndim == 2]
return optim.Muon(matrices), optim.AdamW(groups.values())"""
SCHEDULED = [
    ("SGD", ", momentum=0.9", "OneCycleLR(o, 0.01, total_steps=8)"),
    ("NAdam", "", "MultiStepLR(o, [2, 5, 5])"),
    ("RAdam", "", "LambdaLR(o, lambda step: 1 / (1 + step))"),
    ("Adafactor", "", "CosineAnnealingWarmRestarts(o, 3)"),
    ("ASGD", "", "SequentialLR(o, [schedules.LinearLR(o), schedules.StepLR(o, 2)], [4])"),
]
OPTIMISERS = [
    f"o = optim.{name}(groups.values(){more})\nreturn o, schedules.{schedule}"
    for name, more, schedule in SCHEDULED
]


@pytest.mark.parametrize("body", [*OPTIMISERS, MUON], ids=[*(s[0] for s in SCHEDULED), "Muon"])
def test_all_three_parts_resume_bit_for_bit(define, store, folder, body, monkeypatch, caplog):
    parts = define("optimiser", body) | define("relabel", NOISY) | define("objectives", REWARD)
    contrast = {"schedule": "pretrain", "pretrain_steps": 2, "keep_loss": True}
    run = make_run("condt", model={"layers": 1}, contrast=contrast, training={"steps": 7}, **parts)
    whole, save = Trainer(run, store, CPU).train(), Trainer.save

    def save_then_stop(self, phase, path):
        if (phase.name, self.progress.step) in {("pretrain", 1), ("train", 3)}:
            save(self, phase, path)
            raise KeyboardInterrupt

    monkeypatch.setenv("CONDT_SAVE_SECONDS", "0")
    monkeypatch.setattr(Trainer, "save", save_then_stop)
    caplog.set_level("INFO", "condt")
    caplog.clear()
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            Trainer(run, store, CPU, folder / "state").train()
    resumed = Trainer(run, store, CPU, folder / "state").train()
    torch.testing.assert_close(resumed.tensors, whole.tensors, atol=0, rtol=0)
    assert resumed.header.training.losses == whole.header.training.losses
    assert caplog.text.count("Relabelling") == 1 and "after train step 3" in caplog.text


def test_an_optimiser_that_copies_the_weights_gets_the_pretrained_ones(define, store):
    restoring = """
copies = {p: p.detach().clone() for group in groups.values() for p in group["params"]}
optimiser = optim.SGD(groups.values())
optimiser.register_step_post_hook(lambda *_: [p.data.copy_(was) for p, was in copies.items()])
return optimiser"""
    changes = define("optimiser", restoring) | {
        "contrast": {"schedule": "pretrain", "pretrain_steps": 5}
    }
    trainer = Trainer(make_run("condt", "hopper", **changes), store, CPU)
    initial = [p.clone() for p in trainer.model.encode_states.parameters()]
    trainer.train()
    assert not any(map(torch.equal, initial, trainer.model.encode_states.parameters()))


def test_an_optimiser_never_allows_a_graph(define):
    define("optimiser", SGD, "type(self).graph_safe = True")
    settings = planned().settings
    assert build("optimiser", settings).graph_safe
    assert graph_safe(settings) == {"optimiser": False}


PEEK = "return {'mine': batch.mean(model.head(%s).sum(-1))}"
FLAT_PEEK = """
flat = model.head(outputs.hidden[:, :, -1].flatten(0, 1))
return {'mine': batch.mean(flat.sum(-1).view_as(batch.returns))}"""
COUNTING = """
class Counting(optim.SGD):
    count = 0
    def step(self):
        self.count += 1
        self.param_groups[0]["lr"] *= self.count
        super().step()
return Counting(groups.values())"""
WRITES = "model.head.linear.bias.data += batch.rewards.mean() / 100\n"


@pytest.mark.parametrize(
    ("role", "body", "words"),
    [
        ("objectives", ERRORS + "return {'mine': errors.mean()}", "depends on padding"),
        ("objectives", ERRORS + "return {'mine': errors}", "a scalar tensor for each"),
        ("objectives", ERRORS + "return {'mine': batch.mean(errors[..., None])}", "one value for"),
        ("objectives", REWARD.replace("(errors)", "(errors).detach()"), "has no gradient"),
        ("objectives", "batch.rewards.zero_()\n" + REWARD, "writes to the batch"),
        ("objectives", PEEK % "outputs.hidden[:, :, -1]", "lets the head see"),
        ("objectives", FLAT_PEEK, "lets the head see"),
        ("objectives", PEEK % "model.encode_states(batch.next_observations)", "lets the head see"),
        ("objectives", WRITES + REWARD, "lets the head see"),
        ("objectives", REWARD.replace("(errors)", "(errors) * self.calls"), "stops and resumes"),
        ("relabel", "return data.returns[1:]", "len(data) returns"),
        ("relabel", "return data.returns.mul_(2)", "writes to the data"),
        ("relabel", "return data.returns + random.random()", "Two relabellings differ"),
        ("optimiser", "return optim.SGD([*groups.values()][1:])", "exactly one optimiser"),
        ("optimiser", "return schedules.LinearLR(optim.SGD(groups.values()))", "must give a torch"),
        ("optimiser", COUNTING, "stops and resumes"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.slow
@pytest.mark.ci
def test_a_fault_fails_a_check_that_names_it(define, role, body, words):
    define(role, body)
    assert any(words in (fault or "") for *_, fault in check_method("mine"))


def faults(folder, *parts):
    text = "".join(f"{role}: {role}.py:Mine\n" for role in parts)
    write(folder / "config/methods/mine.yaml", text + "only: gym")
    return " ".join(fault for *_, fault in check_method("mine") if fault)


@pytest.mark.slow
@pytest.mark.ci
def test_a_layer_in_a_plain_list_is_neither_trained_nor_saved(define, folder):
    init = "self.layers = [nn.Linear(settings.model.width, 1)]"
    define("objectives", REWARD.replace("linear", "layers[0]"), init)
    assert "The loaded model differs" in faults(folder, "objectives")


@pytest.mark.slow
@pytest.mark.ci
def test_what_a_relabelling_leaves_for_the_inference_must_be_saved(define, folder):
    define("relabel", "self.best = data.returns.max()\nreturn data.returns", "self.best = 0")
    body = "history.returns[:] = predict.model.relabel.best\nreturn predict(history)"
    define("inference", body)
    acting = folder / "config/methods/inference.py"
    write(acting, acting.read_text().replace("weight", "unused"))  # it may not share an option
    assert "The loaded model differs" in faults(folder, "relabel", "inference")


@pytest.mark.slow
@pytest.mark.ci
def test_a_loss_that_reaches_only_the_frozen_critic_trains_nothing(define, folder):
    define("relabel", FIT, CRITIC)
    value = "model.relabel.critic(batch.observations)[..., 0]"
    define("objectives", f"return {{'mine': batch.mean({value})}}")
    assert "has no gradient" in faults(folder, "relabel", "objectives")


@pytest.mark.slow
@pytest.mark.ci
def test_a_gradient_penalty_keeps_the_contract(define, folder):
    slope = "torch.autograd.grad(outputs.predictions.sum(), outputs.hidden, create_graph=True)[0]"
    define("objectives", f"return {{'mine': batch.mean({slope}.square().sum((2, 3)))}}")
    assert not faults(folder, "objectives")


def train_unchecked():
    plan, run = plan_run({"suite": "smoke"}, "hopper", "mine", 0)
    stages.train(run, plan.tasks[run.task], plan.request)


@pytest.mark.parametrize(
    ("body", "init", "words"),
    [
        ("self.weights['mine'] = 1.0 if self.calls < 3 else 0.5\n" + REWARD, "", "changes its"),
        (REWARD.replace("}", ", 'action': errors.mean()}"), "", "a scalar tensor for each"),
        (REWARD, "del self.weights", "must name and weight"),
        (REWARD, "self.weights = {}", "must name and weight"),
        (REWARD, "self.weights = {'contrast': 1}", "cannot name a loss"),
        (REWARD, "self.weights = {'a b': 1}", "cannot name a loss"),
        (REWARD, "self.weights = {'mine': None}", "by a number"),
    ],
    ids=lambda value: value[-20:],
)
def test_training_refuses_a_faulty_objective_without_the_checks(define, body, init, words):
    define("objectives", body, init)
    with pytest.raises(InputError, match=f"Mine.*{words}"):
        train_unchecked()


@pytest.mark.parametrize("init", ["pass", "self.tokens = 1", "self.tokens = 2.0"])
def test_a_conditioning_must_declare_two_tokens_or_more(define, init):
    define("conditioning", "return states, actions", init)
    with pytest.raises(InputError, match="Mine must say how many tokens"):
        train_unchecked()
    [(*_, fault)] = check_method("mine")
    assert "Mine must say how many tokens" in fault


@pytest.mark.parametrize("given", ["states, states, actions", "torch.stack([states, actions])"])
def test_a_conditioning_must_give_the_tokens_that_it_declares(define, given):
    define("conditioning", f"return {given}", "self.tokens = 2")
    with pytest.raises(InputError, match="must return a tuple of 2 tensors"):
        train_unchecked()
    faults = [fault for *_, fault in check_method("mine") if fault]
    assert "must return a tuple of 2 tensors" in faults[0]


def test_a_loss_may_be_a_constant_at_some_steps(define, store):
    body = "return latents.square().mean() if self.calls > 2 else torch.zeros(())"
    define("loss", body)
    file = Path("config/methods/loss.py")
    write(file, file.read_text().replace("settings.model.width", "1"))
    losses = train(store, loss=read_code("loss.py:Mine", "loss").part).header.training.losses
    assert [point.contrast > 0 for point in losses] == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("role", "body"),
    [("objectives", REWARD), ("relabel", NOISY), ("optimiser", SGD)],
    ids=["objectives", "relabel", "optimiser"],
)
def test_code_and_options_are_in_the_identity_and_the_files_name_is_not(define, folder, role, body):
    define(role, body)
    first, methods = planned().training_id, folder / "config/methods"
    (methods / f"{role}.py").rename(methods / "moved.py")
    write(methods / "mine.yaml", f"{role}: moved.py:Mine")
    assert planned().training_id == first
    define(role, f"x = 1\n{body}")
    write(folder / "config/suites/s.yaml", "extends: smoke\nvary: {options.weight: [2, 3]}")
    plan = make_plan({"suite": "s", "tasks": "hopper", "methods": "mine"})
    assert len({first, *(run.training_id for run in plan.all_runs)}) == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("objectives: [optimiser.py:Mine, optimiser.py:Mine]", "listed twice"),
        ("objectives:\n- optimiser.py: Mine", "with no space"),
        ("relabel: qdt", "FILE.py:CLASS"),
        ("optimizer: adamw", "Did you mean 'optimiser'"),
        (
            "optimiser: optimiser.py:Mine\nloss: rcrl\nsettings: {contrast.keep_optimiser: true}",
            "cannot take over",
        ),
    ],
)
def test_a_mistake_in_the_methods_file_is_named(define, folder, text, words):
    define("optimiser", SGD)
    write(folder / "config/methods/mine.yaml", text)
    with pytest.raises(InputError, match=words):
        planned()
