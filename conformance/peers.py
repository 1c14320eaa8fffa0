"""Games and files made by Dopamine and TensorFlow themselves."""

import numpy as np
import tensorflow as tf
from dopamine.discrete_domains.atari_lib import create_atari_environment
from dopamine.tf.replay_memory.circular_replay_buffer import OutOfGraphReplayBuffer

from condt.data.store import Episode
from condt.envs.environment import FRAME, FRAME_STACK


def dopamine_game(game):
    return create_atari_environment(game.capitalize(), sticky_actions=False)


def whole_games(game, count, seed=0):
    """Random play in Dopamine's environment, with clipped rewards."""
    env, rng = dopamine_game(game), np.random.default_rng(seed)
    episodes = []
    for _ in range(count):
        frame, over, rows = env.reset(), False, []
        while not over:
            action = int(rng.integers(env.action_space.n))
            following, reward, over, _ = env.step(action)
            rows.append((frame[..., 0], action, np.clip(reward, -1, 1)))
            frame = following
        episodes.append(Episode(*map(np.array, zip(*rows, strict=True))))
    return episodes


def save_buffer(folder, episodes, capacity):
    """Add the steps as Dopamine's DQN agent does, and save checkpoint 0."""
    buffer = OutOfGraphReplayBuffer(FRAME, FRAME_STACK, capacity, batch_size=1)
    for episode in episodes:
        for row, (frame, action, reward) in enumerate(zip(*episode[:3], strict=True)):
            buffer.add(frame, action, reward, row == len(episode.rewards) - 1)
    folder.mkdir(parents=True, exist_ok=True)
    buffer.save(str(folder), 0)


def write_shard(path, episodes):
    """With rewards one row early, and the last episode unfinished as at a checkpoint's end."""
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        for index, episode in enumerate(episodes):
            discounts = np.ones(len(episode.rewards))
            discounts[-1] = index == len(episodes) - 1
            rewards = np.append(episode.rewards[1:], 0)
            pngs = [tf.io.encode_png(frame[..., None]).numpy() for frame in episode.observations]
            features = {
                "checkpoint_idx": _integers([0]),
                "episode_idx": _integers([index]),
                "observations": tf.train.Feature(bytes_list=tf.train.BytesList(value=pngs)),
                "actions": _integers(episode.actions),
                "clipped_rewards": _floats(rewards),
                "unclipped_rewards": _floats(rewards),
                "discounts": _floats(discounts),
                "episode_return": _floats([episode.rewards.sum()]),
                "clipped_episode_return": _floats([episode.rewards.sum()]),
            }
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString(deterministic=True))


def _integers(values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _floats(values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))
