"""`condt selftest`, with the CPU standing in for a GPU that is healthy or has one fault."""

import os
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from benchmarks.speed.trace import paper_run
from condt.config.catalogue import Catalogue
from condt.config.entries import Method
from condt.errors import InputError
from condt.jobs import selftest as command
from condt.jobs import selftest_cases as checks
from condt.jobs.fast_paths import SELFTEST_BYTES
from condt.jobs.hardware import Gpu
from condt.jobs.selftest import Passed
from condt.training import devices, optimiser
from condt.training.devices import EAGER_CALLS
from condt.training.memory import gpu_bytes
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run

attend, adamw = F.scaled_dot_product_attention, optimiser.adamw


@pytest.fixture
def save(tmp_path):
    return tmp_path / "verdict.json"


def saved(path):
    return Passed.model_validate_json(path.read_text())


@pytest.fixture
def gpu(monkeypatch):
    """It takes a GPU's branches. While it computes, the patches in `faults` apply."""
    fake, patch = SimpleNamespace(faults={}, precision="fp32"), pytest.MonkeyPatch()

    def trainer(run, store, device, graphs):
        patch.undo()
        if device != CPU:
            patch.setattr(torch.Tensor, "is_cpu", False)
            for module in ("precision", "model"):
                patch.setattr(f"condt.models.{module}.precision_on", precision)
            for target, value in fake.faults.items():
                patch.setattr(target, value)
        made = Trainer(run, store, CPU)
        made.graphed = graphs
        return made

    def precision(device, requested):
        return fake.precision if requested == "auto" else requested

    machine = devices.describe(CPU)
    monkeypatch.setattr(devices, "describe", lambda *_, **__: machine)
    monkeypatch.setattr(command, "_usable_device", lambda gpu: torch.device("cuda"))
    monkeypatch.setattr(checks, "Trainer", trainer)
    monkeypatch.setattr(checks, "precision_on", precision)
    monkeypatch.setattr(checks, "SHORT", [("condt", "pen")])
    monkeypatch.setattr(checks, "TIMED_STEPS", 2)
    monkeypatch.setitem(checks.ENVS, "pen", {"model": {"context": 5, "width": 32}})
    monkeypatch.setitem(checks.ENVS, "hopper", checks.ENVS["pen"])
    monkeypatch.setattr("condt.training.trainer.Graphed", lambda work: work)
    yield fake
    patch.undo()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_healthy_gpu_passes_and_may_use_graphs(gpu, save, precision):
    gpu.precision = precision
    command.selftest(short=True, save=save)
    assert saved(save) == Passed(graphs=True)


def no_kernel(*_):
    raise RuntimeError("CUDA error: no kernel image is available")


def halved_gradient(q, k, v, *rest):
    return attend(q, k, (v + v.detach()) / 2, *rest)


def wrong_in_bf16(q, k, v, *rest):
    return attend(q, k, v.flip(-1) if v.dtype == torch.bfloat16 else v, *rest)


