"""DQN replay from RL Unplugged's ordered episodes: only the start of each shard is fetched."""

import shutil
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from condt.config.sources import UnpluggedSource
from condt.data.sources.download import CorruptData, download, download_lock, mirrors
from condt.data.sources.dqn_replay import Segment, first_episodes, format_error, sample_checkpoints
from condt.data.sources.local.arrays import refuse_other_contents
from condt.data.sources.tfrecord import Example, read_examples
from condt.data.store import Episode
from condt.envs.environment import FRAME, environment
from condt.errors import InputError

MIRRORS = ("https://storage.googleapis.com/rl_unplugged/atari_episodes_ordered/{file}",)
PER_STEP = {"observations": bytes, "actions": int, "clipped_rewards": float, "discounts": float}


def read_unplugged(
    game: str, source: UnpluggedSource, data_dir: Path, changes: Counter[str]
) -> Iterator[Episode]:
    """Downloads are kept until the last episode has been read, so that a retry resumes."""
    fetched = source.fetched(game, data_dir)

    def read_shard(index: int, quota: int) -> Iterator[Episode]:
        shard = source.shard(game, index)
        placed = source.placed(game, index, data_dir)
        path = placed if placed.is_file() else fetched / placed.name
        if not path.is_file():
            _fetch(shard, path, placed, game, quota, source.early_rewards)
        try:
            with path.open("rb") as file:
                yield from read_shard_start(file, quota, game, path, changes, source.early_rewards)
        except CorruptData as error:
            refuse_other_contents(path, "shard")
            raise InputError(
                f"{path} cannot give its {quota:,} steps: {error}. Replace it with more of the "
                "shard, or remove it to have it downloaded."
            ) from None

    with download_lock(fetched):
        yield from sample_checkpoints(game, source.steps, source.shards(game), read_shard)
        shutil.rmtree(fetched, ignore_errors=True)


def read_shard_start(
    file: BinaryIO,
    quota: int,
    game: str,
    origin: Path | str,
    changes: Counter[str] | None = None,
    early: bool = True,
) -> Iterator[Episode]:
    env = environment(game)
    changes = Counter() if changes is None else changes
    records = enumerate(read_examples(file))
    segments = (_segment(example, origin, early, first=index == 0) for index, example in records)
    for episode in first_episodes(segments, quota, env, origin, changes):
        # Only the 21st point ends Pong before the step limit, so it proves the alignment.
        if game == "pong" and len(episode.rewards) < env.step_limit and not episode.rewards[-1]:
            sign = "a finished game of Pong would not score on its last action"
            raise _misaligned(origin, early, sign)
        if early:
            changes["steps with the reward moved a row later"] += len(episode.rewards)
        yield episode


def _fetch(shard: str, target: Path, placed: Path, game: str, quota: int, early: bool) -> None:
    def check(file: BinaryIO) -> None:
        deque(read_shard_start(file, quota, game, f"RL Unplugged's {shard}", early=early), maxlen=0)

    hint = (
        f"Run again to resume, or get the shard elsewhere and put it at {placed.absolute()}; its "
        "start is enough. CONDT_RLU_MIRRORS names other hosts. If you hold DQN replay's original "
        "files, a task like pong-dopamine reads them: see docs/downloads.md."
    )
    download(mirrors("CONDT_RLU_MIRRORS", MIRRORS, file=shard), target, check, hint)


def _segment(example: Example, origin: Path | str, early: bool, first: bool) -> Segment:
    for name, kind in (PER_STEP | {"clipped_episode_return": float}).items():
        if not example.get(name) or not isinstance(example[name][0], kind):
            raise format_error(origin, f"a record has no '{name}' of type {kind.__name__}")
    lengths = {name: len(example[name]) for name in PER_STEP}
    if len(set(lengths.values())) > 1:
        raise format_error(origin, f"a record's lists differ in length, {lengths}")
    terminals = np.array(example["discounts"]) == 0
    rewards = np.array(example["clipped_rewards"])
    total = rewards.sum()
    stated = example["clipped_episode_return"][0]
    # The first action's early reward is lost, but it can be other than 0 only in a shard's first
    # record, which may start in the middle of a game.
    if not first and abs(total - stated) > 1e-3:
        raise format_error(origin, f"a record's rewards sum to {total:g}, not its {stated:g}")
    if early:  # row t holds the reward of action t + 1
        if terminals[-1] and abs(rewards[-1]) > 0:
            raise _misaligned(origin, early, "a reward would come after the end of its game")
        rewards = np.append(0.0, rewards[:-1])

    frames = np.empty((len(rewards), *FRAME), np.uint8)
    for row, png in enumerate(example["observations"]):
        frame = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED) if png else None
        if frame is None or (frame.shape, frame.dtype) != (FRAME, np.uint8):
            raise format_error(origin, "an observation is not an 84×84 grey PNG")
        frames[row] = frame
    return Segment(frames, np.array(example["actions"]), rewards, terminals)


def _misaligned(origin: Path | str, early: bool, sign: str) -> InputError:
    expected = "one row before its action" if early else "in its action's row"
    other = "false" if early else "true"
    return InputError(
        f"{origin} does not hold each reward {expected}: {sign}. Set 'early_rewards: {other}' in "
        "the source of every game from this host, and import Pong again. If that fails too, use "
        "another host (CONDT_RLU_MIRRORS) or a -dopamine task: see docs/data.md."
    )
