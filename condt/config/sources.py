"""The kinds of source that a task may name: where each lies, and what identifies it."""

import hashlib
import os
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from condt.envs.environment import environment
from condt.envs.spaces import Bound
from condt.errors import InputError
from condt.identity import identity, sha256_of
from condt.schema import Count, Record, Whole, ZeroToOne, lower_keys
from condt.version import PACKAGE

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# What a score rests on. Only "official" data is what published scores rest on.
DataKind = Literal["official", "mixture", "replica", "sample", "local", "minari", "collected"]

REPLAY_CHECKPOINTS = 50  # a run of DQN replay was saved after each million steps
GAMES_WITH_49_SHARDS = ("carnival", "gravitar", "stargunner")  # in RL Unplugged
MINARI_FILE = Path("data/main_data.hdf5")
DQNRun = Annotated[int, Field(ge=1, le=5)]
# What a flat file's rows hold, and the checks that a task may overrule: docs/data-files.md.
Layout = Literal["d4rl", "dm_env", "rlds", "late_rewards", "late_flags", "reset_step", "padded"]
Check = Literal[
    "zero_rows", "interleaved", "other_parts", "order", "first_flag", "ends", "one_step",
    "unknown_keys", "step_limit", "long_tail", "layout", "resets", "first_rows", "last_rows",
    "unit_actions", "clipping", "other_env",
]  # fmt: skip
Probabilities = Annotated[tuple[ZeroToOne, ...], Field(min_length=1)]


def _split(words: object) -> object:
    return [word.strip() for word in words.strip("[]").split(",")] if type(words) is str else words


Ends = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_split)]
D4RL_ENDS = ("terminals", "timeouts")  # as Decision Transformer splits D4RL's files


class D4RLSource(Record):
    """An official D4RL file."""

    kind: Literal["d4rl"]
    dataset: str
    folder: str
    file: str
    bytes: Count  # only an estimate, if there is no checksum
    sha256: Sha256 | None = None  # without one, the import records the file's own
    # Checked in the same way, but no part of the identity, so it may be added once runs exist.
    expected_sha256: Sha256 | None = None
    ends: Ends = D4RL_ENDS

    @property
    def checksum(self) -> str | None:
        return self.sha256 or self.expected_sha256

    def recipe(self, env: str, data_dir: Path) -> object:
        content = self.sha256 or f"{self.folder}/{self.file}"
        return content if {*self.ends} == {*D4RL_ENDS} else (content, sorted({*self.ends}))

    def describe(self) -> tuple[DataKind, str]:
        if "ends" in self.model_fields_set:
            return "official", f"D4RL {self.dataset}, split at {' and '.join(self.ends)}"
        return "official", f"D4RL {self.dataset}"

    def places(self, data_dir: Path) -> list[Path]:
        """Where a copy may lie. A download goes to the first, or to the last if that is taken."""
        cache = Path(os.environ.get("D4RL_DATASET_DIR") or "~/.d4rl/datasets").expanduser()
        return [data_dir / self.file, cache / self.file, data_dir / "verified" / self.file]


class Slice(Record):
    """Where TensorFlow Datasets keeps the first episodes of a D4RL file, with its policy."""

    folder: str
    bytes: Count


class ReplicaSource(Record):
    """New episodes of the policy in a D4RL file. A relative path starts at `data_dir`."""

    kind: Literal["replica"]
    path: Path
    episodes: Count | None = None
    steps: Count | None = None  # the episode that reaches this count is the last
    seed: Whole = 0
    sha256: Sha256 | None = None  # if given, runs can be planned and reported without the file
    download: Slice | None = None
    replica_of: str | None = None  # the task that it stands for

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.episodes is None) == (self.steps is None):
            raise ValueError("give a replica either 'episodes' or 'steps'.")
        if self.download and not self.sha256:
            raise ValueError("a download needs the file's 'sha256'.")
        return self

    def places(self, data_dir: Path) -> list[Path]:
        """A download goes to the last, because a slice has the name of its whole file."""
        return [data_dir / self.path.expanduser(), data_dir / "slices" / self.path.name]

    def file(self) -> "FileSource":
        return FileSource(kind="file", path=self.path, sha256=self.sha256)

    def recipe(self, env: str, data_dir: Path) -> object:
        return self.kind, self.file().recipe(env, data_dir), self.episodes, self.steps, self.seed

    @property
    def content(self) -> str:
        size = f"{self.episodes:,} episodes" if self.episodes else f"{self.steps:,} steps"
        return f"{size} played by the policy of {self.path.stem}"

    def describe(self) -> tuple[DataKind, str]:
        return "replica", f"a replica: {self.content}"


