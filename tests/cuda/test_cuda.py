"""`python -m pytest tests/cuda`. These need torch and the store, and no simulator or Snakemake."""

import pytest
import torch

from condt.jobs.selftest_cases import FP32, IN_FP32, NO_DROPOUT, SMALL, STEPS, Case, cases
from condt.training.devices import EAGER_CALLS, prepare_device
from condt.training.trainer import Trainer
from tests.builders import CPU

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

CUDA = torch.device("cuda")
every_kernel = pytest.mark.parametrize(("method", "env"), cases(short=True))
STEADY = SMALL, IN_FP32, NO_DROPOUT, {"contrast": {"pretrain_steps": STEPS}}


@pytest.fixture
def case(tmp_path, method, env):
    return Case(method, env, tmp_path, prepare_device(threads=1))


def losses_of(checkpoint):
    points = checkpoint.header.training.losses
    return [loss for point in points for loss in (point.action or 0, point.contrast or 0)]


@pytest.mark.parametrize(("method", "env"), cases())
def test_plain_steps_agree_with_a_cpus_and_graphs_with_plain_steps(case):
    case.check_plain()
    case.check_graphs()


@pytest.mark.parametrize(("method", "env"), [("condt", "hopper"), ("condt", "breakout")])
def test_compiled_losses_in_a_graph_agree_with_plain_steps(case):
    case.check_plain()
    case.check_compiled()


@every_kernel
def test_data_that_does_not_fit_stays_on_the_host_and_trains_alike(case, monkeypatch):
    expected = case.train(*STEADY)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (100, 1 << 30))
    assert Trainer(case.run(), case.store, CUDA).table.device == CPU
    case.compare(case.train(*STEADY), expected, FP32, "from the host differ")


@every_kernel
def test_replays_never_wait_for_the_host(case):
    phase = Trainer(case.run(), case.store, CUDA).main_phase()
    for _ in range(EAGER_CALLS + 1):
        phase.train_step(1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        phase.train_step(2)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("method", "env"), [("condt", "hopper")])
def test_a_run_resumes_from_its_saved_state(case, tmp_path, monkeypatch):
    run, state = case.run(*STEADY), tmp_path / "state"
    expected = Trainer(run, case.store, CPU).train()
    monkeypatch.setenv("CONDT_SAVE_SECONDS", "0")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("condt.training.trainer.lr_at", lambda step, settings: 1 / (step - 1))
        Trainer(run, case.store, CUDA, state).train()  # stops where pre-training ends
    trainer = Trainer(run, case.store, CUDA, state)
    assert trainer.progress.step == STEPS
    assert losses_of(trainer.train()) == pytest.approx(losses_of(expected), rel=2e-3, abs=2e-3)
