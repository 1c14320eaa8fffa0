"""An unfinished training, saved so that it can carry on. docs/formats.md describes the file."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from torch import Tensor

from condt.errors import InputError
from condt.runs.result import LossPoint, Machine
from condt.runs.run import Run
from condt.training.tensor_files import Damaged, read_tensors, write_tensors

FORMAT = "1"

logger = logging.getLogger(__name__)


def save_seconds() -> float:
    text = os.environ.get("CONDT_SAVE_SECONDS", "60")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"Set CONDT_SAVE_SECONDS to a number of seconds, not '{text}'.") from None


class Progress(BaseModel):
    """All of a training's state that is not a tensor."""

    digest: str  # of the episodes
    training_id: str | None = None  # older states have none
    phase: Literal["pretrain", "train"] | None = None
    step: int = 0  # updates done in that phase
    losses: list[LossPoint] = []
    ranks: dict[str, float] = {}
    seconds: dict[str, float] = {}  # by phase
    machines: list[Machine] = []  # more than one, if it carried on somewhere else


def save_state(path: Path, progress: Progress, tensors: dict[str, Tensor]) -> None:
    write_tensors(path, tensors, progress.model_dump_json(), FORMAT)


def load_state(
    path: Path | None, digest: str, run: Run | None = None
) -> tuple[Progress, dict[str, Tensor]]:
    """What was saved of this run on these episodes, or else a fresh start."""
    ours = run.training_id if run else None
    if path and path.exists():
        with suppress(Damaged, ValidationError):
            tensors, header = read_tensors(path, "training state", FORMAT)
            progress = Progress.model_validate_json(header)
            if progress.digest == digest and progress.training_id in (None, ours):
                progress.training_id = ours
                logger.info(f"Carrying on after {progress.phase} step {progress.step}")
                return progress, tensors
        logger.warning(f"{path} is damaged, or is of another run or data. Training starts again.")
    return Progress(digest=digest, training_id=ours), {}
