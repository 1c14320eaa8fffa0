"""Official D4RL files: a copy whose checksum holds, or else a download."""

import hashlib
import logging
from io import BufferedReader
from pathlib import Path

from condt.data.sources.download import Damaged, download, exclusively, mirrors
from condt.spec.errors import InputError
from condt.spec.identity import sha256_of
from condt.spec.sources import D4RLSource
from condt.spec.storage import in_units

_COPY = "datasets/imone/D4RL/resolve/9ed58d8a76c12f4c1cb5db51fa71389e703d2ec5/{file}"
MIRRORS = (
    "http://rail.eecs.berkeley.edu/datasets/offline_rl/{folder}/{file}",
    f"https://huggingface.co/{_COPY}",
    f"https://hf-mirror.com/{_COPY}",
)

logger = logging.getLogger(__name__)


def obtain(source: D4RLSource, data_dir: Path) -> Path:
    """The path of the verified file. A file with another checksum is left as it is."""
    usual, cached, spare = source.places(data_dir)
    for path in filter(Path.is_file, (usual, cached, spare)):
        if sha256_of(path) == source.sha256:
            return path
        logger.warning("%s is not %s: its SHA-256 differs. Not using it.", path, source.dataset)

    with exclusively(usual):
        # Another job may have finished the download while this one waited.
        for target in (usual, spare):
            if not target.exists():
                _download(source, target)
                return target
            if sha256_of(target) == source.sha256:
                return target
    raise InputError(f"Neither {usual} nor {spare} is {source.dataset}. Move one of them away.")


def _download(source: D4RLSource, target: Path) -> None:
    def check(file: BufferedReader) -> None:
        if (found := hashlib.file_digest(file, "sha256").hexdigest()) != source.sha256:
            raise Damaged(f"wrong checksum: SHA-256 {found}")

    urls = mirrors("CONDT_D4RL_MIRRORS", MIRRORS, folder=source.folder, file=source.file)
    by_hand = (
        f"Run again to resume, or get the file elsewhere ({source.bytes:,} bytes, SHA-256 "
        f"{source.sha256}) and put it at {target.absolute()}. CONDT_D4RL_MIRRORS names other hosts."
    )
    logger.info("Downloading %s (%s)", source.file, in_units(source.bytes))
    download(urls, target, check, by_hand, source.bytes)
    logger.info("Downloaded and verified %s", target)
