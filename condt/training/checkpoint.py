"""What training writes: the final checkpoint, and the state from which a stopped run resumes.

Both are safetensors files with a format version, a JSON header and a checksum. docs/formats.md
describes them.
"""

import logging
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from condt.data.steps import DataSpec
from condt.errors import InputError
from condt.files import atomic, reading
from condt.models.model import DecisionTransformer
from condt.runs.inputs import Inputs, differing, present, recorded
from condt.runs.result import DataSummary, LossPoint, Machine, Training
from condt.runs.run import Run
from condt.schema import Record

CHECKPOINT_FORMAT, STATE_FORMAT = "1", "1"

logger = logging.getLogger(__name__)


class Header(Record):
    run: Run
    layout: DataSpec
    data: DataSummary
    training: Training
    snapshots: list[int]  # the training steps at which weights were kept

    @property
    def inputs(self) -> Inputs:
        return recorded(self.run, self.data, self.training)


@dataclass(frozen=True)
class Checkpoint:
    """A trained model and its earlier snapshots."""

    header: Header
    tensors: dict[str, Tensor]  # "<step>/<name>"; "fixed/<name>" for buffers that never changed

    def weights(self, step: int | None = None) -> dict[str, Tensor]:
        snapshot = strip_prefix(step or self.header.snapshots[-1], self.tensors)
        return strip_prefix("fixed", self.tensors) | snapshot

    def model(self, step: int | None = None) -> DecisionTransformer:
        """The model at one of its snapshots, by default the last, ready to evaluate."""
        model = DecisionTransformer(self.header.run.settings, self.header.layout, seed=0)
        model.load_state_dict(self.weights(step))
        return model.eval()

    def check_inputs(self, known: Inputs, fix: str = "Move it away to train it again.") -> None:
        """Refuse weights whose inputs differ from those here. `known` has the episodes'."""
        inputs = self.header.inputs
        for key in differing(inputs, known | present(inputs)):
            other = "other episodes" if key.kind == "episodes" else f"another {key}"
            raise InputError(
                f"The checkpoint {self.header.run.training_key} was trained on {other} than this "
                f"folder has. {fix}"
            )

    def save(self, path: Path) -> None:
        write_tensors(path, self.tensors, self.header.model_dump_json(), CHECKPOINT_FORMAT)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, header = read_tensors(path, "checkpoint", CHECKPOINT_FORMAT)
        try:
            return cls(Header.model_validate_json(header), tensors)
        except ValidationError:
            raise InputError(
                f"{path} has no header of a checkpoint that this condt knows. If a later condt "
                "wrote it, upgrade. If not, move it away to train again."
            ) from None

    @classmethod
    def of(cls, run: Run, path: Path) -> Self:
        """The checkpoint at `path`, if it is intact and holds this run's training."""
        checkpoint = cls.load(path)
        found = checkpoint.header.run
        if found.training_id != run.training_id:
            other = f"{found} with other settings or data" if str(found) == str(run) else found
            raise InputError(
                f"{path} holds the training of {other}, not of {run}. Move it away, and run the "
                "workflow to train the right one."
            )
        return checkpoint


class Progress(BaseModel):
    """The part of a training state that is not tensors."""

    digest: str  # of the episodes
    training_id: str | None = None  # older states have none
    phase: Literal["pretrain", "train"] | None = None
    step: int = 0  # updates done in that phase
    losses: list[LossPoint] = []
    ranks: dict[str, float] = {}
    seconds: dict[str, float] = {}  # by phase
    machines: list[Machine] = []  # more than one, if the run resumed elsewhere


def save_state(path: Path, progress: Progress, tensors: dict[str, Tensor]) -> None:
    write_tensors(path, tensors, progress.model_dump_json(), STATE_FORMAT)


def load_state(
    path: Path | None, digest: str, run: Run | None = None
) -> tuple[Progress, dict[str, Tensor]]:
    """The saved state if it is for this run and these episodes, or else a fresh start."""
    training_id = run.training_id if run else None
    if path and path.exists():
        with suppress(Damaged, ValidationError):
            tensors, header = read_tensors(path, "training state", STATE_FORMAT)
            progress = Progress.model_validate_json(header)
            if progress.digest == digest and progress.training_id in (None, training_id):
                progress.training_id = training_id
                logger.info(f"Resuming after {progress.phase} step {progress.step}")
                return progress, tensors
        logger.warning(
            f"{path} is damaged, or is for another run or dataset. Training starts again."
        )
    return Progress(digest=digest, training_id=training_id), {}


class Damaged(InputError):
    def __init__(self, path: Path, reason: object) -> None:
        super().__init__(f"{path} is damaged ({reason}). Delete it to train again.")


def write_tensors(path: Path, tensors: dict[str, Tensor], header: str, version: str) -> None:
    metadata = {"format": version, "header": header, "checksum": _checksum(tensors, header)}
    with atomic(path) as partial:
        # Not `save_file`, which hides a full disk in an error of its own.
        partial.write_bytes(save(tensors, metadata))


def read_tensors(path: Path, kind: str, version: str) -> tuple[dict[str, Tensor], str]:
    with reading(path):
        if not path.exists():
            raise InputError(f"There is no {kind} at {path}. Train this run first.")
        path.open("rb").close()  # safetensors reports an unreadable file as missing
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise Damaged(path, error) from None
        except RuntimeError as error:  # torch could not map it
            raise OSError(error) from None
    if metadata.get("format") != version or "header" not in metadata:
        raise InputError(
            f"{path} is not a condt {kind} of format {version}. If a later condt wrote it, upgrade."
        )
    # Older files have no checksum.
    if "checksum" in metadata and metadata["checksum"] != _checksum(tensors, metadata["header"]):
        raise Damaged(path, "its checksum is wrong")
    return tensors, metadata["header"]


def _checksum(tensors: dict[str, Tensor], header: str) -> str:
    crc = zlib.crc32(header.encode())
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


def add_prefix(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def strip_prefix(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors that have this prefix, without it."""
    start = f"{prefix}/"
    return {key.removeprefix(start): t for key, t in tensors.items() if key.startswith(start)}
