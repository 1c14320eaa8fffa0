"""Episodes from a Minari dataset in any of its forms: HDF5, Arrow or Parquet.

The dataset also records how to make its environment. That is only compared with the task's,
because following it would run whatever code the file names.
"""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

from pydantic import AliasPath, BaseModel, Field, Json, JsonValue, ValidationError

from condt.data.datafiles.arrays import child, opened
from condt.data.datafiles.columns import check_size, find, read, refuse_elsewhere
from condt.data.sources.arrow import read_arrow
from condt.data.sources.columns import StepReader
from condt.data.store import COLUMNS, Episode
from condt.envs.environment import CustomEnvironment, EnvironmentSpec, environment
from condt.errors import InputError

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


def read_minari(
    path: Path, name: EnvironmentSpec | None = None, reader: StepReader | None = None
) -> Iterator[Episode]:
    """`path` is as `MinariSource.locate` gives it. Episodes stay whole, whatever their flags."""
    arrow = path.is_dir()
    metadata = _read_metadata((path if arrow else path.parent) / "metadata.json")
    check_size(path, metadata.total_steps, 0)
    if name and metadata.env_spec and (ways := list(_differences(metadata.env_spec, name))):
        logger.warning("%s was recorded %s. Scores may mislead.", path, "; and ".join(ways))
    reader = reader or StepReader(environment(name) if name else None)
    with nullcontext() if arrow else opened(path) as file:
        for index in range(metadata.total_episodes):
            key = f"episode_{index}"
            where = f"{path}, {key}"
            group = read_arrow(path / str(index)) if arrow else child(file, key)
            refuse_elsewhere(path, key, group)
            if not isinstance(group, Mapping):
                raise InputError(f"{path} lacks {key}, which its metadata counts. Replace it.")
            columns = find(where, group, {key: key for key in (*COLUMNS, "terminations")})
            length = reader.admit(where, columns, more_observations=1)
            last = read(where, "terminations", columns["terminations"], length - 1, length)
            yield Episode(*reader.read(where, columns, 0, length), terminated=bool(last.item()))
    if reader.steps != metadata.total_steps or not reader.steps:
        raise InputError(
            f"{path} holds {reader.steps:,} steps, and its metadata counts "
            f"{metadata.total_steps:,}. Replace it with a whole dataset."
        )
    reader.report(path)


def _read_metadata(path: Path) -> _Metadata:
    try:
        return _Metadata.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        [first, *_] = error.errors()
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (FileNotFoundError, ValueError) as error:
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
