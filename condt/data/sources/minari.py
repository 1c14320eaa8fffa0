"""Episodes from a Minari dataset in its default form: HDF5, with a group for each episode.

The dataset also records how to make its environment. That is only compared with the task's,
because following it would run whatever code the file names.
"""

import json
import logging
from collections.abc import Iterator
from pathlib import Path

import h5py
from pydantic import AliasPath, BaseModel, Field, Json, JsonValue, ValidationError

from condt.data.sources.columns import StepReader, check_fit, check_size, find, opened, read
from condt.data.store import COLUMNS, Episode
from condt.spec.environments import CustomEnvironment, EnvironmentSpec, environment
from condt.spec.errors import InputError

logger = logging.getLogger(__name__)


class _Wrapper(BaseModel):
    name: str


class _Recording(BaseModel):
    id: str
    max_episode_steps: int | None = None
    arguments: dict[str, JsonValue] = Field({}, validation_alias=AliasPath("kwargs"))
    additional_wrappers: list[_Wrapper] = []


class _Metadata(BaseModel):
    total_episodes: int
    total_steps: int
    env_spec: Json[_Recording] | None = None


def read_minari(path: Path, name: EnvironmentSpec | None = None) -> Iterator[Episode]:
    """`path` is the dataset's main_data.hdf5. Its episodes stay whole, whatever their flags."""
    metadata = _read_metadata(path.with_name("metadata.json"))
    env = environment(name) if name else None
    check_size(path, metadata.total_steps, 0)
    if name and metadata.env_spec and (ways := list(_differences(metadata.env_spec, name))):
        logger.warning("%s was recorded %s. Scores may mislead.", path, "; and ".join(ways))
    reader, steps, size = StepReader(env), 0, 0
    with opened(path) as file:
        for index in range(metadata.total_episodes):
            key = f"episode_{index}"
            where = f"{path}, {key}"
            if not isinstance(group := file.get(key), h5py.Group):
                raise InputError(f"{path} lacks {key}, which its metadata counts. Replace it.")
            columns = find(where, group, [*COLUMNS, "terminations"])
            rows = {key: len(column) for key, column in columns.items()}
            steps += (length := rows["rewards"])
            size += sum(column.nbytes for column in columns.values())
            check_size(path, steps, size)
            if not length or {rows["actions"], rows["terminations"], rows["observations"] - 1} != {
                length
            }:
                raise InputError(
                    f"{where}: an episode needs one row of each key for each step, and one "
                    f"more observation, but their lengths are {rows}."
                )
            if env:
                check_fit(where, columns, env)
            last = read(where, "terminations", columns["terminations"], length - 1, length)
            yield Episode(*reader.read(where, columns, 0, length), terminated=bool(last.item()))
    if steps != metadata.total_steps or not steps:
        raise InputError(
            f"{path} holds {steps:,} steps, and its metadata counts {metadata.total_steps:,}. "
            "Replace it with a whole dataset."
        )
    reader.report(path)


def _read_metadata(path: Path) -> _Metadata:
    try:
        return _Metadata.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        [first, *_] = error.errors()
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise InputError(
        f"{path} is not Minari's metadata ({cause}). Use a dataset of Minari 0.5 or later."
    )


def _differences(recorded: _Recording, ours: EnvironmentSpec) -> Iterator[str]:
    if not isinstance(ours, CustomEnvironment):
        yield f"in {recorded.id}, but is scored in D4RL's version of {ours}"
    elif recorded.id != ours.id.rpartition(":")[2]:
        yield f"in {recorded.id}, but is scored in {ours.id}"
    else:
        with ours.make() as env:
            given = json.loads(json.dumps(env.spec and env.spec.kwargs, default=str))
        for key in sorted((recorded.arguments.keys() | given.keys()) - {"render_mode"}):
            if (theirs := recorded.arguments.get(key, "unset")) != (own := given.get(key, "unset")):
                yield f"with {key} = {theirs} (in the task: {own})"
    if recorded.max_episode_steps not in (None, limit := environment(ours).step_limit):
        yield f"with a step limit of {recorded.max_episode_steps}, not the task's {limit}"
    if wrappers := [wrapper.name for wrapper in recorded.additional_wrappers]:
        yield f"through {', '.join(wrappers)}, which the task's environment may lack"
