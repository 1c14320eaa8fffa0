"""The changes that a task may make to the episodes of any source."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

import numpy as np

from condt.config.tasks import Fraction
from condt.data.store import Episode
from condt.identity import derive_seed


def delay_rewards(episode: Episode) -> Episode:
    rewards = np.zeros(len(episode.rewards), np.float32)
    rewards[-1] = _return(episode)
    return episode._replace(rewards=rewards)


def take_fraction(episodes: Iterable[Episode], fraction: Fraction) -> Iterator[Episode]:
    """In their own order. They wait on disk until all are known, as Atari's would fill memory."""
    with TemporaryFile() as file:
        ranks, places = [], []
        for index, episode in enumerate(episodes):
            # Lots are hashes, because NumPy does not promise the same draws in every release.
            lot = derive_seed("fraction", fraction.seed, index)
            ranks.append((-_return(episode) if fraction.best else 0, lot, index))
            places.append((file.tell(), episode.terminated))
            for column in episode[:3]:
                np.save(file, column)
        count = max(1, int(fraction.size * len(ranks) + 0.5))
        for index in sorted(index for *_, index in sorted(ranks)[:count]):
            start, terminated = places[index]
            file.seek(start)
            yield Episode(np.load(file), np.load(file), np.load(file), terminated)


def _return(episode: Episode) -> float:
    """As the store will count it."""
    return float(episode.rewards.astype(np.float32).sum(dtype=np.float64))
