"""Our reader of RL Unplugged against that of TensorFlow Datasets."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_datasets.rl_unplugged import atari_utils, rlu_common
from tensorflow_datasets.rl_unplugged.rlu_atari_checkpoints_ordered import (
    RluAtariCheckpointsOrdered,
)

from condt.config.sources import UnpluggedSource
from condt.data.sources.unplugged import MIRRORS, read_shard_start
from condt.data.store import Episode
from conformance.peers import whole_games, write_shard
from support.loopback import assert_same_episodes, features_of, shard_of

GAMES = ["breakout", "qbert", "pong", "seaquest"]


def decoded_by_tfds(path):
    """The episodes that end in a terminal step. TFDS leaves their rewards one row early."""
    episodes = []
    for record in tf.data.TFRecordDataset(str(path), "GZIP").map(atari_utils.atari_example_to_rlds):
        steps = {name: column.numpy() for name, column in record["steps"].items()}
        frames = np.stack([tf.io.decode_png(png)[..., 0] for png in steps["observation"]])
        if steps["is_terminal"][-1]:
            episodes.append(Episode(frames, steps["action"], np.roll(steps["reward"], 1)))
    return episodes


@pytest.mark.parametrize("game", GAMES)
def test_both_decode_a_shard_that_tensorflow_wrote_alike(tmp_path, game):
    games = whole_games(game, 4)
    write_shard(tmp_path / "shard", games)
    # We leave out a shard's first record, which may begin in the middle of a game.
    expected = decoded_by_tfds(tmp_path / "shard")[1:]
    assert_same_episodes(expected, games[1:3])
    with (tmp_path / "shard").open("rb") as file:
        found = read_shard_start(file, sum(len(e.rewards) for e in expected), game, "shard")
        assert_same_episodes(found, expected)


def test_tfds_reads_the_shards_that_our_tests_write(tmp_path):
    games = whole_games("breakout", 2)
    (tmp_path / "shard").write_bytes(shard_of(map(features_of, games)))
    assert_same_episodes(decoded_by_tfds(tmp_path / "shard"), games)


@pytest.mark.parametrize("spelling", atari_utils._GAMES)
def test_shard_names(spelling):
    builder = RluAtariCheckpointsOrdered  # never built, which would ask the bucket for metadata
    config = builder.builder_configs[f"{spelling}_run_2"]
    prefix = atari_utils.file_prefix(builder._INPUT_FILE_PREFIX, config.run, config.game)
    theirs = rlu_common.get_files(prefix, atari_utils.num_shards(config.game, builder._SHARDS))
    source = UnpluggedSource(kind="rl-unplugged", steps=1, run=2)
    game = spelling.lower()
    shards = [source.shard(game, index) for index in range(source.shards(game))]
    ours = [MIRRORS[0].format(file=shard) for shard in shards]
    assert ours == [path.replace("gs://", "https://storage.googleapis.com/") for path in theirs]
