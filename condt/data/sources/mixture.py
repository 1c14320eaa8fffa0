"""A fixed draw of episodes from several D4RL files or replicas."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from condt.config.sources import D4RLSource, MixturePart, MixtureSource
from condt.data.sources.d4rl import obtain
from condt.data.sources.file import read_d4rl
from condt.data.store import Episode
from condt.envs.environment import environment
from condt.errors import InputError
from condt.identity import derive_seed


def mix(env: str, source: MixtureSource, data_dir: Path, cores: int) -> Iterator[Episode]:
    """Part after part. Every replica's policy is checked before the first is played."""
    return chain(*(_episodes(env, part, source.seed, data_dir, cores) for part in source.parts))


def _episodes(
    env: str, part: MixturePart, seed: int, data_dir: Path, cores: int
) -> Iterator[Episode]:
    if isinstance(part.source, D4RLSource):
        return _draw(env, part.source, part.episodes or 0, seed, data_dir)
    from condt.data.sources.replica import replicate  # imports the simulators

    return replicate(
        env, part.source.model_copy(update={"seed": part.source.seed + seed}), data_dir, cores
    )


def _draw(env: str, file: D4RLSource, count: int, seed: int, data_dir: Path) -> Iterator[Episode]:
    """In the file's order."""
    episodes = list(read_d4rl(obtain(file, data_dir), environment(env)))
    if len(episodes) < count:
        raise InputError(
            f"The mixture takes {count:,} episodes of {file.dataset}, which has "
            f"{len(episodes):,}. Lower 'episodes' in config/tasks."
        )
    # Lots are hashes, because NumPy does not promise the same draws in every release.
    lots = [
        (derive_seed("mixture", seed, file.sha256, index), index) for index in range(len(episodes))
    ]
    for index in sorted(index for _, index in sorted(lots)[:count]):
        yield episodes[index]
