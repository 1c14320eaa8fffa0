"""A trained model and its earlier snapshots, in one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from condt.models.layout import Layout
from condt.models.model import DecisionTransformer
from condt.spec.errors import InputError
from condt.spec.files import atomic
from condt.spec.result import DataSummary, Training
from condt.spec.run import Run
from condt.spec.schema import Record

FORMAT = "1"


class Header(Record):
    run: Run
    layout: Layout
    data: DataSummary
    training: Training
    snapshots: list[int]  # the training steps at which weights were kept


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    tensors: dict[str, Tensor]  # "<step>/<name>" for weights; "fixed/<name>" for buffers

    def model(self, step: int | None = None) -> DecisionTransformer:
        """The model at one of its snapshots, by default the last, ready to evaluate."""
        groups = ("fixed/", f"{step or self.header.snapshots[-1]}/")
        state = {
            key.partition("/")[2]: tensor
            for key, tensor in self.tensors.items()
            if key.startswith(groups)
        }
        model = DecisionTransformer(self.header.run.settings, self.header.layout, seed=0)
        model.load_state_dict(state)
        return model.eval()

    def save(self, path: Path) -> None:
        metadata = {"format": FORMAT, "header": self.header.model_dump_json()}
        with atomic(path) as partial:
            save_file(self.tensors, partial, metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except FileNotFoundError:
            raise InputError(f"There is no checkpoint at {path}. Train this run first.") from None
        except (OSError, SafetensorError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it to train again.") from None
        if metadata.get("format") != FORMAT:
            raise InputError(
                f"{path} is not a condt checkpoint of format {FORMAT}. "
                "If a later condt wrote it, upgrade."
            )
        return cls(Header.model_validate_json(metadata["header"]), tensors)
