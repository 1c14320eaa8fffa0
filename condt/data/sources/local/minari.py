"""Episodes from a Minari dataset in any of its forms: HDF5, Arrow or Parquet.

The dataset also records how to make its environment. That is only compared with the task's,
because following it would run whatever code the file names.
"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import AliasPath, BaseModel, Field, Json, JsonValue

from condt.config.sources import arrow_files
from condt.data.sources.local.arrays import Tree, child, explain_read_errors, open_tree
from condt.data.sources.local.columns import check_size, find, group, read
from condt.data.sources.local.reader import StepReader
from condt.data.store import COLUMNS, Episode
from condt.envs.environment import CustomEnvironment, EnvironmentSpec, environment
from condt.errors import InputError
from condt.schema import parse

PADDED = ("actions", "rewards", "terminations")  # in Arrow, to the length of the observations
# These change no observation, action or reward.
PASSIVE_WRAPPERS = {"RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"}


class _EnvSpec(BaseModel):
    id: str
    max_episode_steps: int | None = None
    arguments: dict[str, JsonValue] = Field({}, validation_alias=AliasPath("kwargs"))
    additional_wrappers: list[dict[str, JsonValue]] = []


class _Metadata(BaseModel):
    total_episodes: int
    total_steps: int
    env_spec: Json[_EnvSpec] | None = None


def read_minari(path: Path, reader: StepReader) -> Iterator[Episode]:
    """`path` comes from `MinariSource.locate`. Episodes are never split, whatever their flags."""
    arrow = path.is_dir()
    metadata = _read_metadata((path if arrow else path.parent) / "metadata.json")
    check_size(path, metadata.total_steps, 0)
    with nullcontext() if arrow else open_tree(path) as file:
        for index in range(metadata.total_episodes):
            key = f"episode_{index}"
            where = f"{path}, {key}"
            tree = group(path, key, _read_arrow(path / str(index)) if arrow else child(file, key))
            columns = find(where, tree, {key: key for key in (*COLUMNS, "terminations")})
            length = reader.check_columns(where, columns, extra_observations=1)
            last = read(where, "terminations", columns["terminations"], length - 1, length)
            episode = reader.episode(where, columns, 0, length)._replace(terminated=any(last))
            yield reader.with_final(episode, columns["observations"], length, is_true=True)
    if reader.steps != metadata.total_steps or not reader.steps:
        raise InputError(
            f"{path} holds {reader.steps:,} steps, and its metadata counts "
            f"{metadata.total_steps:,}. Replace it with a whole dataset."
        )
    if metadata.env_spec and reader.env_spec:
        _compare(path, metadata.env_spec, reader.env_spec, reader)
    reader.finish(path)


def _read_metadata(path: Path) -> _Metadata:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Use a dataset of Minari 0.5 or later.")
    with explain_read_errors(path, "file of Minari's", ValueError):
        content = json.loads(path.read_bytes())
    return parse(_Metadata, content, path)


def _compare(path: Path, recorded: _EnvSpec, ours: EnvironmentSpec, reader: StepReader) -> None:
    """Refuses data of another environment. Another version or step limit is only recorded."""
    differences = "; and ".join(_differences(recorded, ours))
    if differences:
        fault = f"it was recorded {differences}. Give the task's 'env' the same."
        reader.refuse(path, "other_env", fault, reader.steps)
        reader.count(f"steps recorded {differences}", reader.steps)
    elif not isinstance(ours, CustomEnvironment):
        reader.count(f"steps recorded in {recorded.id}, not in D4RL's {ours}", reader.steps)
    if (theirs := recorded.max_episode_steps) not in (None, own := environment(ours).step_limit):
        reader.count(f"steps recorded with a step limit of {theirs}, not {own}", reader.steps)


def _differences(recorded: _EnvSpec, ours: EnvironmentSpec) -> Iterator[str]:
    wrappers = {str(one.get("name")) for one in recorded.additional_wrappers} - PASSIVE_WRAPPERS
    if not isinstance(ours, CustomEnvironment):
        if ours not in recorded.id.lower():
            yield f"in {recorded.id}, but is scored in {ours}"
    elif recorded.id != ours.id.rpartition(":")[2]:
        yield f"in {recorded.id}, but is scored in {ours.id}"
    else:
        with ours.make() as env:
            given = json.loads(json.dumps(env.spec and env.spec.kwargs, default=str))
            wrappers -= {one.name for one in env.spec.additional_wrappers} if env.spec else set()
        for key in sorted((recorded.arguments.keys() | given.keys()) - {"render_mode"}):
            if (theirs := recorded.arguments.get(key, "unset")) != (own := given.get(key, "unset")):
                yield f"with {key} = {theirs} (in the task: {own})"
    if wrappers:
        yield f"through {', '.join(sorted(wrappers))}, which the task's environment may lack"


def _read_arrow(folder: Path) -> Tree | None:
    """The columns of one episode, in the layout of the HDF5 form."""
    try:
        import pyarrow.dataset
    except ImportError:
        raise InputError(
            f"{folder.parent} is saved as Arrow or Parquet, which needs pyarrow. Install it with: "
            "pip install 'condt[arrow]'"
        ) from None
    if not (files := arrow_files(folder.parent, folder.name)):
        return None
    if len(files) > 1:
        raise InputError(f"{folder} has {len(files)} files of steps, and Minari writes one.")
    [path] = files
    with explain_read_errors(path, "file of Minari's", pyarrow.ArrowException):
        dataset = pyarrow.dataset.dataset(path, format=path.suffix[1:])
        check_size(path, dataset.count_rows(), 0)
        keys = [key for key in ("observations", *PADDED) if key in dataset.schema.names]
        table = dataset.to_table(columns=keys)
        table.validate(full=True)
    columns = {key: table[key].combine_chunks() for key in keys}
    return {
        key: _arrays(column[:-1] if key in PADDED else column) for key, column in columns.items()
    }


def _arrays(column: Any) -> Any:
    """A struct becomes a tree, and a list in each row one more axis. A null becomes NaN."""
    from pyarrow import compute, types

    if types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return {field.name: _arrays(part) for field, part in parts}
    if not types.is_nested(column.type):
        return column.to_numpy(zero_copy_only=False)
    listed = types.is_list(column.type) or types.is_fixed_size_list(column.type)
    even = listed and not column.null_count and len(compute.list_value_length(column).unique()) == 1
    if even and isinstance(values := _arrays(column.flatten()), np.ndarray):
        return values.reshape(len(column), -1, *values.shape[1:])
    return np.empty(len(column), object)  # refused later, if the column is used
