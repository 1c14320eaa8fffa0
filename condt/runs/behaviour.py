"""The record of a custom environment's seeded rollouts, which evaluation/behaviour.py plays."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from condt.files import atomic
from condt.schema import Record

# A weighted sum, the sum of its terms' magnitudes, and its range over repeated plays. A hash would
# change with another processor's rounding.
Total = tuple[float, float, float]
TOLERANCE = 1e-4  # as a fraction of the magnitudes


class Behaviour(Record):
    processor: str
    repeats: bool  # the same seed and actions give the same episode
    episodes: list[list[tuple[Total, Total]]]  # each stretch's observations and rewards

    def matches(self, other: "Behaviour") -> bool:
        for episode in zip(self.episodes, other.episodes, strict=False):
            for index, stretches in enumerate(zip(*episode, strict=False)):
                observations, rewards = zip(*stretches, strict=True)
                drifted = not _close(*observations, tolerance=TOLERANCE / 100)
                if index and drifted and self.processor != other.processor:
                    break  # a chaotic simulator magnifies rounding, so the rest says nothing
                if not (_close(*observations) and _close(*rewards)):
                    return False
        return True

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError):  # it is only a cache
            return cls.model_validate_json(path.read_bytes())
        return None


def _close(a: Total, b: Total, tolerance: float = TOLERANCE) -> bool:
    return abs(a[0] - b[0]) <= tolerance * max(a[1], b[1]) + a[2] + b[2] + 1e-9
