"""Replay is streamed in, stored as single frames, and stacked only for a batch.

https://github.com/google-research/batch_rl/issues/10
"""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.steps import StepTable
from condt.data.store import Store, write_store
from support import loopback
from tests.builders import random_episodes

FRAME_BYTES = 84 * 84
GAME = loopback.made_up_episode("pong", 20, np.random.default_rng(0))


def peak_of(work):
    """Bytes that Python and NumPy held at once."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def dopamine(folder, host):
    rows, ends = loopback.end_to_end([loopback.padded(GAME)] * 200)
    loopback.write_checkpoint(folder, 0, rows, ends)
    return {"kind": "dopamine", "path": ".", "checkpoints": 1}


def unplugged(folder, host):
    loopback.serve_shards(host, "pong", [loopback.shard_of([loopback.features_of(GAME)] * 6)] * 50)
    return {"kind": "rl-unplugged"}


@pytest.mark.parametrize("source", [dopamine, unplugged])
def test_an_import_holds_a_small_part_of_its_frames_at_once(tmp_path, host, source):
    task, path = Task(env="pong", source=source(tmp_path, host) | {"steps": 4000}), tmp_path / "s"
    episodes = episodes_of(task, tmp_path)  # which imports the reader
    assert peak_of(lambda: write_store(path, episodes)) < 4000 * FRAME_BYTES / 5
    assert (path / "observations.bin").stat().st_size == 4000 * FRAME_BYTES


def private_bytes():
    """This process's own memory, torch's included, without the files that it maps."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("RssAnon:")[2].split()[0])


def test_training_copies_no_frames_but_a_batchs(tmp_path):
    write_store(tmp_path / "store", random_episodes("pong", [1000] * 15))
    before = private_bytes()
    table = StepTable(Store(tmp_path / "store"))
    assert table[torch.arange(8)].observations.shape == (8, 4, 84, 84)
    assert private_bytes() - before < 15_000 * FRAME_BYTES / 5
