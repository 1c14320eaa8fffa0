"""Where the data goes, on GPUs that are only described."""

import logging
from types import SimpleNamespace

import pytest
import torch

from benchmarks.speed.trace import paper_run
from condt.training.devices import data_device
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes

CUDA = torch.device("cuda")
ATARI = SimpleNamespace(
    observations=SimpleNamespace(nbytes=500_000 * 84 * 84), actions=SimpleNamespace(nbytes=4e6)
)


@pytest.mark.parametrize(
    ("task", "precision", "gibibytes", "expected"),
    [
        ("pong-dqn", "fp32", 32, CUDA),
        ("pong-dqn", "bf16", 16, CUDA),
        ("pong-dqn", "fp32", 16, CPU),
        ("breakout-dqn", "fp32", 11, CUDA),
        ("breakout-dqn", "bf16", 4, CPU),
    ],
)
def test_the_data_goes_on_the_gpu_if_it_fits(monkeypatch, task, precision, gibibytes, expected):
    total = gibibytes * 2**30
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (total - 0.7e9, total))
    assert data_device(paper_run(task, "dt-rot", precision), ATARI, CUDA) == expected


@pytest.mark.parametrize(
    ("place", "graphs", "words"),
    [
        (CUDA, True, "is on the GPU. CUDA graphs are on. Compiling is on"),
        (CUDA, False, "is on the GPU. CUDA graphs are off. Compiling is off"),
        (CPU, True, "stays on the host. CUDA graphs are off. Compiling is off"),
    ],
)
def test_the_log_has_the_choices(tmp_path, monkeypatch, caplog, place, graphs, words):
    monkeypatch.setattr(
        "condt.training.trainer.StepTable", lambda *_: SimpleNamespace(device=place)
    )
    monkeypatch.setattr("condt.models.model.DecisionTransformer.device", CUDA)
    monkeypatch.setattr(Trainer, "_measure_rank", lambda *_: 1 / 0)
    store = make_store(tmp_path / "store", random_episodes())
    with caplog.at_level(logging.INFO, "condt"), pytest.raises(ZeroDivisionError):
        Trainer(make_run(), store, CPU, graphs=graphs, compiled=True).train()
    assert words in caplog.text
