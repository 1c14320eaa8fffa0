"""A trained model and its earlier snapshots, in one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError
from torch import Tensor

from condt.data.steps import DataSpec
from condt.errors import InputError
from condt.models.model import DecisionTransformer
from condt.runs.result import DataSummary, Training
from condt.runs.run import Run
from condt.schema import Record
from condt.training.tensor_files import below, read_tensors, write_tensors

FORMAT = "1"


class Header(Record):
    run: Run
    layout: DataSpec
    data: DataSummary
    training: Training
    snapshots: list[int]  # the training steps at which weights were kept


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    tensors: dict[str, Tensor]  # "<step>/<name>"; "fixed/<name>" for buffers that never changed

    def model(self, step: int | None = None) -> DecisionTransformer:
        """The model at one of its snapshots, by default the last, ready to evaluate."""
        snapshot = below(step or self.header.snapshots[-1], self.tensors)
        model = DecisionTransformer(self.header.run.settings, self.header.layout, seed=0)
        model.load_state_dict(below("fixed", self.tensors) | snapshot)
        return model.eval()

    def save(self, path: Path) -> None:
        write_tensors(path, self.tensors, self.header.model_dump_json(), FORMAT)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, header = read_tensors(path, "checkpoint", FORMAT)
        try:
            return cls(Header.model_validate_json(header), tensors)
        except ValidationError:
            raise InputError(
                f"{path} has no header of a checkpoint that this condt knows. If a later condt "
                "wrote it, upgrade. If not, move it away to train again."
            ) from None

    @classmethod
    def of(cls, run: Run, path: Path) -> Self:
        """The checkpoint at `path`, if it is whole and holds this run's training."""
        checkpoint = cls.load(path)
        if (found := checkpoint.header.run).training_id != run.training_id:
            other = f"{found} with other settings or data" if str(found) == str(run) else found
            raise InputError(
                f"{path} holds the training of {other}, not of {run}. Move it away, and run the "
                "workflow to train the right one."
            )
        return checkpoint
