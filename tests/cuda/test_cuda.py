"""`python -m pytest tests/cuda`. These need torch and the store, and no simulator or Snakemake."""

import numpy as np
import pytest
import torch

from condt.config.layers import merge
from condt.evaluation.agent import Agent
from condt.runs.plan import make_plan
from condt.training.graph import EAGER_CALLS
from condt.training.trainer import Trainer
from tests.builders import CPU, SIX, lively_model, make_run, make_store, random_episodes

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

CUDA = torch.device("cuda")
every_model = pytest.mark.parametrize(
    ("method", "env"), [(m, env) for m in [*SIX, "condt-released"] for env in ("hopper", "pong")]
)
BOTH_PHASES = {"schedule": "pretrain", "keep_loss": True, "pretrain_steps": 10}


@pytest.fixture(autouse=True)
def exact_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture
def store(tmp_path, env):
    return make_store(tmp_path / "store", random_episodes(env))


def steady_run(method, env, **training):
    """Without dropout, whose masks differ between devices."""
    training = {"steps": 12, "warmup_steps": 8, "batch": 64} | training
    return make_run(method, env, model={"dropout": 0}, contrast=BOTH_PHASES, training=training)


def paper_run(method, env, precision):
    """The paper's model and batch for a few steps, without dropout."""
    task = {"hopper": "hopper-medium", "pen": "pen-mixture", "breakout": "breakout-dqn"}[env]
    [run] = make_plan({"suite": "paper", "tasks": task, "methods": method, "seeds": 1}).runs
    short = {"steps": EAGER_CALLS + 3, "warmup_steps": 3, "snapshots": 1, "precision": precision}
    changes = {"model": {"dropout": 0}, "contrast": {"pretrain_steps": 6}, "training": short}
    return make_run(method, env, **merge(run.settings.model_dump(), changes))


def losses_of(checkpoint):
    points = checkpoint.header.training.losses
    return [loss for point in points for loss in (point.action or 0, point.contrast or 0)]


def first_gradients(run, store, device):
    trainer = Trainer(run, store, device)
    objectives = trainer.whole_model().objectives.values()
    loss = sum(objective(torch.tensor(1, device=device)) for objective in objectives)
    return loss.item(), torch.cat([p.grad.flatten() for p in trainer.model.parameters()]).cpu()


@every_model
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.1)])
def test_the_loss_and_gradients_are_a_cpus_in_fp32(store, method, env, precision, tolerance):
    loss, gradients = first_gradients(steady_run(method, env, precision=precision), store, CUDA)
    expected_loss, expected = first_gradients(steady_run(method, env), store, CPU)
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    assert (gradients - expected).norm() / expected.norm() < tolerance


@every_model
def test_graphed_training_follows_a_cpus_losses_step_by_step(store, method, env):
    trainer = Trainer(steady_run(method, env), store, CUDA)
    assert trainer.graphed
    expected = Trainer(steady_run(method, env), store, CPU).train()
    assert losses_of(trainer.train()) == pytest.approx(losses_of(expected), rel=2e-3, abs=2e-3)


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_data_that_does_not_fit_stays_on_the_host_and_trains_alike(store, env, monkeypatch):
    expected = Trainer(steady_run("condt", env), store, CUDA).train()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (100, 1 << 30))
    trainer = Trainer(steady_run("condt", env), store, CUDA)
    assert trainer.table.device == CPU
    assert losses_of(trainer.train()) == pytest.approx(losses_of(expected), rel=2e-3, abs=2e-3)


@every_model
def test_replays_never_wait_for_the_host_and_each_draws_new_dropout(store, method, env):
    run = make_run(method, env, training={"precision": "auto"})
    phase = Trainer(run, store, CUDA).whole_model()
    phase.rate_at = lambda step: 0.0  # with the same step, only dropout can then move the loss
    for _ in range(EAGER_CALLS + 1):
        phase.take(1)
    losses = []
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(3):
            phase.sums.zero_()
            phase.take(1)
            losses.append(phase.sums[0].clone())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).std() > 1e-6


@pytest.mark.parametrize("env", ["hopper"])
def test_a_run_carries_on_from_its_saved_state(store, env, tmp_path, monkeypatch):
    run, state = steady_run("condt", env), tmp_path / "state"
    expected = Trainer(run, store, CUDA).train()
    monkeypatch.setenv("CONDT_SAVE_SECONDS", "0")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("condt.training.trainer.rate_at", lambda step, settings: 1 / (step - 1))
        Trainer(run, store, CUDA, state).train()  # stops where pre-training ends
    trainer = Trainer(run, store, CUDA, state)
    assert trainer.progress.step == 10
    assert losses_of(trainer.train()) == pytest.approx(losses_of(expected), rel=2e-3, abs=2e-3)


@pytest.mark.parametrize("method", SIX)
def test_an_agent_acts_as_on_a_cpu(method):
    agents = [Agent(lively_model(method).to(device), 5) for device in (CUDA, CPU)]
    rng = np.random.default_rng(0)
    for _ in range(8):
        inputs = 40 * rng.random(5), rng.normal(size=(5, 11)), rng.random(5)
        np.testing.assert_allclose(*(agent.act(*inputs) for agent in agents), atol=1e-4)


@pytest.mark.parametrize("env", ["hopper", "pen", "breakout"])
@pytest.mark.parametrize("method", ["dt", "condt"])
def test_the_papers_size_trains_and_acts_in_bf16_as_in_fp32(tmp_path, method, env):
    """Which attention kernel runs depends on the precision, the heads' width and the length."""
    store = make_store(tmp_path / "store", random_episodes(env, lengths=[100] * 4))
    runs = [paper_run(method, env, precision) for precision in ("bf16", "fp32")]
    (_, gradients), (_, expected) = (first_gradients(run, store, CUDA) for run in runs)
    assert (gradients - expected).norm() / expected.norm() < 0.1
    bf16, fp32 = (Trainer(run, store, CUDA).train() for run in runs)
    assert losses_of(bf16) == pytest.approx(losses_of(fp32), rel=0.05, abs=0.02)

    models = [bf16.model().to(CUDA), bf16.model()]
    models[1].precision = "fp32"
    outputs = []
    for model in models:
        model.head.register_forward_hook(lambda _, __, output: outputs.append(output.cpu()))
    agents, rows = [Agent(model, 4) for model in models], np.arange(4) * 100
    for step in range(models[0].context + 2):
        for agent in agents:  # with a number above 1, both take the last discrete action
            agent.act(store.returns_to_go[rows], store.observations[rows], np.full(len(rows), 2))
        assert (outputs[-2] - outputs[-1]).norm() / outputs[-1].norm() < 0.05
        going = np.arange(len(rows)) >= (step % 10 == 3)
        rows = rows[going] + 1
        for agent in agents:
            agent.keep(going)
