"""Lists, seeds and settings, in the forms that people type."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from condt.spec.schema import Whole, lower_keys

MAX_RUNS = 20_000  # in one plan; the paper's grid has 480


def _words(value: object) -> object:
    if isinstance(value, str | int | float):
        return [word.strip("'\"") for word in str(value).strip("[] ").replace(",", " ").split()]
    return value


def _whole(word: object) -> object:
    """Exactly and in base 10, if it is an integer."""
    try:
        return int(str(word))
    except ValueError:
        return word


def _seeds(value: object) -> object:
    """A lone number counts seeds from 0; a list names them."""
    if not isinstance(value, str | int | float) or {*str(value).strip()} & {*"[, "}:
        words = _words(value)
        return [_whole(word) for word in words] if isinstance(words, list) else words
    if not isinstance(count := _whole(value), int):
        raise ValueError(f"give a count such as 3, or a list such as [4, 5], not '{value}'.")
    if count > MAX_RUNS:
        raise ValueError(
            f"{count:,} seeds pass the limit of {MAX_RUNS:,} runs. A lone number is a count; "
            f"for that one seed, write [{count}]."
        )
    return list(range(count))


def _shard(value: object) -> object:
    if isinstance(value, tuple):
        return value
    found = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError(f"give one of 1/4, 2/4, 3/4 and 4/4 for four shards, not '{value}'.")
    return found.groups()


def nested(layer: Any) -> Any:
    """Keys in lower case, with `training.rate: 1` as `training: {rate: 1}`."""
    if not isinstance(layer, dict):
        return {} if layer is None else layer
    groups: dict[str, Any] = {}
    for key, value in lower_keys(layer).items():
        group, dot, rest = key.partition(".")
        value = {rest: value} if dot else lower_keys(value) if isinstance(value, dict) else value
        if group in groups:
            earlier = groups[group]
            if (
                not isinstance(earlier, dict)
                or not isinstance(value, dict)
                or {*earlier} & {*value}
            ):
                raise ValueError(f"'{key}' is given twice; merge the two.")
            value = earlier | value
        groups[group] = value
    return groups


Name = Annotated[str, BeforeValidator(str), AfterValidator(str.strip), AfterValidator(str.lower)]
Words = Annotated[list[Name], BeforeValidator(_words)]
Names = Annotated[list[Name], Field(min_length=1), BeforeValidator(_words)]
Seeds = Annotated[list[Whole], Field(min_length=1), BeforeValidator(_seeds)]
Shard = Annotated[tuple[int, int], BeforeValidator(_shard)]  # its number from 1, and the count
Layer = Annotated[dict[str, Any], BeforeValidator(nested)]  # some settings, nested as in Settings
