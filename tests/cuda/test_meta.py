"""The branches that only a GPU takes, traced on torch's `meta` device: shapes, and no values.

It finds a tensor on the wrong device, and a step that a CUDA graph could not record.
"""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.speed.trace import move_data, paper_run, trace_training
from condt.config.catalogue import Catalogue
from condt.config.entries import Method
from condt.data.steps import StepTable
from condt.evaluation.agent import Agent, agent_factory
from condt.evaluation.probe import probe
from condt.models.model import DecisionTransformer
from condt.runs.plan import plan_run
from condt.training.trainer import Trainer
from tests.builders import CPU, lively_model, make_run, make_store, random_episodes, random_windows
from tests.workflow.driving import REPOSITORY

META = torch.device("meta")
COPIES = (torch.ops.aten._to_copy, torch.ops.aten.to)  # the second in inference mode
METHODS = [name for name, method in Catalogue.load().methods.items() if type(method) is Method]
every_model = pytest.mark.parametrize(
    ("method", "env"), [(method, env) for method in METHODS for env in ("hopper", "pong")]
)


class LikeCuda(TorchDispatchMode):
    """CUDA's rules, of which `meta` keeps only some. What is copied to the host reads as zeros."""

    def __init__(self, in_graph=False):
        super().__init__()
        self.in_graph = in_graph

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        devices = {tensor.device for tensor in tensors if tensor.ndim or tensor.is_meta}
        assert len(devices) < 2, f"{operation} mixes devices"
        if self.in_graph:
            assert CPU not in {*devices, kwargs.get("device")}, f"{operation} needs the host"
        if operation.overloadpacket in COPIES and kwargs.get("device") == CPU and args[0].is_meta:
            return torch.zeros_like(args[0], dtype=kwargs.get("dtype"), device=CPU)
        if operation is torch.ops.aten._fused_adamw_.tensor_lr:
            return None  # it works in place, and `meta` has no kernel for it
        return operation(*args, **kwargs)


@pytest.fixture(autouse=True)
def what_torch_refuses_on_meta(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    clip = torch.nn.utils.clip_grad_norm_
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *given, foreach: clip(*given))


@pytest.fixture
def store(tmp_path, env):
    return make_store(tmp_path / "store", random_episodes(env))


@every_model
def test_a_step_runs_with_its_data_on_the_host_and_inside_a_graph(store, method, env, monkeypatch):
    monkeypatch.setattr("condt.training.trainer.data_device", lambda *_: CPU)
    run = make_run(method, env, contrast={"schedule": "pretrain", "keep_loss": True})
    with LikeCuda():
        trainer = Trainer(run, store, META)
        with META:  # so that a sampler's tensor which does not follow the data is out of place
            phases = [trainer.pretrain_phase()] if run.settings.pretrains else []
            phases.append(trainer.main_phase())
        for phase in phases:
            phase.train_step(1)
    for phase in phases:
        move_data(phase)
        with LikeCuda(in_graph=True):
            phase.update()


@every_model
def test_evaluation_runs_as_the_window_slides_and_episodes_end(store, method, env):
    run = make_run(method, env, model={"context": 2})
    with LikeCuda():
        model = DecisionTransformer.untrained(run, store).to(META).eval()
        agent = Agent(model, 4)
        for count in (4, 3, 2):
            actions = agent.act(
                np.ones(count), np.array(store.observations[:count]), np.ones(count)
            )
            assert actions.shape == store.actions[:count].shape
            agent.keep(np.arange(count) != 1)
        probe(model, model, StepTable(store), seed=0)


@pytest.mark.parametrize("env", ["hopper"])
@pytest.mark.parametrize("method", ["next-state", "qdt", "elastic", "reinformer"])
def test_an_examples_losses_and_inference_stay_on_the_device(store, env, method, monkeypatch):
    monkeypatch.chdir(REPOSITORY / "examples")
    run = plan_run({"suite": "smoke"}, env, method, 0)[1]
    monkeypatch.setattr("condt.training.trainer.data_device", lambda *_: CPU)
    with LikeCuda():
        trainer = Trainer(run, store, META)
        phase = trainer.main_phase()
        phase.optimiser.update = lambda lr: None  # a user's optimiser reads the learning rate
        phase.train_step(1)
        agent = agent_factory(trainer.model.eval(), run.settings)(3)
        for count in (3, 2):
            agent.act(np.ones(count), np.array(store.observations[:count]), np.ones(count))
            agent.keep(np.arange(count) != 1)


def test_cudnns_attention_is_off_in_training_and_evaluation(monkeypatch):
    allowed, attend = [], F.scaled_dot_product_attention

    def spy(*arguments):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments)

    monkeypatch.setattr(F, "scaled_dot_product_attention", spy)
    Agent(lively_model("dt"), 1).act(np.ones(1), np.ones((1, 11)), np.ones(1))
    model = lively_model("dt", model={"dropout": 0}).train()
    model(random_windows(model))
    assert allowed == [False] * 4
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("env", ["hopper"])
def test_a_gym_step_in_bf16_casts_its_weights_at_once(store, env):
    trace = trace_training(paper_run("hopper-medium", "dt", "bf16"), store)
    assert trace.operators["_to_copy"] < 25  # autocast alone makes it 67
