"""A file that the user provides."""

from pathlib import Path

from condt.config.sources import FileSource, MinariSource
from condt.errors import InputError


def verified(source: FileSource | MinariSource, data_dir: Path) -> Path:
    path = source.locate(data_dir)
    if source.sha256 and (found := source.checksum(data_dir)) != source.sha256:
        raise InputError(
            f"{path} has SHA-256 {found}, but its task expects {source.sha256}. "
            "Use the right file, or give this one a task of its own in config/tasks."
        )
    return path
