"""Compiled losses, on a CPU that takes a GPU's branches. tests/cuda tries the real thing."""

import logging
from functools import partial

import pytest
import torch
from torch.overrides import get_overridable_functions
from torch.testing import assert_close

from benchmarks.speed.candidates import CANDIDATES, changed_phase
from condt.data.samplers import WindowSampler
from condt.models import precision
from condt.runs.plan import plan_run
from condt.training.trainer import Trainer
from tests.builders import CPU, SIX, make_run, make_store, random_episodes
from tests.workflow.driving import REPOSITORY

real_compile = torch.compile
BOTH_PHASES = {"schedule": "pretrain", "keep_loss": True}


def traced(function=None, *, options=None, **rest):
    """Traces the forward and backward passes, but generates no kernels, which takes a minute."""
    return real_compile(function, backend="aot_eager", **rest)


@pytest.fixture
def train(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "condt")
    # The compiler reads `is_cpu` once in each of these, and must find the real one.
    torch.compiler.reset()
    get_overridable_functions()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)

    def train(run, compiled):
        folder = tmp_path / str(compiled)
        trainer = Trainer(run, make_store(folder, random_episodes(run.env)), CPU)
        trainer.compiled = compiled
        return trainer.train()

    return train


def losses(checkpoint):
    points = checkpoint.header.training.losses
    return [loss or 0 for point in points for loss in (point.action, point.contrast)]


@pytest.mark.parametrize(
    ("method", "env", "compiler"),
    [
        ("condt", "pong", traced),
        *(pytest.param(m, "hopper", traced, marks=pytest.mark.slow) for m in SIX),
        pytest.param("condt-released", "pen", traced, marks=pytest.mark.slow),
        pytest.param("condt", "hopper", real_compile, marks=pytest.mark.slow),
        pytest.param("condt", "pong", real_compile, marks=pytest.mark.slow),
    ],
)
def test_compiled_losses_train_as_plain_ones_with_the_same_dropout(
    train, monkeypatch, caplog, method, env, compiler
):
    calls = []

    def counting(loss, **options):
        compiled = compiler(loss, **options)

        def call(*inputs):
            calls.append(loss)
            # Compiling again would skip the check, and could spoil a graph's capture.
            is_first = calls.count(loss) == 1
            with torch.compiler.set_stance("default" if is_first else "fail_on_recompile"):
                return compiled(*inputs)

        return call

    monkeypatch.setattr(torch, "compile", counting)
    run = make_run(method, env, model={"layers": 1, "dropout": 0.3}, contrast=BOTH_PHASES)
    assert losses(train(run, True)) == pytest.approx(losses(train(run, False)), rel=1e-4)
    assert "failed" not in caplog.text
    # Each loss and its sampler, in the check and in five steps.
    assert len(calls) == (3 if run.settings.loss else 1) * 2 * (1 + 5)


def test_the_compiler_does_not_trace_the_choice_of_precision(train, monkeypatch, caplog):
    def capabilities():
        assert not torch.compiler.is_dynamo_compiling()
        return {"avx512_bf16": True}

    monkeypatch.setattr(precision.torch.cpu, "get_capabilities", capabilities)
    monkeypatch.setattr(torch, "compile", traced)
    train(make_run(model={"layers": 1}, training={"precision": "auto"}), True)
    assert "Compiled the losses" in caplog.text


def no_compiler(loss, *inputs):
    raise RuntimeError("Failed to find C compiler.\nPlease specify one.")


def other_masks(loss, *inputs):
    torch.rand(1)
    return loss(*inputs)


def one_wrong_gradient(loss, *inputs):
    bias = loss.__self__.model.transformer.blocks[0].mlp_in.bias
    return loss(*inputs) + 1e-3 * (bias - bias.detach()).sum()


def not_finite(loss, *inputs):
    return loss(*inputs) * torch.nan


@pytest.mark.parametrize("fault", [no_compiler, other_masks, one_wrong_gradient, not_finite])
def test_a_run_whose_compiling_goes_wrong_is_the_plain_run(train, monkeypatch, caplog, fault):
    monkeypatch.setattr(torch, "compile", lambda loss, **_: partial(fault, loss))
    assert_close(train(make_run(), True).tensors, train(make_run(), False).tensors, atol=0, rtol=0)
    assert "Compiling failed" in caplog.text


def test_a_sampler_that_draws_other_rows_when_compiled_stays_plain(train, monkeypatch, caplog):
    def stuck(function, **_):
        is_sampler = isinstance(function, WindowSampler)
        return (lambda step: function(0 * step)) if is_sampler else function

    monkeypatch.setattr(torch, "compile", stuck)
    assert_close(train(make_run(), True).tensors, train(make_run(), False).tensors, atol=0, rtol=0)
    assert "Compiling failed" in caplog.text


@pytest.mark.parametrize(("method", "compiled"), [("dt", True), ("film", False)])
def test_a_users_class_is_never_compiled(tmp_path, monkeypatch, method, compiled):
    monkeypatch.chdir(REPOSITORY / "examples")
    monkeypatch.setattr("condt.training.trainer.graph_safe", lambda settings: {})
    on_a_gpu = type("Table", (), {"device": torch.device("cuda")})
    monkeypatch.setattr("condt.training.trainer.StepTable", lambda *_: on_a_gpu)
    _, run = plan_run({"suite": "smoke"}, "hopper", method, 0)
    trainer = Trainer(run, make_store(tmp_path / "store", random_episodes()), CPU, compiled=True)
    assert (trainer.graphed, trainer.compiled) == (True, compiled)


def test_the_benchmarks_candidates_compute_the_plain_step(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function=None, **_: function or (lambda f: f))
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    store = make_store(tmp_path / "store", random_episodes("pong"))
    run = make_run("dt", "pong", model={"convolutions": [[4, 8, 4], [4, 4, 4]]})

    def gradients(phase):
        phase.train_step(1)
        return list(phase.optimiser.exp_avg.values())

    expected = gradients(Trainer(run, store, CPU).main_phase())
    for candidate in CANDIDATES:
        found = gradients(changed_phase(Trainer(run, store, CPU), candidate))
        assert_close(found, expected, rtol=1e-3, atol=1e-8)
