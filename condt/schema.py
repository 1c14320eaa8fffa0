"""The base of every typed record, and its validation."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from condt.errors import InputError, unknown


def _no_switch(value: object) -> object:
    """Python would take true for 1, and false for 0."""
    if isinstance(value, bool):
        raise ValueError(
            "give a number, not a switch such as off, no or false. A setting that may have no "
            "value takes the word none."
        )
    return value


def _as_number(value: object) -> object:
    # Snakemake gives nested values as text.
    with suppress(ValueError):
        if isinstance(value, str):
            return float(value)
    return _no_switch(value)


Count = Annotated[int, BeforeValidator(_as_number), Field(ge=1)]
Whole = Annotated[int, BeforeValidator(_as_number), Field(ge=0)]
Number = Annotated[float, BeforeValidator(_no_switch)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
ZeroToOne = Annotated[Number, Field(ge=0, le=1)]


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
            if isinstance(value, str) and value.lower() == "none" and _optional_number(fields[key]):
                data[key] = None
            elif key in choices and isinstance(value, str):
                data[key] = value.lower()
            elif key in tags and isinstance(value, dict):
                items = lower_keys(value).items()
                data[key] = {k: str(v).lower() if k == tags[key] else v for k, v in items}
        return data


def _optional_number(field: FieldInfo) -> bool:
    """Such a field takes the word "none" for YAML's null."""

    def numeric(kind: Any) -> bool:
        if get_origin(kind) is Annotated:
            return numeric(get_args(kind)[0])
        return kind in (int, float) or any(map(numeric, get_args(kind)))

    return NoneType in get_args(field.annotation) and numeric(field.annotation)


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


def lower_keys(data: dict[Any, Any] | Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    lowered = {}
    for key, value in data.items() if isinstance(data, dict) else data:
        if (name := str(key).lower()) in lowered:
            raise ValueError(f"'{name}' is given twice; merge the two.")
        lowered[name] = value
    return lowered


R = TypeVar("R", bound=BaseModel)


def parse(record: type[R], data: object, where: object, name: Callable[[str], str] = str) -> R:
    """Validate `data`, or raise an error that says what is wrong and `where`.

    `name` gives the name by which users know a dotted key.
    """
    try:
        return record.model_validate(data)
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(dict(problem), name)}" for problem in error.errors())
        raise InputError(f"In {where}:\n{problems}") from None


def _describe(problem: dict[str, Any], name: Callable[[str], str]) -> str:
    place = name(".".join(map(str, problem["loc"])))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = unknown("value", problem["input"], choices)
    elif problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r:.60}."
    return f"{place}: {message}" if place else message
