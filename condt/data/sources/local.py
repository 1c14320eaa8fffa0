"""A file that the user provides."""

import logging
from pathlib import Path

from condt.spec.errors import InputError
from condt.spec.sources import FileSource, MinariSource
from condt.spec.tasks import Task

logger = logging.getLogger(__name__)


def verified(source: FileSource | MinariSource, data_dir: Path) -> Path:
    path = source.locate(data_dir)
    if source.sha256 and (found := source.checksum(data_dir)) != source.sha256:
        raise InputError(
            f"{path} has SHA-256 {found}, but its task expects {source.sha256}. "
            "Use the right file, or give this one a task of its own in config/tasks."
        )
    return path


def located(task: Task, source: FileSource | MinariSource, data_dir: Path) -> Path:
    path = verified(source, data_dir)
    if source.sha256 and not source.reread and task.was_misread(data_dir):
        logger.warning(
            f"{path} is not read as condt's first release read it, so its runs have new "
            "identities. To plan and report them without the file, add 'reread: true' beside the "
            "task's 'sha256'."
        )
    return path
