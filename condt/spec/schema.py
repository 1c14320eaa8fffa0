"""The base of every typed record, and the reading of YAML into one."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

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


def _as_number(value: object) -> object:
    # YAML reads 1e5 as text.
    return float(value) if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(_as_number), Field(ge=1)]
Whole = Annotated[int, BeforeValidator(_as_number), Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Immutable, finite, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return data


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


class _Loader(yaml.SafeLoader):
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


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    return data