class ReplaySource(Record):
    """The bundled replay buffer of a SAC run that follows D4RL's recipe for medium-replay."""

    kind: Literal["replay"]
    replica_of: str | None = None  # the task that it stands for

    def recording(self, env: str) -> Path:
        folder = PACKAGE / "behaviour" / "replay" / env
        if not folder.is_dir():
            names = ", ".join(sorted(path.name for path in folder.parent.glob("*/")))
            raise InputError(f"No replay buffer is bundled for {env}, only for {names}.")
        return folder

    def recipe(self, env: str, data_dir: Path) -> object:
        files = sorted(self.recording(env).glob("[!.]*.npy"))
        return self.kind, [sha256_of(file) for file in files]

    def describe(self) -> tuple[DataKind, str]:
        return "replica", "a replica: the replay buffer of a new SAC run, matched to D4RL's returns"


class MixturePart(Record):
    source: Annotated[D4RLSource | ReplicaSource, Field(discriminator="kind")]
    episodes: Count | None = None  # a replica may state its own size instead

    @model_validator(mode="before")
    @classmethod
    def _size_a_replica(cls, data: Any) -> Any:
        part = lower_keys(data) if isinstance(data, dict) else {}
        if not (isinstance(part.get("source"), dict) and part.get("episodes")):
            return data
        source = lower_keys(part["source"])
        if str(source.get("kind")).lower() != "replica":
            return data
        return part | {"source": {"episodes": part["episodes"]} | source}

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if isinstance(self.source, D4RLSource):
            if self.episodes is None:
                raise ValueError(f"say how many 'episodes' to take of {self.source.dataset}.")
        elif self.episodes not in (None, self.source.episodes):
            raise ValueError("this part and its replica differ in 'episodes'. Remove one.")
        return self

    def recipe(self, env: str, data_dir: Path) -> object:
        if isinstance(self.source, ReplicaSource):
            return self.source.recipe(env, data_dir)
        return self.source.recipe(env, data_dir), self.episodes

    @property
    def content(self) -> str:
        if isinstance(self.source, ReplicaSource):
            return self.source.content
        return f"{self.episodes:,} episodes of {self.source.dataset}"


class MixtureSource(Record):
    """So many episodes of each D4RL file, drawn without replacement, or of each replica."""

    kind: Literal["mixture"]
    parts: Annotated[list[MixturePart], Field(min_length=1)]
    seed: Whole = 0  # it is added to each replica's own
    replica_of: str | None = None  # the task that it stands for

    @property
    def has_replica(self) -> bool:
        return any(isinstance(part.source, ReplicaSource) for part in self.parts)

    @model_validator(mode="after")
    def _only_a_replica_stands_for_a_task(self) -> Self:
        if self.replica_of and not self.has_replica:
            raise ValueError("no part of this mixture is a replica. Remove 'replica_of'.")
        return self

    def recipe(self, env: str, data_dir: Path) -> object:
        return self.seed, [part.recipe(env, data_dir) for part in self.parts]

    def describe(self) -> tuple[DataKind, str]:
        parts = " and ".join(part.content for part in self.parts)
        if self.has_replica:
            return "replica", f"a replica of a mixture: {parts}"
        return "mixture", f"a mixture drawn from D4RL: {parts}"


class UnpluggedSource(Record):
    """DQN replay, from the start of each shard of RL Unplugged's ordered episodes."""

    kind: Literal["rl-unplugged"]
    steps: Count
    run: DQNRun = 1
    early_rewards: bool = True  # the shards hold each reward one row before its action

    def recipe(self, env: str, data_dir: Path) -> object:
        sample = self.model_dump(exclude={"early_rewards"})
        # The first text sets the identity apart from older stores, whose rewards were a row early.
        return sample, "rewards follow their actions" if self.early_rewards else "rewards as stored"

    def describe(self) -> tuple[DataKind, str]:
        text = f"{self.steps:,} steps of DQN replay, run {self.run}, from RL Unplugged"
        return "official", text if self.early_rewards else f"{text}, with rewards as stored"

    def shards(self, env: str) -> int:
        return 49 if env in GAMES_WITH_49_SHARDS else REPLAY_CHECKPOINTS

    def shard(self, env: str, index: int) -> str:
        """Its path below the bucket's folder of ordered episodes."""
        return f"{environment(env).spelling}/run_{self.run}-{index:05d}-of-{self.shards(env):05d}"

    def placed(self, env: str, index: int, data_dir: Path) -> Path:
        """Where a user may put a shard, or its start."""
        return data_dir / "atari_episodes_ordered" / self.shard(env, index)

    def fetched(self, env: str, data_dir: Path) -> Path:
        """The folder that keeps the starts of shards while an import is unfinished."""
        return data_dir / "unfinished" / f"{env}-run{self.run}-{self.steps}"


