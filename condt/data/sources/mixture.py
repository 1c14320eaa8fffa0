"""A fixed draw of episodes from several D4RL files."""

from collections.abc import Iterator
from pathlib import Path

from condt.data.sources.d4rl import obtain
from condt.data.sources.hdf5 import read_episodes
from condt.data.store import Episode
from condt.spec.environments import Environment
from condt.spec.errors import InputError
from condt.spec.identity import derive_seed
from condt.spec.sources import MixtureSource


def mix(source: MixtureSource, env: Environment, data_dir: Path) -> Iterator[Episode]:
    """Part after part, each in its file's order."""
    for part in source.parts:
        episodes = list(read_episodes(obtain(part.source, data_dir), env))
        if len(episodes) < part.episodes:
            raise InputError(
                f"The mixture takes {part.episodes:,} episodes of {part.source.dataset}, which "
                f"has {len(episodes):,}. Lower 'episodes' in config/tasks."
            )
        # Lots are hashes, because NumPy does not promise the same draws in every release.
        lots = [
            (derive_seed("mixture", source.seed, part.source.sha256, index), index)
            for index in range(len(episodes))
        ]
        for index in sorted(index for _, index in sorted(lots)[: part.episodes]):
            yield episodes[index]
