"""Every source yields episodes, and all end in the same store."""

from collections.abc import Iterator
from pathlib import Path
from typing import assert_never

from condt.config.sources import (
    CollectedSource,
    D4RLSource,
    DopamineSource,
    FileSource,
    MinariSource,
    MixtureSource,
    ReplicaSource,
    UnpluggedSource,
)
from condt.config.tasks import Task
from condt.data.sources.changes import delay_rewards, take_fraction
from condt.data.sources.file import read_d4rl, read_episodes
from condt.data.sources.local import verified
from condt.data.sources.minari import read_minari
from condt.data.store import Episode, digest_of
from condt.envs.environment import environment


def episodes_of(task: Task, data_dir: Path, cores: int = 1) -> Iterator[Episode]:
    """Only replicas use more than one core. The episodes are the same for any number."""
    episodes = _source_episodes(task, data_dir, cores)
    if task.fraction:
        episodes = take_fraction(episodes, task.fraction)
    return map(delay_rewards, episodes) if task.delayed_rewards else episodes


def current_digest(task: Task, data_dir: Path) -> str | None:
    """Of the episodes that a user's file gives now. None for other sources, or if it is absent."""
    source = task.source
    if isinstance(source, FileSource | MinariSource) and any(
        map(Path.exists, source.places(data_dir))
    ):
        return digest_of(episodes_of(task, data_dir))
    return None


def _source_episodes(task: Task, data_dir: Path, cores: int) -> Iterator[Episode]:
    source, name, facts = task.source, str(task.env), environment(task.env)
    match source:
        case D4RLSource():
            from condt.data.sources.d4rl import obtain

            return read_d4rl(obtain(source, data_dir), facts)
        case ReplicaSource():
            from condt.data.sources.replica import replicate

            return replicate(name, source, data_dir, cores)
        case MixtureSource():
            from condt.data.sources.mixture import mix

            return mix(name, source, data_dir, cores)
        case UnpluggedSource():
            from condt.data.sources.unplugged import read_unplugged

            return read_unplugged(name, source, data_dir)
        case DopamineSource():
            from condt.data.sources.dopamine import read_dopamine

            return read_dopamine(name, source, data_dir)
        case FileSource():
            return read_episodes(verified(source, data_dir), facts, source.keys, source.ends)
        case MinariSource():
            return read_minari(verified(source, data_dir), task.env)
        case CollectedSource():
            from condt.data.sources.collect import collect

            return collect(name, source)
    assert_never(source)