class DopamineSource(Record):
    """A folder of Dopamine's replay checkpoints. A relative path starts at `data_dir`."""

    kind: Literal["dopamine"]
    path: Path
    steps: Count
    checkpoints: Count = REPLAY_CHECKPOINTS
    copy_of_run: DQNRun | None = None  # the user declares these to be DQN replay's own files
    # If given, runs can be planned and reported without the folder.
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{12}$")] | None = None

    def files(self, index: int, data_dir: Path) -> dict[str, Path]:
        folder = data_dir / self.path.expanduser()
        columns = ("observation", "action", "reward", "terminal")
        stems = {name: f"$store$_{name}" for name in columns} | {"add_count": "add_count"}
        files = {name: folder / f"{stem}_ckpt.{index}.gz" for name, stem in stems.items()}
        for path in files.values():
            if not path.is_file():
                raise InputError(
                    f"{path} does not exist. The task reads Dopamine's checkpoints 0 to "
                    f"{self.checkpoints - 1}: put them there, or change its 'path' or "
                    "'checkpoints' in config/tasks."
                )
        return files

    def take_fingerprint(self, data_dir: Path) -> str:
        """Hashing tens of gigabytes would take minutes, but gzip ends in its content's CRC."""
        checkpoints = [self.files(index, data_dir) for index in range(self.checkpoints)]
        return identity([_size_and_trailer(path) for c in checkpoints for path in c.values()])

    def recipe(self, env: str, data_dir: Path) -> object:
        fingerprint = self.fingerprint or self.take_fingerprint(data_dir)
        return self.kind, self.steps, self.checkpoints, fingerprint

    def describe(self) -> tuple[DataKind, str]:
        if self.copy_of_run and self.checkpoints == REPLAY_CHECKPOINTS:
            origin = f"DQN replay, run {self.copy_of_run}, from a local copy"
            return "official", f"{self.steps:,} steps of {origin}"
        return "local", f"{self.steps:,} steps of {self.checkpoints} local Dopamine checkpoints"


def _size_and_trailer(path: Path) -> tuple[int, str]:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - 8, 0))
        return size, file.read().hex()


class Keys(Record):
    """A flat file's own names for D4RL's keys, and for flags on first rows."""

    observations: str = "observations"
    actions: str = "actions"
    rewards: str = "rewards"
    terminals: str | None = None
    timeouts: str | None = None
    next_observations: str | None = None
    episode_starts: str | None = None


class LocalSource(Record):
    """What a task may say of a user's own data, in any format."""

    sha256: Sha256 | None = None  # if given, runs can be planned and reported without the file
    reread: bool | Count = False  # only a part of the identity, which some stored runs have
    # The saved actions that stand for the ends of the environment's range.
    action_range: Annotated[tuple[Bound, Bound] | None, BeforeValidator(_split)] = None
    accept: Annotated[tuple[Check, ...], BeforeValidator(_split)] = ()

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.action_range is None:
            return self
        low, high = (end if isinstance(end, tuple) else (end,) for end in self.action_range)
        pairs = zip(cycle(low), high) if len(low) == 1 else zip(low, cycle(high))
        if any(one >= other for one, other in pairs):
            raise ValueError("give 'action_range' as [low, high], with low below high.")
        return self

    @property
    def reading(self) -> dict[str, Any]:
        """What the task says that changes the episodes. `accept` never does."""
        return {"action_range": self.action_range} if self.action_range else {}


