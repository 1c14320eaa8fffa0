import logging

import pytest
import torch

from condt.training import trainer as trainer_module
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes

# 3 steps of pre-training, then 45 with both losses, dropout, two snapshots and a point every third.
RUN = make_run(
    "condt",
    model={"layers": 1},
    contrast={
        "schedule": "pretrain",
        "pretrain_steps": 3,
        "keep_loss": True,
        "keep_optimiser": True,
    },
    training={"steps": 45, "snapshots": 2, "final_rate_share": 0.1},
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("data") / "store", random_episodes())


@pytest.fixture(scope="module")
def whole(store):
    return Trainer(RUN, store, CPU).train()


@pytest.fixture
def interrupted(store, tmp_path, monkeypatch):
    """Train for so many more steps, and give the file that is left."""

    def train(steps):
        left, save = iter(range(steps - 1)), trainer_module.save_state

        def save_then_stop(*arguments):
            if next(left, None) is None:
                save(*arguments)
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setenv("CONDT_SAVE_SECONDS", "0")
            patch.setattr(trainer_module, "save_state", save_then_stop)
            Trainer(RUN, store, CPU, tmp_path / "state").train()
        return tmp_path / "state"

    return train


def assert_same(found, expected):
    torch.testing.assert_close(found.tensors, expected.tensors, atol=0, rtol=0)
    timings = {"training": {"seconds", "pretrain_seconds"}}
    assert found.header.model_dump(exclude=timings) == expected.header.model_dump(exclude=timings)


@pytest.mark.parametrize(
    ("stretches", "place"),
    [([2], "pretrain step 2"), ([3], "pretrain step 3"), ([4, 22], "train step 23"), ([48], "45")],
)
def test_an_interrupted_run_ends_exactly_as_a_whole_one(
    store, whole, interrupted, caplog, stretches, place
):
    state = [interrupted(steps) for steps in stretches][-1]
    caplog.set_level(logging.INFO, "condt")
    caplog.clear()
    assert_same(Trainer(RUN, store, CPU, state).train(), whole)
    assert caplog.messages[0].startswith("Resuming") and caplog.messages[0].endswith(place)
    assert not any(line.startswith("pretrain step 1/") for line in caplog.messages)


def test_a_cut_off_state_starts_again(store, whole, interrupted, caplog):
    state = interrupted(5)
    state.write_bytes(state.read_bytes()[:-9])
    assert_same(Trainer(RUN, store, CPU, state).train(), whole)
    assert "starts again" in caplog.text


def test_a_state_of_other_episodes_is_not_used(interrupted, tmp_path):
    other = make_store(tmp_path / "other", random_episodes(seed=1))
    assert_same(Trainer(RUN, other, CPU, interrupted(5)).train(), Trainer(RUN, other, CPU).train())


def test_a_run_that_moves_to_other_hardware_names_both(store, interrupted, monkeypatch):
    state = interrupted(47)
    monkeypatch.setattr("condt.training.devices.precision_on", lambda *_: "bf16")
    assert Trainer(RUN, store, CPU, state).train().header.training.machine.precision == (
        "fp32 + bf16"
    )
