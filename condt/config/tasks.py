"""A task is an environment and the recipe of a dataset."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from condt.config.sources import (
    DataKind,
    DopamineSource,
    FileSource,
    LocalSource,
    MinariSource,
    Source,
    UnpluggedSource,
)
from condt.envs.environment import CLAIM_SCOPES, CustomEnvironment, EnvironmentSpec, environment
from condt.identity import identity
from condt.schema import Number, Record, Whole
from condt.version import revisions

Proportion = Annotated[Number, Field(gt=0, lt=1)]


class Dataset(Record):
    id: str  # the identity of its recipe
    kind: DataKind
    description: str
    delayed_rewards: bool = False  # so in evaluation too, the return comes on the last step


class Fraction(Record):
    """A part of a source's episodes: those with the highest returns, or a random draw."""

    best: Proportion | None = None
    random: Proportion | None = None
    seed: Whole = 0

    @model_validator(mode="before")
    @classmethod
    def _says_which(cls, data: Any) -> Any:
        if not isinstance(data, dict | cls):
            raise ValueError("say which episodes to keep, as in {best: 0.1} or {random: 0.1}.")
        return data

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.best is None) == (self.random is None):
            raise ValueError("give either 'best' or 'random', as in {best: 0.1}.")
        if self.best and self.seed:
            raise ValueError("the best episodes are not drawn. Remove 'seed'.")
        return self

    @property
    def size(self) -> float:
        return self.best or self.random or 1

    def __str__(self) -> str:
        draw = f" (draw {self.seed})" if self.seed else ""
        return f"{'best' if self.best else 'random'} {100 * self.size:g}% of episodes{draw}"


class Task(Record):
    env: EnvironmentSpec
    source: Source
    fraction: Fraction | None = None
    delayed_rewards: bool = False  # each episode's whole return comes on its last step
    paper_claims: bool = True  # if false, it enters none of them

    @model_validator(mode="after")
    def _source_suits_environment(self) -> Self:
        kind, env = self.source.kind, environment(self.env)
        if isinstance(self.source, UnpluggedSource | DopamineSource) and not env.frames:
            raise ValueError(f"a {kind} source needs an Atari game, not {self.env}.")
        if env.is_custom and not self.is_local:
            raise ValueError(f"{self.env} needs a source of kind file or minari, not {kind}.")
        return self

    @property
    def original(self) -> str | None:
        """The task that a sample or a replica stands for."""
        return getattr(self.source, "sample_of", None) or getattr(self.source, "replica_of", None)

    @property
    def enters_paper_claims(self) -> bool:
        return self.paper_claims and (not isinstance(self.env, str) or self.env in CLAIM_SCOPES)

    def scopes(self, name: str) -> set[str]:
        """The words that select this task, on the command line and in overrides."""
        built_in = self.env if isinstance(self.env, str) else None
        return {name, self.original or name, built_in or name, environment(self.env).domain}

    def changes(self) -> list[str]:
        """A phrase for each change that the task makes to its source's episodes."""
        changes = [str(self.fraction)] if self.fraction else []
        if self.delayed_rewards:
            changes.append("delayed rewards")
        return changes

    def dataset(self, data_dir: Path) -> Dataset:
        kind, description = self.source.describe()
        if kind == "official" and environment(self.env).other_rom:
            description += "; scored on another ROM of the game than the data's"
        return Dataset(
            id=self.identity(data_dir),
            kind=kind,
            description="; ".join([description, *self.changes()]),
            delayed_rewards=self.delayed_rewards,
        )

    def identity(self, data_dir: Path) -> str:
        env = self.env.recipe() if isinstance(self.env, CustomEnvironment) else self.env
        source = self.source.recipe(str(self.env), data_dir)
        changes = self.model_dump(include={"fraction", "delayed_rewards"}, exclude_defaults=True)
        if isinstance(self.source, LocalSource):
            # Beside another reading, `true` was never a part of the identity.
            if self.source.reread > 1:
                changes["reread"] = self.source.reread
            elif self.source.reread and not self.source.reading:
                changes["reread"] = True
        recipe = (env, source, changes) if changes else (env, source)
        return identity(revisions().data, *recipe)

    @property
    def is_local(self) -> bool:
        return isinstance(self.source, LocalSource)

    def file_is_here(self, data_dir: Path) -> bool:
        """Whether its source is a user's file, and that exists."""
        if not isinstance(self.source, FileSource | MinariSource):
            return False
        return any(place.exists() for place in self.source.places(data_dir))
