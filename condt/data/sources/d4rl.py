"""Official D4RL files and their slices, from a local copy with the right checksum or a download."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO

import h5py

from condt.config.sources import D4RLSource, ReplicaSource
from condt.data.sources.download import CorruptData, download, download_lock, mirrors
from condt.data.sources.local.file import read_official, verified_path
from condt.data.sources.local.reader import StepReader
from condt.data.store import Episode
from condt.errors import InputError
from condt.files import in_units
from condt.identity import derive_seed, sha256_of

_COPY = "datasets/imone/D4RL/resolve/9ed58d8a76c12f4c1cb5db51fa71389e703d2ec5/{file}"
_ORIGINAL = "rail.eecs.berkeley.edu/datasets/offline_rl/{folder}/{file}"
MIRRORS = (
    f"http://{_ORIGINAL}",
    f"https://huggingface.co/{_COPY}",  # second, so that a dead original costs one timeout
    f"https://{_ORIGINAL}",
    f"https://hf-mirror.com/{_COPY}",
)
_TFDS = "tensorflow/datasets/37324c6294742f4c2c92717419a945fa6f1c1c82/tensorflow_datasets/d4rl"
SLICE_MIRRORS = (f"https://raw.githubusercontent.com/{_TFDS}/{{folder}}/dummy_data/{{file}}",)

logger = logging.getLogger(__name__)


def read_d4rl(
    env: str, source: D4RLSource, data_dir: Path, changes: Counter[str] | None = None
) -> Iterator[Episode]:
    path = obtain(source, data_dir)
    reader = StepReader(env, changes=changes)
    if not source.checksum:
        reader.count(f"file without a pinned checksum, with SHA-256 {sha256_of(path)}", 1)
    return read_official(path, reader, source.ends)


def sample_d4rl(
    env: str, source: D4RLSource, count: int, seed: int, data_dir: Path, changes: Counter[str]
) -> Iterator[Episode]:
    """`count` episodes without replacement, in the file's order."""
    own = Counter[str]()
    episodes = list(read_d4rl(env, source, data_dir, own))
    changes.update({f"{change}, in all of {source.dataset}": n for change, n in own.items()})
    if len(episodes) < count:
        raise InputError(
            f"The mixture takes {count:,} episodes of {source.dataset}, which has "
            f"{len(episodes):,}. Lower 'episodes' in config/tasks."
        )
    # Order by hash, which is stable across NumPy versions.
    order = sorted(
        range(len(episodes)), key=lambda index: derive_seed("mixture", seed, source.sha256, index)
    )
    for index in sorted(order[:count]):
        yield episodes[index]


def obtain(source: D4RLSource, data_dir: Path) -> Path:
    """The path of the verified file. A file with another checksum is left as it is."""
    usual, cached, spare = source.places(data_dir)
    file = _HostedFile(source.file, source.bytes, source.checksum, "CONDT_D4RL_MIRRORS", MIRRORS)
    hint = _replica_hint(source.dataset)
    return file.find([usual, cached, spare]) or file.fetch(source.folder, [usual, spare], hint)


def obtain_slice(source: ReplicaSource, data_dir: Path) -> Path:
    """The path of the file that holds a replica's policy."""
    if not (source.download and source.sha256):
        return verified_path(source.file(), data_dir)
    places = source.places(data_dir)
    size = source.download.bytes
    file = _HostedFile(source.path.name, size, source.sha256, "CONDT_SLICE_MIRRORS", SLICE_MIRRORS)
    return file.find(places) or file.fetch(source.download.folder, places[-1:])


def _replica_hint(dataset: str) -> str:
    """No mirror is known to have the Adroit v0 files, and their host has been down for days."""
    adroit = re.fullmatch(r"(pen|hammer|relocate)-\w+-v0", dataset)
    if not adroit:
        return ""
    return (
        f"\nOr run {adroit[1]}-mixture on a replica. A replica is regenerated data, not the "
        "original, and the report marks it so:\n"
        f"  snakemake --cores 8 all --config suite=replica tasks={adroit[1]}-mixture-replica"
    )


def _is_whole_hdf5(file: BinaryIO) -> bool:
    """HDF5's header states the file's length, so a truncated file does not open."""
    try:
        h5py.File(file).close()
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class _HostedFile:
    name: str
    size: int
    sha256: str | None  # if None, any whole HDF5 file passes
    variable: str  # the environment variable that replaces `hosts`
    hosts: tuple[str, ...]

    def find(self, places: list[Path]) -> Path | None:
        for path in filter(Path.is_file, places):
            if self._matches(path):
                return path
            cause = "its SHA-256 differs" if self.sha256 else "it is not a whole HDF5 file"
            logger.warning("Not using %s, because %s.", path, cause)
        return None

    def fetch(self, folder: str, targets: list[Path], hint: str = "") -> Path:
        """Download to the first of `targets` that does not exist."""
        with download_lock(targets[0]):
            # Another job may have finished the download while this one waited.
            for target in targets:
                if not target.exists():
                    self._download(folder, target, hint)
                    return target
                if self._matches(target):
                    return target
        taken = " and ".join(map(str, targets))
        other = "a file with a different checksum" if self.sha256 else "a damaged file"
        raise InputError(f"Cannot download {self.name}: {other} exists at {taken}. Move it away.")

    def _matches(self, path: Path) -> bool:
        if self.sha256:
            return sha256_of(path) == self.sha256
        with path.open("rb") as file:
            return _is_whole_hdf5(file)

    def _check(self, file: BufferedReader) -> None:
        if self.sha256:
            found = hashlib.file_digest(file, "sha256").hexdigest()
            if found != self.sha256:
                raise CorruptData(f"wrong checksum: SHA-256 {found}")
        elif not _is_whole_hdf5(BytesIO(file.read())):
            raise CorruptData("it is not a whole HDF5 file")

    def _download(self, folder: str, target: Path, hint: str) -> None:
        hosts = list(self.hosts)
        if not self.sha256:  # only TLS protects the file, so plain http comes last
            hosts.sort(key=lambda url: url.startswith("http:"))
        urls = mirrors(self.variable, hosts, folder=folder, file=self.name)
        pin = f" ({self.size:,} bytes, SHA-256 {self.sha256})" if self.sha256 else ""
        advice = (
            f"Run again to resume, or get the file elsewhere{pin} and put it at "
            f"{target.absolute()}. {self.variable} names other hosts."
        )
        logger.info("Downloading %s (%s)", self.name, in_units(self.size))
        download(urls, target, self._check, advice + hint, self.size if self.sha256 else None)
        logger.info("Downloaded and verified %s" if self.sha256 else "Downloaded %s", target)
