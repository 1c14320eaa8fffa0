"""The held-out loss, and TensorBoard's files."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from condt.data.steps import StepTable
from condt.data.store import Episode
from condt.errors import InputError
from condt.training.metrics import held_out_episodes
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_a_part_of_a_table_is_the_table_of_those_episodes(tmp_path, env):
    episodes = list(random_episodes(env))
    part = StepTable(make_store(tmp_path / "all", episodes)).subset(torch.tensor([0, 1, 1, 0]) > 0)
    alone = StepTable(make_store(tmp_path / "some", episodes[1:3]))
    assert len(part) == len(alone)
    torch.testing.assert_close(part[torch.arange(17)], alone[torch.arange(17)])


def test_held_out_episodes_are_measured_and_never_trained_on(tmp_path):
    """Their actions are the opposite of the others', so the error on them nears 1."""
    run = make_run(training={"held_out": 0.25, "steps": 100, "rate": 0.01})
    held = held_out_episodes(run, make_store(tmp_path / "sizes", random_episodes(lengths=[3] * 8)))
    episodes = (Episode(np.ones((3, 11)), np.full((3, 3), h - 0.5), np.ones(3)) for h in held)
    last = Trainer(run, make_store(tmp_path / "store", episodes), CPU).train().header.training
    assert held.sum() == 2
    assert last.losses[-1].action < 0.01
    assert last.losses[-1].held_out == pytest.approx(1, abs=0.1)


def test_something_must_be_left_to_train_on(tmp_path):
    store = make_store(tmp_path / "store", random_episodes())
    with pytest.raises(InputError, match="leaves none"):
        Trainer(make_run(training={"held_out": 0.9}), store, CPU)


def test_tensorboard_reads_the_results_losses(tmp_path):
    run = make_run("condt", contrast={"schedule": "pretrain"})
    store = make_store(tmp_path / "store", random_episodes())
    losses = Trainer(run, store, CPU, events=tmp_path / "events").train().header.training.losses
    read = EventAccumulator(str(tmp_path / "events")).Reload()
    found = [*read.Scalars("pretrain/contrast_loss"), *read.Scalars("train/action_loss")]
    assert [one.step for one in found] == [point.step for point in losses]
    assert [one.value for one in found] == pytest.approx([p.action or p.contrast for p in losses])
