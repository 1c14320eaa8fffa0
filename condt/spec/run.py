"""One run: a task, a method and a seed, with all that decides its result."""

from pathlib import Path

from condt.spec.environments import Environment, EnvironmentSpec, environment
from condt.spec.identity import REVISIONS, derive_seed, identity
from condt.spec.schema import Record
from condt.spec.settings import Settings
from condt.spec.tasks import DataKind


def store_key(task: str, dataset_id: str) -> str:
    return f"{task}-{dataset_id}"


class Dataset(Record):
    id: str  # the identity of its recipe
    kind: DataKind
    description: str


class Run(Record):
    task: str
    method: str
    seed: int
    env: EnvironmentSpec
    dataset: Dataset
    settings: Settings

    def __str__(self) -> str:
        return f"{self.task} / {self.method} / seed {self.seed}"

    @property
    def environment(self) -> Environment:
        return environment(self.env)

    def seed_for(self, *purpose: object) -> int:
        """Shared by all methods of this task and seed, and by no other task or seed."""
        return derive_seed(self.dataset.id, self.seed, *purpose)

    @property
    def training_id(self) -> str:
        settings = self.settings.model_dump(exclude={"evaluation"}, exclude_defaults=True)
        return identity(REVISIONS["training"], self.dataset.id, self.seed, settings)

    @property
    def evaluation_id(self) -> str:
        settings = self.settings.evaluation.model_dump(exclude_defaults=True)
        return identity(REVISIONS["evaluation"], settings)

    @property
    def store_key(self) -> str:
        return store_key(self.task, self.dataset.id)

    @property
    def training_key(self) -> str:
        return f"{self.task}/{self.method}/seed{self.seed}-{self.training_id}"

    @property
    def result_key(self) -> str:
        return f"{self.training_key}-{self.evaluation_id}"


class Folders(Record):
    """Where files go. No report needs `cache`, but a new run must then get its data again."""

    data_dir: Path = Path("data")
    results_dir: Path = Path("results")
    reports_dir: Path = Path("reports")

    @property
    def cache(self) -> Path:
        return self.results_dir / "cache"

    def store(self, key: str) -> Path:
        return self.cache / "stores" / key

    def checkpoint(self, key: str) -> Path:
        return self.cache / "checkpoints" / f"{key}.safetensors"

    def training_state(self, key: str) -> Path:
        """What an unfinished training has saved, to carry on from."""
        return self.cache / "unfinished" / f"{key}.safetensors"

    def log(self, key: str, stage: str) -> Path:
        return self.cache / "logs" / f"{key}.{stage}.log"

    def result(self, key: str) -> Path:
        return self.results_dir / f"{key}.json"
