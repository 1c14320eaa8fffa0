"""The result of one run: all that a report may show. docs/formats.md describes the file."""

import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal, Self

from pydantic import Field

from condt.errors import InputError
from condt.files import atomic, reading
from condt.runs.behaviour import Behaviour
from condt.runs.run import Run
from condt.schema import Record, parse
from condt.version import Revisions

FORMAT = 1
# Raise it when a user's file is read otherwise. Older stores and results are then checked again.
READER = 2
PLACEHOLDERS = "final observations left out as placeholders"  # a key of `changes`
UNRECORDED = "not recorded"  # for older results, which have no digest of the code


class DataSummary(Record):
    """Atari's returns here are sums of clipped rewards."""

    digest: str  # SHA-256 of the stored episodes
    episodes: int
    steps: int
    longest: int
    return_mean: float
    return_min: float
    return_max: float
    return_p90: float
    # What the import changed or dropped, and how often. None if an older condt built the store.
    changes: dict[str, int] | None = None
    reader: int = 1  # the READER that built the store

    @property
    def changes_in_words(self) -> str:
        return "; ".join(f"{change}: {count:,}" for change, count in (self.changes or {}).items())

    def __eq__(self, other: object) -> bool:
        """The same episodes are the same data, whether or not their import left a record."""
        unrecorded = {"changes": None, "reader": None}
        return (
            isinstance(other, DataSummary) and dict(self) | unrecorded == dict(other) | unrecorded
        )


class Machine(Record):
    device: str  # the model of the CPU or the GPU
    precision: str
    versions: dict[str, str]
    code: str | None = None  # a digest of condt's source, where it decides results
    commit: str | None = None  # if condt ran from a git checkout
    files: dict[str, str] | None = None  # a digest of each local file that a user's class read


class LossPoint(Record):
    """Mean losses over the steps since the previous point."""

    phase: Literal["pretrain", "train"]
    step: int
    action: float | None = None
    contrast: float | None = None
    held_out: float | None = None  # the action loss on held-out episodes, at this step
    objectives: dict[str, float] = Field(default_factory=dict)  # their losses, before weighting


class Training(Record):
    parameters: int  # of the saved model, which lacks the contrastive loss's own layers
    losses: list[LossPoint]
    # Effective rank of the state embeddings: "initial", "pretrained" if it applies, and "final".
    ranks: dict[str, float]
    diverged: bool  # a loss or a weight stopped being finite, and training ended there
    seconds: float  # pre-training included
    pretrain_seconds: float
    machine: Machine


class Episodes(Record):
    """Episodes with one target. Episode i has the same start for all methods of one seed."""

    target: float
    returns: Annotated[list[float], Field(min_length=1)]  # raw
    lengths: list[int]
    clipped_returns: list[float] | None = None  # Atari only: in the units of the data

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)


class CurvePoint(Record):
    step: int
    episodes: Episodes


class Embedding(Record):
    # (bins, bins) mean cosine similarity of two different steps; None where there is no such pair.
    similarity: list[list[float | None]]
    points: list[tuple[float, float]]  # the first two principal components of unit-length vectors


class Probe(Record):
    """The state and action embeddings, joined, as they enter the transformer before time."""

    edges: list[float]  # of the equal-width bins of return-to-go
    point_bins: list[int]  # the bin of each of the embeddings' points
    trained: Embedding
    untrained: Embedding


class Evaluation(Record):
    final: Episodes  # the headline: the last model, at the target fixed in advance
    # Atari only, beside a headline that subtracts raw rewards: the data's best return as the
    # target, less clipped rewards.
    consistent: Episodes | None = None
    curve: list[CurvePoint]  # ends with the last model
    sweep: list[Episodes]  # targets are in the units of the data, so Atari's are clipped
    probe: Probe | None  # None for an external baseline, which has no curve or sweep either
    seconds: float | None  # None if the baseline's own rule evaluated it
    machine: Machine
    # A digest for each local module that a custom environment loaded.
    environment_code: dict[str, str] | None = None
    behaviour: Behaviour | None = None  # of a custom environment


class Result(Record):
    format: int = FORMAT
    revisions: Revisions  # the run's, which older results have only here
    run: Run
    data: DataSummary
    training: Training | None  # None for an external baseline
    evaluation: Evaluation | None  # None if the run diverged

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(self.model_dump_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            content = path.read_bytes()
        try:
            data = json.loads(content)
            found = int(data["format"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise InputError(f"{path} is not a whole result. Delete it to run it again.") from None
        if found != FORMAT:
            raise InputError(f"{path} has format {found}; this condt reads {FORMAT}. Upgrade it.")
        try:
            return parse(cls, data, path)
        except InputError as error:
            # On one line, which is all that `condt status` and the workflow's last words show.
            faults = "; ".join(line.strip(" .") for line in str(error).splitlines()[1:4])
            if "Unknown" in faults:
                raise InputError(
                    f"{path} holds what this condt does not know ({faults}). If a later condt "
                    "wrote it, upgrade. If not, move it away to run it again."
                ) from None
            raise InputError(
                f"{path} is not a whole result ({faults}). Delete it to run it again."
            ) from None


def versions(*packages: str) -> dict[str, str]:
    """Those of the packages that are installed: a bare GPU machine may run from a plain copy."""
    found = {}
    for package in packages:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
