"""The base of every typed record, and the reading of YAML into one."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from condt.spec.errors import InputError, unknown

# Limits on one YAML file. The largest built-in one has 8 kB.
MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32


def _as_number(value: object) -> object:
    # Snakemake gives nested values as text.
    return float(value) if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(_as_number), Field(ge=1)]
Whole = Annotated[int, BeforeValidator(_as_number), Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Immutable, finite, and strict about its keys. Keys and choices may be in any case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields, (choices, tags) = cls.model_fields, _choices_and_tags(cls)
        data = lower_keys(data)
        for key, value in data.items():
            if key not in fields:
                raise ValueError(unknown("key", key, fields))
            if key in choices and isinstance(value, str):
                data[key] = value.lower()
            elif key in tags and isinstance(value, dict):
                items = lower_keys(value).items()
                data[key] = {k: str(v).lower() if k == tags[key] else v for k, v in items}
        return data


@cache
def _choices_and_tags(record: type[Record]) -> tuple[set[str], dict[str, object]]:
    """The fields that hold one of some words, and the key that tells each union's members apart."""
    fields = record.model_fields.items()
    choices = {
        name
        for name, field in fields
        if Literal in map(get_origin, (field.annotation, *get_args(field.annotation)))
    }
    return choices, {name: field.discriminator for name, field in fields if field.discriminator}


def lower_keys(data: dict[Any, Any]) -> dict[str, Any]:
    lowered = {}
    for key, value in data.items():
        if (name := str(key).lower()) in lowered:
            raise ValueError(f"'{name}' is given twice; merge the two.")
        lowered[name] = value
    return lowered


R = TypeVar("R", bound=Record)


def parse(record: type[R], data: object, where: object) -> R:
    """Validate `data`, or raise an error that says what is wrong and `where`."""
    try:
        return record.model_validate(data)
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(dict(problem))}" for problem in error.errors())
        raise InputError(f"In {where}:\n{problems}") from None


def _describe(problem: dict[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = unknown("value", problem["input"], choices)
    elif problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r:.60}."
    return f"{place}: {message}" if place else message


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, of which plain YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice; merge the two",
                    problem_mark=key.start_mark,
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Plain YAML reads 1e-4 as text. The pattern is too short to take a checksum for a number.
_EXPONENT = re.compile(r"[-+]?(\d{1,6}(\.\d*)?|\.\d+)[eE][-+]?\d{1,2}$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))


def read_small(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is above the limit of {MAX_BYTES:,} bytes. Split it, or move it.")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_small(path), path)


def parse_yaml(content: bytes, path: Path) -> dict[str, Any]:
    try:
        _check_size(content)
        data = yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date such as 2024-13-01
        reason = str(error).replace('in "<byte string>", ', "at ")
        raise InputError(f"{path} is not valid YAML in UTF-8: {reason}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    return data


def _check_size(content: bytes) -> None:
    """Before anything is built, because a few lines of aliases can stand for billions of values."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []  # each enclosing collection's anchor and start
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor never ends.
            endless = any(anchor == event.anchor for anchor, _ in opened)
            count += MAX_VALUES if endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
            count += 1
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise ValueError(
                f"it is above the limit of {MAX_VALUES:,} values in {MAX_DEPTH} levels"
            )
