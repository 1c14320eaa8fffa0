"""`condt inspect`, which summarises a dataset. Heavy imports wait until it is called."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from condt.config.catalogue import Catalogue
from condt.config.sources import FileSource, MinariSource
from condt.envs.environment import CLAIM_SCOPES, ENVIRONMENTS, EnvironmentSpec
from condt.errors import InputError, unknown
from condt.files import print_json
from condt.runs.result import DataSummary
from condt.schema import parse


class Inspection(DataSummary):
    ends: str | None = None  # the rule that split it into episodes; a store has neither
    sha256: str | None = None


def inspect(
    file: Annotated[
        Path,
        typer.Argument(help="An HDF5 or .npz file, or the folder of a Minari dataset or a store."),
    ],
    env: Annotated[
        str | None,
        typer.Option(help="An environment or a task. Needed if the file shows no timeouts."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    keys: Annotated[
        str | None, typer.Option(help="The file's own names, as in observations=obs,actions=acts.")
    ] = None,
    ends: Annotated[
        str | None, typer.Option(help="The keys that end an episode, separated by commas.")
    ] = None,
    layout: Annotated[
        str | None, typer.Option(help="What a row holds, such as dm_env or rlds.")
    ] = None,
    action_range: Annotated[
        str | None, typer.Option(help="The range of the saved actions, as in -1,1.")
    ] = None,
    accept: Annotated[
        str | None, typer.Option(help="The checks to overrule, separated by commas.")
    ] = None,
) -> None:
    """Count a dataset's episodes and steps, give its range of returns, and say how it was split."""
    summary = summarise(
        file, env, keys, ends, layout=layout, action_range=action_range, accept=accept
    )
    found = summary.model_dump(exclude={"digest", "longest", "return_p90"}, exclude_none=True)
    changes = found.pop("changes", {})
    shown = {key: round(x, 2) if isinstance(x, float) else x for key, x in found.items()}
    lines = "\n".join(f"{key}: {value}" for key, value in (shown | changes).items())
    found |= {"changes": changes} if changes else {}
    if as_json:
        print_json(found)
    else:
        typer.echo(lines)


def summarise(
    path: Path,
    env_or_task: str | None = None,
    keys: str | None = None,
    ends: str | None = None,
    **more: str | None,
) -> Inspection:
    """`path` is a file, or the folder of a Minari dataset or a store. The rest are the options."""
    from condt.data.sources.local.file import read_file
    from condt.data.sources.local.minari import read_minari
    from condt.data.sources.local.reader import StepReader
    from condt.data.store import MANIFEST, Store, write_store

    if path.is_dir() and (keys or ends or more.get("layout")):
        raise InputError(f"{path} holds each episode apart. Leave out --keys, --ends and --layout.")
    if (path / MANIFEST).exists():
        return Inspection(**Store(path).summary.model_dump())
    env, reading = _environment(env_or_task.lower()) if env_or_task else (None, {})
    options = {"keys": keys and _parse_keys(keys), "ends": ends, "path": path} | more
    reading |= {key: value for key, value in options.items() if value}
    source: FileSource | MinariSource
    if path.is_dir():
        own = {key: value for key, value in reading.items() if key in MinariSource.model_fields}
        source = parse(MinariSource, {"kind": "minari"} | own, "the options")
        folder = source.locate(Path())
        reader = StepReader(env, source)
        episodes = read_minari(folder, reader)
    else:
        source = parse(FileSource, {"kind": "file"} | reading, "the options")
        reader = StepReader(env, source)
        episodes = read_file(path, source, reader)
    with TemporaryDirectory() as scratch:
        store = Path(scratch) / "store"
        write_store(store, episodes, reader.changes)
        summary = Store(store).summary.model_dump()
    return Inspection(**summary, ends=reader.ends_rule, sha256=source.checksum(Path()))


def _environment(name: str) -> tuple[EnvironmentSpec, dict[str, object]]:
    """The environment, and how its source is read if `name` is a task."""
    if name in ENVIRONMENTS and name in CLAIM_SCOPES:
        return name, {}
    tasks = Catalogue.load().tasks
    if name in ENVIRONMENTS and not (name in tasks.names and tasks[name].is_local):
        return name, {}
    if name not in tasks:
        raise InputError(unknown("environment or task", name, [*ENVIRONMENTS, *tasks]))
    reading = {"keys", "ends", "layout", "action_range", "accept"}
    return tasks[name].env, tasks[name].source.model_dump(include=reading, exclude_unset=True)


def _parse_keys(text: str) -> dict[str, str]:
    pairs = [[word.strip() for word in pair.split("=", 1)] for pair in text.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"Write --keys as in observations=obs,actions=acts, not '{text}'.")
    return dict(pairs)