class FileSource(LocalSource):
    """An HDF5 file or a NumPy archive. A relative path starts at `data_dir`."""

    kind: Literal["file"]
    path: Path
    sample_of: str | None = None  # the official task that it was drawn from
    keys: Keys = Keys()
    # The keys that end an episode; by default, all that can.
    ends: Ends | None = None
    layout: Layout | None = None  # by default, that of the library whose keys the file has

    def places(self, data_dir: Path) -> list[Path]:
        return [data_dir / self.path.expanduser()]

    def locate(self, data_dir: Path) -> Path:
        [path] = self.places(data_dir)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, or use 'kind: minari'.")
        if not path.is_file():
            raise InputError(
                f"{path} does not exist. Put {self.path.name} there, or name its folder with "
                "--config data_dir=FOLDER."
            )
        return path

    def checksum(self, data_dir: Path) -> str:
        return sha256_of(self.locate(data_dir))

    @property
    def reading(self) -> dict[str, Any]:
        ends = {"ends": sorted({*self.ends})} if self.ends else {}
        layout = {"layout": self.layout} if self.layout else {}
        return self.keys.model_dump(exclude_defaults=True) | ends | layout | super().reading

    def recipe(self, env: str, data_dir: Path) -> object:
        checksum = self.sha256 or self.checksum(data_dir)
        return (checksum, self.reading) if self.reading else checksum

    def describe(self) -> tuple[DataKind, str]:
        if self.sample_of:
            return "sample", f"a small sample of D4RL {self.sample_of}"
        return "local", f"the local file {self.path.name}"


def arrow_files(folder: Path, episode: str = "*") -> list[Path]:
    """Of a Minari dataset's `data` folder, which has a numbered folder for each episode."""
    files = folder.glob(f"{episode}/[!._]*")
    return sorted(path for path in files if path.suffix in (".arrow", ".parquet"))


class MinariSource(LocalSource):
    """A Minari dataset's folder. A relative path starts at `data_dir`, or else at Minari's own."""

    kind: Literal["minari"]
    path: Path

    def places(self, data_dir: Path) -> list[Path]:
        home = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()
        return list(dict.fromkeys(root / self.path.expanduser() for root in (data_dir, home)))

    def locate(self, data_dir: Path) -> Path:
        """The HDF5 file of its episodes, or else the folder of its Arrow or Parquet files."""
        places = self.places(data_dir)
        for folder in filter(Path.exists, places):
            file = folder / MINARI_FILE
            if file.is_file():
                return file
            if arrow_files(file.parent):
                return file.parent
            raise InputError(
                f"{folder} has no {MINARI_FILE}, and no Arrow or Parquet files in data/0. Name the "
                "folder of one Minari dataset."
            )
        raise InputError(
            f"There is no Minari dataset at {' or '.join(map(str, places))}. Put it there, or "
            f"fetch it with Minari's own command: minari download {self.path}"
        )

    def checksum(self, data_dir: Path) -> str:
        """Of main_data.hdf5, or of a list of the other formats' files and their checksums."""
        path = self.locate(data_dir)
        if path.is_file():
            return sha256_of(path)
        lines = (f"{sha256_of(f)}  {f.relative_to(path).as_posix()}\n" for f in arrow_files(path))
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def recipe(self, env: str, data_dir: Path) -> object:
        recipe = self.kind, self.sha256 or self.checksum(data_dir)
        return (*recipe, self.reading) if self.reading else recipe

    def describe(self) -> tuple[DataKind, str]:
        # Minari's "D4RL/..." datasets were simulated again, and their scores differ.
        name = self.path.name if self.path.expanduser().is_absolute() else self.path.as_posix()
        return "minari", f"the Minari dataset {name}, not one of D4RL's files"


class CollectedSource(Record):
    """Episodes of the bundled policies, which take turns from weak to strong."""

    kind: Literal["collected"]
    episodes: Count
    seed: Whole = 0
    step_limit: Count | None = None
    # For a scripted game: each policy's probability of a random action.
    clumsiness: Probabilities = (0.3, 0.15, 0.1, 0.05, 0.02, 0.01)

    def recipe(self, env: str, data_dir: Path) -> object:
        from condt.behaviour import BEHAVIOUR_DIR, SCRIPTS

        recipe = self.model_dump(exclude_defaults=True)
        if env in SCRIPTS:
            return recipe
        if "clumsiness" in self.model_fields_set:
            raise InputError(f"Only Atari games take a clumsiness. Remove {env}'s.")
        weights = BEHAVIOUR_DIR / f"{env}.safetensors"
        if not weights.is_file():
            trained = [path.stem for path in BEHAVIOUR_DIR.glob("*.safetensors")]
            bundled = ", ".join(sorted([*trained, *SCRIPTS]))
            raise InputError(f"No policy is bundled for {env}. Collect from one of: {bundled}.")
        return recipe, sha256_of(weights)

    def describe(self) -> tuple[DataKind, str]:
        return "collected", f"{self.episodes} episodes collected from bundled policies"


Source = Annotated[
    D4RLSource
    | ReplicaSource
    | ReplaySource
    | MixtureSource
    | UnpluggedSource
    | DopamineSource
    | FileSource
    | MinariSource
    | CollectedSource,
    Field(discriminator="kind"),
]
