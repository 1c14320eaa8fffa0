"""A task is an environment and the recipe of a dataset."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from condt.spec.environments import environment
from condt.spec.errors import InputError
from condt.spec.identity import REVISIONS, identity, sha256_of
from condt.spec.schema import Count, Record, Whole

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# What a score rests on. Only "official" data can stand beside published scores.
DataKind = Literal["official", "mixture", "sample", "local", "collected"]

BEHAVIOUR_DIR = Path(__file__).parents[1] / "behaviour"
SCRIPTED = ("pong", "breakout")  # played by scripts, which the data revision covers


class D4RLSource(Record):
    """An official D4RL file."""

    kind: Literal["d4rl"]
    dataset: str
    folder: str
    file: str
    bytes: Count
    sha256: Sha256

    def recipe(self, env: str, data_dir: Path) -> object:
        return self.sha256

    def describe(self) -> tuple[DataKind, str]:
        return "official", f"D4RL {self.dataset}"


class FileSource(Record):
    """Any HDF5 file in D4RL's layout. A relative path starts at `data_dir`."""

    kind: Literal["file"]
    path: Path
    sha256: Sha256 | None = None  # if given, runs can be planned and reported without the file
    sample_of: str | None = None  # the official task that it was drawn from

    def locate(self, data_dir: Path) -> Path:
        path = data_dir / self.path.expanduser()
        if not path.is_file():
            raise InputError(
                f"{path} does not exist. Put {self.path.name} there, or name its folder with "
                "--config data_dir=FOLDER."
            )
        return path

    def recipe(self, env: str, data_dir: Path) -> object:
        return self.sha256 or sha256_of(self.locate(data_dir))

    def describe(self) -> tuple[DataKind, str]:
        if self.sample_of:
            return "sample", f"a small sample of D4RL {self.sample_of}"
        return "local", f"the local file {self.path.name}"


class CollectedSource(Record):
    """Episodes of the bundled policies, which take turns from weak to strong."""

    kind: Literal["collected"]
    episodes: Count
    seed: Whole = 0
    step_limit: Count | None = None

    def recipe(self, env: str, data_dir: Path) -> object:
        recipe = self.model_dump(exclude_defaults=True)
        if env in SCRIPTED:
            return recipe
        weights = BEHAVIOUR_DIR / f"{env}.safetensors"
        if not weights.is_file():
            trained = [path.stem for path in BEHAVIOUR_DIR.glob("*.safetensors")]
            bundled = ", ".join(sorted([*trained, *SCRIPTED]))
            raise InputError(f"No policy is bundled for {env}. Collect from one of: {bundled}.")
        return recipe, sha256_of(weights)

    def describe(self) -> tuple[DataKind, str]:
        return "collected", f"{self.episodes} episodes collected from bundled policies"


Source = Annotated[D4RLSource | FileSource | CollectedSource, Field(discriminator="kind")]


def _known_environment(name: str) -> str:
    environment(name)
    return name


class Task(Record):
    env: Annotated[str, AfterValidator(_known_environment)]
    source: Source

    def scopes(self, name: str) -> set[str]:
        """The words that select this task, on the command line and in overrides."""
        sample_of = getattr(self.source, "sample_of", None)
        return {name, sample_of or name, self.env, environment(self.env).domain}

    def identity(self, data_dir: Path) -> str:
        return identity(REVISIONS["data"], self.env, self.source.recipe(self.env, data_dir))
