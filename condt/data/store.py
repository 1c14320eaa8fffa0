"""The episode store: flat memory-mapped arrays in one folder. docs/formats.md has the layout."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import yaml

from condt.errors import InputError
from condt.files import atomic, reading
from condt.runs.result import READER, DataSummary

FORMAT = 1
MANIFEST = "manifest.yaml"
COLUMNS = ("observations", "actions", "rewards")  # those with a row for each step
ARRAYS = (*COLUMNS, "lengths", "terminated")
FINALS = ("finals", "has_final")  # outside the digest, and absent from older stores
CHUNK_BYTES = 1 << 22
# What a lost file, a short one or a garbled manifest raises. NumPy parses a type as Python.
DAMAGE_ERRORS = (FileNotFoundError, ValueError, LookupError, TypeError, SyntaxError, yaml.YAMLError)


class Episode(NamedTuple):
    """Row t holds an observation, the action taken in it, and the reward that followed."""

    observations: np.ndarray  # (T, O) floats, or (T, 84, 84) uint8 single frames
    actions: np.ndarray  # (T, A) floats, or (T,) integers
    rewards: np.ndarray  # (T,)
    terminated: bool = False  # rather than truncated
    final: np.ndarray | None = None  # the observation after the last step, if the source has it


def write_store(
    path: Path, episodes: Iterable[Episode], changes: Mapping[str, int] | None = None
) -> None:
    """Stream episodes to disk, holding one at a time. The folder appears only when complete.

    `changes` is read after the last episode, so their source may fill it meanwhile.
    """
    with atomic(path) as folder, ExitStack() as stack:
        folder.mkdir()
        files = {}
        layouts = {}
        digest = hashlib.sha256()
        checksums = dict.fromkeys(ARRAYS + FINALS, 0)
        for episode in episodes:
            arrays = _canonical(episode)
            seen = arrays["observations"]
            known = episode.final is not None
            arrays["finals"] = np.array([episode.final if known else seen[-1]], seen.dtype)
            arrays["has_final"] = np.array([known])
            for name, array in arrays.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.bin").open("wb"))
                    layouts[name] = {"dtype": array.dtype.str, "shape": [0, *array.shape[1:]]}
                layouts[name]["shape"][0] += len(array)  # type: ignore[index, operator]
                files[name].write(array.data)
                if name not in FINALS:
                    digest.update(array.data)
                checksums[name] = zlib.crc32(array.data, checksums[name])
        if not files:
            raise InputError(f"The source of {path.name} holds no finished episode.")
        manifest = {"format": FORMAT, "digest": digest.hexdigest(), "arrays": layouts}
        manifest |= {"built_as": path.name, "built_by": READER}
        manifest["changes"] = {change: int(n) for change, n in (changes or {}).items() if n}
        manifest["checksums"] = checksums | {MANIFEST: _checksum_of(manifest)}
        (folder / MANIFEST).write_text(yaml.safe_dump(manifest))


def digest_of(episodes: Iterable[Episode]) -> str:
    """The digest that a store of these episodes would record."""
    digest = hashlib.sha256()
    for episode in episodes:
        for array in _canonical(episode).values():
            digest.update(array.data)
    return digest.hexdigest()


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


def _checksum_of(manifest: dict[str, Any]) -> int:
    facts = [manifest[key] for key in ("arrays", "built_as", "digest")]
    if "changes" in manifest:
        facts.append(manifest["changes"])
    return zlib.crc32(json.dumps(facts, sort_keys=True).encode())


def _mapped(path: Path, manifest: dict[str, Any], name: str) -> np.ndarray:
    """Copy-on-write: torch wants a writable array, and the file stays as it is."""
    layout = manifest["arrays"][name]
    shape = tuple(layout["shape"])
    return np.asarray(np.memmap(path / f"{name}.bin", layout["dtype"], "c", 0, shape))


class Store:
    """N steps in E episodes, end to end. Concurrent runs share the pages of the files."""

    def __init__(self, path: Path) -> None:
        """Reads every byte once, to refuse a store that is damaged."""
        with reading(path):
            try:
                self._open(path)
            except InputError:
                raise
            except DAMAGE_ERRORS as error:
                raise InputError(
                    f"{path} is a damaged episode store ({error}). Delete it to build it again."
                ) from None

    @classmethod
    def in_cache(cls, path: Path) -> Self:
        """Refuses a store that was built for another dataset id than its folder's name has."""
        store = cls(path)
        if store.built_as and store.built_as.split("-")[-1] != path.name.split("-")[-1]:
            raise InputError(
                f"{path} holds the episodes of {store.built_as}. Move it away, and run the same "
                "command again to build the right one."
            )
        return store

    def _open(self, path: Path) -> None:
        manifest = yaml.safe_load((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{path} has format {manifest['format']}; this condt reads {FORMAT}. Upgrade it."
            )
        self.digest: str = manifest["digest"]
        self.built_as: str | None = manifest.get("built_as")  # older stores have none
        self.changes: dict[str, int] | None = manifest.get("changes")  # nor these
        self.reader: int = manifest.get("built_by", 1)
        self.observations = _mapped(path, manifest, "observations")  # (N, O) or (N, 84, 84)
        self.actions = _mapped(path, manifest, "actions")  # (N, A) or (N,)
        self.rewards = _mapped(path, manifest, "rewards")  # (N,)
        self.lengths = _mapped(path, manifest, "lengths")  # (E,)
        self.terminated = _mapped(path, manifest, "terminated")  # (E,)
        # (E, ...) each episode's `final`, or else its last observation; and (E,) which of the two.
        self.finals, self.has_final = (
            _mapped(path, manifest, name) if name in manifest["arrays"] else None for name in FINALS
        )
        rows = {len(self.observations), len(self.actions), len(self), int(self.lengths.sum())}
        if len(rows) > 1:
            raise ValueError("its files disagree on the count of steps")
        if "checksums" in manifest:
            names = ARRAYS if self.finals is None else ARRAYS + FINALS
            found = {name: zlib.crc32(getattr(self, name)) for name in names}
            for name, checksum in (found | {MANIFEST: _checksum_of(manifest)}).items():
                if checksum != manifest["checksums"][name]:
                    raise ValueError(f"the checksum of its {name} is wrong")
        elif digest_of(self._episodes()) != self.digest:  # older stores have no checksums
            raise ValueError("its episodes do not have its digest")

    def _episodes(self) -> Iterator[Episode]:
        for start, length, ended in zip(self.starts, self.lengths, self.terminated, strict=True):
            rows = slice(start, start + length)
            yield Episode(self.observations[rows], self.actions[rows], self.rewards[rows], ended)

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def starts(self) -> np.ndarray:
        """(E,) the row of each episode's first step."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def times(self) -> np.ndarray:
        """(N,) each step's index in its episode, from 0."""
        return np.arange(len(self)) - np.repeat(self.starts, self.lengths)

    @cached_property
    def remaining(self) -> np.ndarray:
        """(N,) the steps left in the episode, this one included."""
        return np.repeat(self.lengths, self.lengths) - self.times

    @cached_property
    def returns_to_go(self) -> np.ndarray:
        """(N,) float64: the rewards from each step, its own included, to its episode's end."""
        sums = self.rewards.astype(np.float64)
        longer = self.lengths > 1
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
            changes=self.changes,
            reader=self.reader,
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
    def observation_std(self) -> np.ndarray:
        """In chunks, because `std` would copy the whole array as float64."""
        chunks = np.array_split(self.observations, self.observations.nbytes // CHUNK_BYTES + 1)
        squares = sum(np.square(chunk - self.observation_mean).sum(axis=0) for chunk in chunks)
        return np.sqrt(squares / len(self))
