"""One run: a task, a method and a seed, with all that decides its result."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from condt.config.roles import ACTING, ROLES
from condt.config.settings import Settings
from condt.config.tasks import Dataset
from condt.config.values import rename_variant, usual_name
from condt.envs.environment import Environment, EnvironmentSpec, environment
from condt.identity import derive_seed, identity
from condt.schema import Count, Record
from condt.version import Revisions

VARIANT = "@"  # in a sweep, between a method's name and the setting that is changed


def store_key(task: str, dataset_id: str) -> str:
    return f"{task}-{dataset_id}"


class Run(Record):
    task: str
    method: str
    seed: int
    env: EnvironmentSpec
    dataset: Dataset
    settings: Settings
    revisions: Revisions = Revisions()  # of condt's source
    trained_as: str | None = None  # whose checkpoints an inference-only method uses
    parent: "Run | None" = None  # whose last weights it starts from
    # Its tuning is not finished, so its settings are not final and it has no files yet.
    provisional: bool = Field(default=False, exclude=True)

    def __str__(self) -> str:
        return f"{self.task} / {self.shown_method} / seed {self.seed}"

    @property
    def environment(self) -> Environment:
        return environment(self.env)

    @property
    def base_method(self) -> str:
        return self.method.partition(VARIANT)[0]

    @property
    def shown_method(self) -> str:
        """For people: `dt@lr=0.1`, where paths and CSV files have `dt@training.rate=0.1`."""
        return rename_variant(self.method, usual_name)

    @property
    def is_variant(self) -> bool:
        return VARIANT in self.method

    @property
    def is_external(self) -> bool:
        """Whether a baseline rule trains it."""
        return self.settings.outside is not None

    @property
    def self_reported(self) -> bool:
        """Whether that rule also evaluates it."""
        return self.settings.outside is not None and self.settings.outside.hands_back == "result"

    @property
    def parents(self) -> list["Run"]:
        """Its parent, that run's parent, and so on."""
        return [self.parent, *self.parent.parents] if self.parent else []

    def with_seed(self, seed: int) -> "Run":
        parent = self.parent and self.parent.with_seed(seed)
        return self.model_copy(update={"seed": seed, "parent": parent})

    def seed_for(self, *purpose: object) -> int:
        """Shared by all methods of this task and seed, and by no other task or seed."""
        return derive_seed(self.dataset.id, self.seed, *purpose)

    def seed_for_draws(self, *purpose: object) -> int:
        """For batches and dropout, where a warm start must not repeat its parents' own."""
        earlier = [parent for parent in self.parents if parent.dataset.id == self.dataset.id]
        return self.seed_for(*purpose, *("again" for _ in earlier))

    def starts(self, count: int) -> list[int]:
        """The seeds that its first episodes are reset with."""
        return [self.seed_for("start", index) for index in range(count)]

    @property
    def step_limit(self) -> int:
        """The environment's own, unless the settings have a lower cap."""
        own = self.environment.step_limit
        return min(self.settings.evaluation.step_limit or own, own)

    @property
    def training_id(self) -> str:
        if self.provisional:
            return "untuned"
        settings = self._decisive(exclude={"evaluation", *ACTING})
        if any(part.reads_evaluation for _, part in self.settings.user_parts):
            evaluation = self.settings.evaluation
            settings["evaluation"] = evaluation.model_dump(
                exclude={"options"}, exclude_defaults=True
            )
        if self.parent:
            settings["init"] = self.parent.training_id
        return identity(self.revisions.training, self.dataset.id, self.seed, settings)

    @property
    def evaluation_id(self) -> str:
        settings = self.settings.evaluation.model_dump(exclude_defaults=True)
        if settings.get("subtract") == "either":  # which gives the same result as the default
            del settings["subtract"]
        return identity(self.revisions.evaluation, settings | self._decisive(include=set(ACTING)))

    def _decisive(self, **keys: Any) -> dict[str, Any]:
        """Some of the settings, without defaults or the names of the classes' files."""
        settings = self.settings.model_dump(**keys, exclude_defaults=True)
        for role in settings.keys() & dict(self.settings.user_parts).keys():
            for part in settings[role] if ROLES[role].many else [settings[role]]:
                del part["file"]
        return settings

    @property
    def as_trained(self) -> "Run":
        """As its checkpoint records it: without its inference class."""
        if not self.trained_as:
            return self
        evaluation = self.settings.evaluation.model_copy(update={"options": {}})
        plain = {role: ROLES[role].default for role in ACTING} | {"evaluation": evaluation}
        settings = self.settings.model_copy(update=plain)
        update = {"method": self.trained_as, "trained_as": None, "settings": settings}
        return self.model_copy(update=update)

    @property
    def store_key(self) -> str:
        return store_key(self.task, self.dataset.id)

    @property
    def training_key(self) -> str:
        """Variants that differ only in their evaluation share it."""
        method = self.trained_as or self.base_method
        return f"{self.task}/{method}/seed{self.seed}-{self.training_id}"

    @property
    def result_key(self) -> str:
        return f"{self.task}/{self.method}/seed{self.seed}-{self.training_id}-{self.evaluation_id}"


class Folders(Record):
    """Where files go. No report needs `cache`, but a new run must then get its data again."""

    data_dir: Path = Path("data")
    results_dir: Path = Path("results")
    reports_dir: Path = Path("reports")
    tensorboard: bool = False  # whether training writes event files
    jobs_per_gpu: Count | None = None  # by default, as many as fit in its memory

    @field_validator("tensorboard")
    @classmethod
    def _is_installed(cls, asked: bool) -> bool:
        if asked and not find_spec("tensorboard"):
            raise ValueError("it is not installed. Run: pip install tensorboard")
        return asked

    @property
    def cache(self) -> Path:
        return self.results_dir / "cache"

    def store(self, key: str) -> Path:
        return self.cache / "stores" / key

    def checkpoint(self, key: str) -> Path:
        return self.cache / "checkpoints" / f"{key}.safetensors"

    def trained(self, run: Run) -> Path:
        """What a run's evaluation reads: its checkpoint, or the output of its baseline rule."""
        if not run.is_external:
            return self.checkpoint(run.training_key)
        name = f"seed{run.seed}-{run.training_id}"
        name += f"-{run.evaluation_id}.json" if run.self_reported else ".onnx"
        return self.rule_outputs / run.base_method / run.task / name

    def awaited(self, run: Run) -> list[Run]:
        """The parents that must be trained before this run can be, in the order of training."""
        if not run.parent or self.trained(run).exists() or self.trained(run.parent).exists():
            return []
        return [*self.awaited(run.parent), run.parent]

    @property
    def rule_outputs(self) -> Path:
        return self.cache / "baselines"

    def export(self, key: str) -> Path:
        """The HDF5 file that baseline rules read. One without "-next" lacks next observations."""
        return self.cache / "exports" / f"{key}-next.hdf5"

    def behaviour(self, run: Run) -> Path:
        """How a custom environment behaved when it was last played here."""
        return self.cache / "behaviour" / f"{run.store_key}.json"

    def training_state(self, key: str) -> Path:
        """What an unfinished training has saved, to carry on from."""
        return self.cache / "unfinished" / f"{key}.safetensors"

    def events(self, key: str) -> Path | None:
        return self.cache / "tensorboard" / key if self.tensorboard else None

    def log(self, key: str, stage: str) -> Path:
        return self.cache / "logs" / f"{key}.{stage}.log"

    def result(self, key: str) -> Path:
        return self.results_dir / f"{key}.json"
