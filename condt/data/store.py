"""The episode store: flat memory-mapped arrays in one folder. docs/formats.md has the layout."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from condt.spec.errors import InputError
from condt.spec.files import atomic
from condt.spec.result import DataSummary

FORMAT = 1
MANIFEST = "manifest.yaml"
COLUMNS = ("observations", "actions", "rewards")  # those with a row for each step
CHUNK_BYTES = 1 << 22


class Episode(NamedTuple):
    """Row t holds an observation, the action taken in it, and the reward that followed."""

    observations: np.ndarray  # (T, O) floats, or (T, 84, 84) uint8 single frames
    actions: np.ndarray  # (T, A) floats, or (T,) integers
    rewards: np.ndarray  # (T,)
    terminated: bool = False  # it reached an end of its own, rather than being cut short


def write_store(path: Path, episodes: Iterable[Episode]) -> None:
    """Stream episodes to disk, holding one at a time. The folder appears only when whole."""
    with atomic(path) as folder, ExitStack() as stack:
        folder.mkdir()
        files, layouts, digest = {}, {}, hashlib.sha256()
        for episode in episodes:
            for name, array in _canonical(episode).items():
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.bin").open("wb"))
                    layouts[name] = {"dtype": array.dtype.str, "shape": [0, *array.shape[1:]]}
                layouts[name]["shape"][0] += len(array)  # type: ignore[index, operator]
                files[name].write(array.data)
                digest.update(array.data)
        if not files:
            raise InputError(f"The source of {path.name} holds no finished episode.")
        manifest = {"format": FORMAT, "digest": digest.hexdigest(), "arrays": layouts}
        (folder / MANIFEST).write_text(yaml.safe_dump(manifest))


def _canonical(episode: Episode) -> dict[str, np.ndarray]:
    """Fixed types, so that the same episodes give the same bytes from any source."""
    frames = episode.observations.ndim == 3
    discrete = episode.actions.ndim == 1
    return {
        "observations": np.ascontiguousarray(episode.observations, "u1" if frames else "<f4"),
        "actions": np.ascontiguousarray(episode.actions, "<i8" if discrete else "<f4"),
        "rewards": np.ascontiguousarray(episode.rewards, "<f4"),
        "lengths": np.array([len(episode.rewards)], "<i8"),
        "terminated": np.array([episode.terminated], bool),
    }


def _mapped(path: Path, manifest: dict[str, Any], name: str) -> np.ndarray:
    """Copy-on-write: torch wants a writable array, and the file stays as it is."""
    layout = manifest["arrays"][name]
    shape = tuple(layout["shape"])
    return np.asarray(np.memmap(path / f"{name}.bin", layout["dtype"], "c", 0, shape))


class Store:
    """N steps in E episodes, end to end. Concurrent runs share the pages of the files."""

    def __init__(self, path: Path) -> None:
        try:
            manifest = yaml.safe_load((path / MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise ValueError(f"it has format {manifest['format']}, not {FORMAT}")
            self.digest: str = manifest["digest"]
            self.observations = _mapped(path, manifest, "observations")  # (N, O) or (N, 84, 84)
            self.actions = _mapped(path, manifest, "actions")  # (N, A) or (N,)
            self.rewards = _mapped(path, manifest, "rewards")  # (N,)
            self.lengths = _mapped(path, manifest, "lengths")  # (E,)
            self.terminated = _mapped(path, manifest, "terminated")  # (E,)
            rows = {len(self.observations), len(self.actions), len(self), int(self.lengths.sum())}
            if len(rows) > 1:
                raise ValueError("its files disagree on the count of steps")
        except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            raise InputError(
                f"{path} is not a readable episode store ({error}). Delete it to build it again."
            ) from None

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def starts(self) -> np.ndarray:
        """(E,) the row of each episode's first step."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def times(self) -> np.ndarray:
        """(N,) each step's place in its episode, from 0."""
        return np.arange(len(self)) - np.repeat(self.starts, self.lengths)

    @cached_property
    def remaining(self) -> np.ndarray:
        """(N,) the steps left in the episode, this one included."""
        return np.repeat(self.lengths, self.lengths) - self.times

    @cached_property
    def returns_to_go(self) -> np.ndarray:
        """(N,) float64: the rewards from each step, its own included, to its episode's end."""
        sums, longer = self.rewards.astype(np.float64), self.lengths > 1
        for start, length in zip(self.starts[longer], self.lengths[longer], strict=True):
            backwards = sums[start : start + length][::-1]
            np.add.accumulate(backwards, out=backwards)
        return sums

    @cached_property
    def summary(self) -> DataSummary:
        returns = self.returns_to_go[self.starts]
        return DataSummary(
            digest=self.digest,
            episodes=len(self.lengths),
            steps=len(self),
            longest=self.lengths.max(),
            return_mean=returns.mean(),
            return_min=returns.min(),
            return_max=returns.max(),
            return_p90=np.percentile(returns, 90),
        )

    @cached_property
    def observation_mean(self) -> np.ndarray:
        if self.observations.dtype != np.uint8:
            return self.observations.mean(axis=0, dtype=np.float64)
        # 256 frames add up exactly in 16 bits, several times faster than in floats.
        total = np.zeros(self.observations.shape[1:], np.int64)
        for start in range(0, len(self), 256):
            total += self.observations[start : start + 256].sum(axis=0, dtype=np.uint16)
        return total / len(self)

    @cached_property
    def observation_deviation(self) -> np.ndarray:
        """In chunks, because `std` would copy the whole array as float64."""
        chunks = np.array_split(self.observations, self.observations.nbytes // CHUNK_BYTES + 1)
        squares = sum(np.square(chunk - self.observation_mean).sum(axis=0) for chunk in chunks)
        return np.sqrt(squares / len(self))
