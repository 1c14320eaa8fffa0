"""The estimates of GPU memory, against an H100 and against tensors traced on the `meta` device."""

import subprocess
import sys

import pytest
import torch

from benchmarks.speed.trace import paper_run, trace_evaluation, trace_training
from condt.evaluation.evaluate import plan_trials
from condt.jobs.selftest_cases import made_up_episodes
from condt.training.memory import PROCESS_BYTES, gpu_bytes, training_bytes
from tests.builders import make_store

ATARI_STORE = 500_000 * (84 * 84 + 12)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    ("task", "method"),
    [
        ("hopper-medium", "dt"),
        ("halfcheetah-medium", "condt-rcrl"),
        ("walker2d-medium", "dt-rot"),
        ("pen-mixture", "condt"),
        ("qbert-dqn", "condt-no-prod"),
        ("pong-dqn", "dt-rot"),
        ("pong-dqn", "condt"),
    ],
)
def test_an_estimate_is_a_little_over_the_traced_peak(
    tmp_path, monkeypatch, task, method, precision
):
    monkeypatch.setattr(  # drawing them takes seconds
        "condt.models.conditionings.householder_products",
        lambda centres, std, size: torch.zeros(len(centres), size, size),
    )
    run = paper_run(task, method, precision)
    store = make_store(tmp_path / "store", made_up_episodes(run.env))
    headline, *others = plan_trials(run, store.summary)
    episodes = len(headline.seeds) + sum(len(trial.seeds) for group in others for trial in group)
    train, evaluate = trace_training(run, store), trace_evaluation(run, store, episodes)
    assert train.peak < training_bytes(run, 0, precision == "bf16") < 1.3 * train.peak + 70e6
    assert evaluate.peak < gpu_bytes(run, "evaluate", 0) - PROCESS_BYTES < evaluate.peak + 250e6


@pytest.mark.parametrize(
    ("task", "method", "stage", "reserved_mb"),
    [
        ("hopper-medium", "dt", "train", {"bf16": 203, "fp32": 224}),
        ("walker2d-medium", "dt-rot", "train", {"bf16": 308, "fp32": 325}),
        ("pen-mixture", "dt", "train", {"bf16": 146, "fp32": 144}),
        ("breakout-dqn", "dt", "train", {"bf16": 2025, "fp32": 5427}),
        ("pong-dqn", "dt", "train", {"bf16": 7728, "fp32": 19918}),
        ("pong-dqn", "dt-rot", "train", {"bf16": 6767, "fp32": 19937}),
        ("pong-dqn", "condt", "train", {"bf16": 7662, "fp32": 19994}),
        ("hopper-medium", "dt", "evaluate", {"bf16": 85, "fp32": 106}),
    ],
)
def test_an_estimate_covers_what_an_h100_held(task, method, stage, reserved_mb):
    """`torch.cuda.max_memory_reserved` with torch 2.11, for a few steps on made-up episodes."""
    context = 834 << 20  # what nvidia-smi showed beyond that
    for precision, reserved in reserved_mb.items():
        held = context + reserved * 10**6
        assert held < gpu_bytes(paper_run(task, method, precision), stage, 0) < 1.4 * held


def test_only_training_is_charged_for_the_store():
    run = paper_run("pong-dqn", "dt", "auto")
    assert gpu_bytes(run, "evaluate", ATARI_STORE) == gpu_bytes(run, "evaluate", 0)
    assert ATARI_STORE < gpu_bytes(run, "train", ATARI_STORE) - gpu_bytes(run, "train", 0) < 3.6e9


def test_auto_is_charged_as_fp32_unless_the_gpu_has_bf16():
    auto, fp32, bf16 = (paper_run("pong-dqn", "dt", p) for p in ("auto", "fp32", "bf16"))
    assert gpu_bytes(auto, "train", 0) == gpu_bytes(fp32, "train", 0, has_bf16=True)
    assert gpu_bytes(auto, "train", 0, has_bf16=True) == gpu_bytes(bf16, "train", 0)


def test_estimating_imports_no_torch():
    script = "import sys, condt.training.memory; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
