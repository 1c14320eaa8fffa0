"""A task is an environment and the recipe of a dataset."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from condt.spec.environments import CustomEnvironment, EnvironmentSpec, environment
from condt.spec.identity import REVISIONS, identity
from condt.spec.run import Dataset
from condt.spec.schema import Record
from condt.spec.sources import DopamineSource, FileSource, MinariSource, Source, UnpluggedSource


class Task(Record):
    env: EnvironmentSpec
    source: Source

    @model_validator(mode="after")
    def _source_suits_environment(self) -> Self:
        kind, domain = self.source.kind, environment(self.env).domain
        if isinstance(self.source, UnpluggedSource | DopamineSource) and domain != "atari":
            raise ValueError(f"a {kind} source needs an Atari game, not {self.env}.")
        if domain == "custom" and not isinstance(self.source, FileSource | MinariSource):
            raise ValueError(f"{self.env} needs a source of kind file or minari, not {kind}.")
        return self

    @property
    def original(self) -> str | None:
        """The task that a sample or a replica stands for."""
        return getattr(self.source, "sample_of", None) or getattr(self.source, "replica_of", None)

    def scopes(self, name: str) -> set[str]:
        """The words that select this task, on the command line and in overrides."""
        built_in = self.env if isinstance(self.env, str) else None
        return {name, self.original or name, built_in or name, environment(self.env).domain}

    def changes(self) -> list[str]:
        """A phrase for each change that the task makes to its source's episodes."""
        return []

    def dataset(self, data_dir: Path) -> Dataset:
        kind, description = self.source.describe()
        return Dataset(id=self.identity(data_dir), kind=kind, description=description)

    def identity(self, data_dir: Path) -> str:
        env = self.env.recipe() if isinstance(self.env, CustomEnvironment) else self.env
        return identity(REVISIONS["data"], env, self.source.recipe(str(self.env), data_dir))