ATTEND = "torch.nn.functional.scaled_dot_product_attention"
DROPOUT = "condt.models.transformer.dropout"
FAULTS = {
    "scale": (ATTEND, lambda q, *rest: attend(1.1 * q, *rest), "in fp32"),
    "mask": (ATTEND, lambda q, k, v, mask, p, causal: attend(q, k, v, mask, p), "in fp32"),
    "backward": (ATTEND, halved_gradient, "in fp32"),
    "bf16": (ATTEND, wrong_in_bf16, "in bf16"),
    "nan": (ATTEND, lambda *given: attend(*given) * torch.nan, "not finite"),
    "kernel": (ATTEND, no_kernel, "no kernel image"),
    "adam": (
        "condt.training.optimiser.adamw",
        lambda *given, lr, **rest: adamw(*given, lr=1.1 * lr, **rest),
        "updates",
    ),
    "acting": ("condt.models.heads.ContinuousHead.act", lambda _, a, u: 0.99 * a, "actions"),
    "dropout": (DROPOUT, lambda x, p: F.dropout(x, p and 1 - p), "with dropout"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_plain_steps_stops_it_with_the_fix(gpu, save, fault):
    target, value, words = FAULTS[fault]
    gpu.precision, gpu.faults = "bf16" if fault == "bf16" else "fp32", {target: value}
    with pytest.raises(InputError, match=f"{words}.*torch==.*CUDA_VISIBLE_DEVICES"):
        command.selftest(short=True, save=save)
    assert not save.exists()


def replaying(fault):
    """A stand-in for Graphed. `fault` gets the phase, and what it held when it was recorded."""

    def graphed(work):
        phase, calls = work.__self__, []

        def call():
            calls.append((phase.step.clone(), phase.lr.clone(), torch.get_rng_state()))
            if len(calls) > EAGER_CALLS:
                fault(phase, *calls[EAGER_CALLS])
            work()

        return call

    return graphed


@pytest.mark.parametrize(
    "fault",
    [
        no_kernel,
        lambda phase, step, lr, masks: phase.step.copy_(step),
        lambda phase, step, lr, masks: phase.lr.copy_(lr),
        lambda phase, step, lr, masks: torch.set_rng_state(masks),
    ],
    ids=["capture", "same batch", "same learning rate", "same masks"],
)
def test_a_fault_in_graphs_alone_turns_them_off(gpu, save, capsys, fault):
    gpu.faults = {"condt.training.trainer.Graphed": replaying(fault)}
    command.selftest(short=True, save=save)
    assert saved(save) == Passed(graphs=False)
    assert "CUDA graphs fail" in capsys.readouterr().out


def test_the_plain_verdict_is_saved_before_a_capture_can_end_the_process(gpu, save):
    gpu.faults = {"condt.training.trainer.Graphed": lambda work: sys.exit}
    with pytest.raises(SystemExit):
        command.selftest(short=True, save=save)
    assert saved(save) == Passed(graphs=False)


@pytest.fixture
def compiler(gpu, monkeypatch):
    """A stand-in for torch.compile, with a clock that only steps and compiling advance."""
    fake = SimpleNamespace(now=0.0, step=1.0, compiled_step=0.5, seconds=[90, 20], fault=None)

    def compile_loss(loss, *_):
        fake.step = fake.compiled_step
        if loss.__name__ == "_action_loss":
            fake.now += fake.seconds.pop(0)
        return (lambda *inputs: fake.fault(loss(*inputs))) if fake.fault else loss

    def update(*given, **options):
        fake.now += fake.step
        adamw(*given, **options)

    monkeypatch.setattr("condt.training.trainer.compile_loss", compile_loss)
    monkeypatch.setattr("condt.training.trainer.compile_sampler", lambda sampler, _: sampler)
    monkeypatch.setattr(optimiser, "adamw", update)
    monkeypatch.setattr(checks, "time", SimpleNamespace(perf_counter=lambda: fake.now))
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)
    return fake


@pytest.mark.parametrize(("step", "expected"), [(0.5, {"hopper": 40}), (0.95, {}), (2, {})])
def test_compiling_must_be_faster_and_repay_its_loading(compiler, save, step, expected):
    compiler.compiled_step = step
    command.selftest(env="hopper", save=save)
    assert saved(save) == Passed(graphs=True, compile_from=expected)


@pytest.mark.parametrize("fault", [no_kernel, lambda loss: 1.01 * loss, sys.exit])
def test_a_fault_in_compiled_losses_alone_turns_them_off(compiler, save, fault):
    compiler.fault = fault
    with suppress(SystemExit):
        command.selftest(env="hopper", save=save)
    assert saved(save) == Passed(graphs=True)


def test_it_tests_the_emptiest_gpu(gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    gpus = [Gpu("GPU-full", "A100", 80, 1, True), Gpu("GPU-idle", "A100", 80, 80, True)]
    monkeypatch.setattr(command, "visible_gpus", lambda: gpus)
    monkeypatch.setattr(command, "_usable_device", lambda _: sys.exit())
    with pytest.raises(SystemExit):
        command.selftest()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-idle"


def test_the_memory_that_is_kept_for_it_holds_its_largest_case(tmp_path):
    runs = (checks.Case(*case, tmp_path, CPU).run(checks.IN_FP32) for case in checks.SHORT)
    largest = max(gpu_bytes(run, "train", 0) for run in runs)
    assert largest < SELFTEST_BYTES < 1.2 * largest


def test_masks_that_never_change_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(DROPOUT, lambda x, p: x)
    with pytest.raises(checks.Mismatch, match="same dropout masks"):
        checks.Case("dt", "pen", tmp_path, CPU).check_plain()


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch finds a GPU")
@pytest.mark.parametrize("witness", ["visible_gpus", "slurm_gave_a_gpu"])
def test_a_gpu_that_torch_cannot_see_stops_it(monkeypatch, save, witness):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(command, witness, lambda: [Gpu("GPU-0", "H100", 1, 1, shared=True)])
    with pytest.raises(InputError, match=r"cannot use.*torch==.*CUDA_VISIBLE_DEVICES"):
        command.selftest(short=True, save=save)
    assert not save.exists()


@pytest.mark.slow
@pytest.mark.ci
def test_on_a_cpu_it_needs_no_simulator_and_says_what_it_left_out(save):
    absent = "gymnasium", "mujoco", "ale_py", "snakemake"
    script = f"import sys; sys.modules |= dict.fromkeys({absent}); import condt.__main__"
    arguments = [sys.executable, "-c", script, "selftest", "--short", "--save", save]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    output = subprocess.check_output(arguments, env=variables, text=True)
    assert "steps/s" in output and "no device was compared" in output
    assert saved(save) == Passed(graphs=False)


def test_it_has_every_built_in_method_at_the_papers_shapes(tmp_path):
    def parts(run):
        settings = run.settings
        encoder, positives = settings.model.encoder, settings.contrast.positives
        return settings.conditioning, settings.loss, encoder, positives

    def runs(short):
        return [checks.Case(*case, tmp_path, CPU).run() for case in checks.cases(short)]

    methods = Catalogue.load().methods
    built_in = {parts(make_run(name)) for name in methods if type(methods[name]) is Method}
    assert {parts(run) for run in runs(short=False)} == built_in
    assert set().union(*map(parts, runs(short=True))) == set().union(*built_in)
    shape = {"layers", "heads", "width", "context", "activation", "dropout", "convolutions"}
    tasks = {"hopper": "hopper-medium", "pen": "pen-mixture", "breakout": "breakout-dqn"}
    for run in runs(short=True):
        ours, paper = run.settings, paper_run(tasks.pop(run.env, "hopper-medium"), "dt", "auto")
        assert ours.model.model_dump(include=shape) == paper.settings.model.model_dump(
            include=shape
        )
        assert ours.training.batch == paper.settings.training.batch
    assert not tasks
