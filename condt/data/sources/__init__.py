"""A task's episodes: those of its source, after any changes that the task asks for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import assert_never

import numpy as np

from condt.config.sources import (
    CollectedSource,
    D4RLSource,
    DopamineSource,
    FileSource,
    MinariSource,
    MixturePart,
    MixtureSource,
    ReplaySource,
    ReplicaSource,
    UnpluggedSource,
)
from condt.config.tasks import Fraction, Task
from condt.data.sources.local.file import read_file, verified_path
from condt.data.sources.local.minari import read_minari
from condt.data.sources.local.reader import StepReader
from condt.data.store import Episode, digest_of
from condt.errors import InputError
from condt.identity import derive_seed


def episodes_of(
    task: Task, data_dir: Path, cores: int = 1, changes: Counter[str] | None = None
) -> Iterator[Episode]:
    """Only replicas use more than one core. The episodes are the same for any number.

    While they are read, `changes` counts what the import changes or drops.
    """
    episodes = _read_source(task, data_dir, cores, Counter() if changes is None else changes)
    if task.fraction:
        episodes = _take_fraction(episodes, task.fraction)
    return map(_delay_rewards, episodes) if task.delayed_rewards else episodes


def current_digest(task: Task, data_dir: Path, changes: Counter[str]) -> str | None:
    """The digest of the episodes in a user's file, or None if they cannot be read here."""
    assert isinstance(task.source, FileSource | MinariSource)
    try:
        verified_path(task.source, data_dir)
        StepReader(task.env)
    except InputError:  # the file or the simulator is absent, or another file is in its place
        return None
    return digest_of(episodes_of(task, data_dir, changes=changes))


def _read_source(
    task: Task, data_dir: Path, cores: int, changes: Counter[str]
) -> Iterator[Episode]:
    """Imports only the reader in use, because some load a simulator, OpenCV or an HTTP client."""
    source = task.source
    env = str(task.env)
    match source:
        case FileSource():
            reader = StepReader(task.env, source, changes)
            return read_file(verified_path(source, data_dir), source, reader)
        case MinariSource():
            return read_minari(
                verified_path(source, data_dir), StepReader(task.env, source, changes)
            )
        case D4RLSource():
            from condt.data.sources.d4rl import read_d4rl

            return read_d4rl(env, source, data_dir, changes)
        case ReplicaSource():
            from condt.data.sources.replica import replicate

            return replicate(env, source, data_dir, cores)
        case ReplaySource():
            from condt.behaviour.recording import Recording
            from condt.data.sources.replay import replay

            return replay(env, Recording.load(source.recording(env)))
        case MixtureSource():
            # A list, so that every replica's policy is checked before the first is rolled out.
            parts = [
                _read_part(env, part, source.seed, data_dir, cores, changes)
                for part in source.parts
            ]
            return chain(*parts)
        case UnpluggedSource():
            from condt.data.sources.unplugged import read_unplugged

            return read_unplugged(env, source, data_dir, changes)
        case DopamineSource():
            from condt.data.sources.dopamine import read_dopamine

            return read_dopamine(env, source, data_dir, changes)
        case CollectedSource():
            from condt.data.sources.collect import collect

            return collect(env, source)
    assert_never(source)


def _read_part(
    env: str, part: MixturePart, seed: int, data_dir: Path, cores: int, changes: Counter[str]
) -> Iterator[Episode]:
    """One part of a mixture, whose `seed` applies to every part."""
    if isinstance(part.source, D4RLSource):
        from condt.data.sources.d4rl import sample_d4rl

        return sample_d4rl(env, part.source, part.episodes or 0, seed, data_dir, changes)
    from condt.data.sources.replica import replicate

    reseeded = part.source.model_copy(update={"seed": part.source.seed + seed})
    return replicate(env, reseeded, data_dir, cores)


def _delay_rewards(episode: Episode) -> Episode:
    rewards = np.zeros(len(episode.rewards), np.float32)
    rewards[-1] = _return(episode)
    return episode._replace(rewards=rewards)


def _take_fraction(episodes: Iterable[Episode], fraction: Fraction) -> Iterator[Episode]:
    """Keeps their order. They are buffered on disk, because Atari's would fill memory."""
    with TemporaryFile() as file:
        ranks = []
        saved = []
        for index, episode in enumerate(episodes):
            # Order by hash, which is stable across NumPy versions.
            tiebreak = derive_seed("fraction", fraction.seed, index)
            ranks.append((-_return(episode) if fraction.best else 0, tiebreak, index))
            saved.append((file.tell(), episode.terminated, episode.final is not None))
            for column in (*episode[:3], 0 if episode.final is None else episode.final):
                np.save(file, column)
        count = max(1, int(fraction.size * len(ranks) + 0.5))
        for index in sorted(index for *_, index in sorted(ranks)[:count]):
            offset, terminated, has_final = saved[index]
            file.seek(offset)
            observations, actions, rewards, final = (np.load(file) for _ in range(4))
            yield Episode(observations, actions, rewards, terminated, final if has_final else None)


def _return(episode: Episode) -> float:
    """Rounds the rewards as the store will."""
    return float(episode.rewards.astype(np.float32).sum(dtype=np.float64))
