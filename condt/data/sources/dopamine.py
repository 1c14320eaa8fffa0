"""DQN replay from Dopamine's checkpoints. Only the start of each frame file is decompressed."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from condt.config.sources import DopamineSource
from condt.data.sources.dqn_replay import (
    UNFINISHED,
    Segment,
    first_episodes,
    format_error,
    sample_checkpoints,
)
from condt.data.sources.local.arrays import refuse_other_contents
from condt.data.store import Episode
from condt.envs.environment import FRAME, FRAME_STACK, Environment, environment
from condt.errors import InputError

# Fits a truncated episode, which has no flag, and a whole one.
# Without this limit, a buffer with no flags would fill memory.
MAX_SEGMENT = 55_000
PADDING = FRAME_STACK - 1  # rows of zeros before each episode
# Marks the ring's cursor, so that the rows after it do not count as following an episode's end.
_BREAK = Segment(np.empty((0, *FRAME), np.uint8), np.empty(0), np.empty(0), np.empty(0, bool))


def read_dopamine(
    game: str, source: DopamineSource, data_dir: Path, changes: Counter[str]
) -> Iterator[Episode]:
    found = source.take_fingerprint(data_dir)
    if source.fingerprint not in (None, found):
        raise InputError(
            f"{data_dir / source.path} has fingerprint {found}, but its task expects "
            f"{source.fingerprint}. Use the right folder, or change the task in config/tasks."
        )

    def read(index: int, quota: int) -> Iterator[Episode]:
        return _read_checkpoint(source.files(index, data_dir), quota, environment(game), changes)

    yield from sample_checkpoints(f"{game} ({found})", source.steps, source.checkpoints, read)


def _read_checkpoint(
    files: dict[str, Path], quota: int, env: Environment, changes: Counter[str]
) -> Iterator[Episode]:
    segments = (_drop_truncated(segment, changes) for segment in _segments(files))
    return first_episodes(segments, quota, env, files["observation"], changes)


def _segments(files: dict[str, Path]) -> Iterator[Segment]:
    actions, rewards, terminals, added = (
        _array(files[name]) for name in ("action", "reward", "terminal", "add_count")
    )
    path = files["observation"]
    capacity = terminals.size
    if (
        not capacity
        or added.ndim
        or {actions.shape, rewards.shape, terminals.shape} != {(capacity,)}
    ):
        raise format_error(path, "its actions, rewards and terminals are not one number a row each")
    # The buffer is a ring: rows from the cursor on are older than those before it, or unwritten.
    written, cursor = min(int(added), capacity), int(added) % capacity
    ends = np.flatnonzero(terminals[:written]) + 1

    with _open_gzip(path) as file:
        np.lib.format.read_magic(file)
        if np.lib.format.read_array_header_1_0(file) != ((capacity, *FRAME), False, np.uint8):
            raise format_error(path, f"it is not {capacity:,} frames of 84×84 bytes")
        for start, end in pairwise(sorted({0, cursor, *ends.tolist()})):
            if start == cursor > 0:
                yield _BREAK
            if end - start > MAX_SEGMENT:
                raise format_error(path, f"{end - start:,} successive rows have no terminal flag")
            frames = np.empty((end - start, *FRAME), np.uint8)
            for frame in frames:  # gzip would hold a second copy of one large read
                if file.readinto(frame.data) < frame.size:
                    raise EOFError("it ends too early")
            yield Segment(frames, actions[start:end], rewards[start:end], terminals[start:end] != 0)


def _drop_truncated(segment: Segment, changes: Counter[str]) -> Segment:
    """A truncated episode has no flag: only the next episode's padding shows its end.

    Black frames in any other number, or with an action or a reward, are real steps.
    """
    black = ~segment.frames.any(axis=(1, 2))
    zero = segment.zero_rows()
    runs = np.flatnonzero(np.diff(black, prepend=False, append=False)).reshape(-1, 2)
    for start, end in runs[::-1]:
        if end - start == PADDING and zero[start:end].all() and end < len(zero):
            changes[UNFINISHED] += int(start)
            return segment.since(start)
    return segment


def _array(path: Path) -> np.ndarray:
    with _open_gzip(path) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        file.read()  # reaching the end makes gzip verify its checksum
    return array


@contextmanager
def _open_gzip(path: Path) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.open(path) as file:
            yield file
    except InputError:
        raise
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        refuse_other_contents(path, "gzipped array")
        raise InputError(f"{path} is not a whole gzipped array ({error}). Replace it.") from None
