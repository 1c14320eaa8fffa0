"""The summary of a dataset that no task need name."""

from pathlib import Path
from tempfile import TemporaryDirectory

from condt.config.catalogue import Catalogue
from condt.config.sources import FileSource, MinariSource
from condt.data.sources.columns import StepReader
from condt.data.sources.file import read_episodes
from condt.data.sources.minari import read_minari
from condt.data.store import MANIFEST, Store, write_store
from condt.envs.environment import ENVIRONMENTS, EnvironmentSpec, environment
from condt.errors import InputError, unknown
from condt.runs.result import DataSummary
from condt.schema import parse


class Inspection(DataSummary):
    ends: str | None = None  # the rule that split it into episodes; a store has neither
    sha256: str | None = None


def summarise(
    path: Path, env_or_task: str | None = None, keys: str | None = None, ends: str | None = None
) -> Inspection:
    """Of a file, or the folder of a Minari dataset or a store. The rest is as the user typed it."""
    if path.is_dir() and (keys or ends):
        raise InputError(f"{path} holds each episode apart. Leave out --keys and --ends.")
    if (path / MANIFEST).exists():
        return Inspection(**Store(path).summary.model_dump())
    env, reading = _environment(env_or_task.lower()) if env_or_task else (None, {})
    reader = StepReader(environment(env) if env else None)
    source: FileSource | MinariSource
    if path.is_dir():
        source = MinariSource(kind="minari", path=path)
        episodes = read_minari(source.locate(Path()), env, reader)
    else:
        reading |= ({"keys": _pairs(keys)} if keys else {}) | ({"ends": ends} if ends else {})
        source = parse(FileSource, {"kind": "file", "path": path} | reading, "the options")
        episodes = read_episodes(path, reader.env, source.keys, source.ends, reader)
    with TemporaryDirectory() as scratch:
        write_store(store := Path(scratch) / "store", episodes)
        summary = Store(store).summary.model_dump()
    return Inspection(**summary, ends=reader.rule, sha256=source.checksum(Path()))


def _environment(name: str) -> tuple[EnvironmentSpec, dict[str, object]]:
    """With what a task of that name says of how to read its file."""
    if name in ENVIRONMENTS:
        return name, {}
    if name not in (tasks := Catalogue.load().tasks):
        raise InputError(unknown("environment or task", name, [*ENVIRONMENTS, *tasks]))
    return tasks[name].env, tasks[name].source.model_dump(include={"keys", "ends"})


def _pairs(text: str) -> dict[str, str]:
    pairs = [[word.strip() for word in pair.split("=", 1)] for pair in text.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"Write --keys as in observations=obs,actions=acts, not '{text}'.")
    return dict(pairs)
