"""Lists, seeds and settings, in the forms that people type."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from condt.schema import Whole, lower_keys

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
    count = _whole(value)
    if not isinstance(count, int):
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
        if dot:
            value = {rest: value}
        elif isinstance(value, dict):
            value = lower_keys(value)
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


def flat(layer: dict[str, Any]) -> dict[str, Any]:
    """A nested layer's settings, with keys such as `training.rate`."""
    groups = ((group, keys) for group, keys in layer.items() if isinstance(keys, dict))
    return {f"{group}.{key}": value for group, keys in groups for key, value in keys.items()}


# The usual names of settings that results store under another. Messages use the first of each.
ALIASES = {
    "model": {"context_length": "context", "time_std": "time_deviation"},
    "training": {"lr": "rate", "learning_rate": "rate", "batch_size": "batch", "grad_clip": "clip"},
    "contrast": {"batch_size": "batch", "pretrain_lr": "pretrain_rate"},
    "rotation": {"std": "deviation"},
}
# These need no group.
GROUPS = dict.fromkeys(ALIASES["training"], "training") | {"context_length": "model"}


def canonical(setting: str) -> str:
    """`lr` and `training.lr` are both `training.rate`."""
    group, dot, key = (f"{GROUPS[setting]}.{setting}" if setting in GROUPS else setting).partition(
        "."
    )
    return group + dot + ALIASES.get(group, {}).get(key, key)


def usual_name(setting: str) -> str:
    """The name that the manual uses: `lr` for `training.rate`."""
    group, _, key = setting.partition(".")
    for alias, stored in ALIASES.get(group, {}).items():
        if stored == key:
            return alias if GROUPS.get(alias) == group else f"{group}.{alias}"
    return setting


def rename_variant(method: str, rename: Callable[[str], str]) -> str:
    """Rename the settings in a name such as `dt@training.rate=0.1`."""
    return re.sub(r"(?<=@)[^@=]+", lambda setting: rename(setting[0]), method)


def canonical_keys(values: dict[str, Any]) -> dict[str, Any]:
    given_as: dict[str, str] = {}
    for key in values:
        first = given_as.setdefault(canonical(key), key)
        if first != key:
            raise ValueError(f"'{first}' and '{key}' are the same setting; keep one.")
    return {name: values[key] for name, key in given_as.items()}


def canonical_layer(layer: dict[str, Any]) -> dict[str, Any]:
    dotted: dict[str, Any] = {}
    for group, value in layer.items():
        if group in ALIASES and isinstance(value, dict) and value:
            dotted |= {f"{group}.{key}": item for key, item in value.items()}
        else:
            dotted[group] = value
    return nested(canonical_keys(dotted))


Name = Annotated[str, BeforeValidator(str), AfterValidator(str.strip), AfterValidator(str.lower)]
Words = Annotated[list[Name], BeforeValidator(_words)]
Names = Annotated[list[Name], Field(min_length=1), BeforeValidator(_words)]
Seeds = Annotated[list[Whole], Field(min_length=1), BeforeValidator(_seeds)]
Shard = Annotated[tuple[int, int], BeforeValidator(_shard)]  # its number from 1, and the count
# Some settings, nested as in Settings.
Layer = Annotated[dict[str, Any], BeforeValidator(nested), AfterValidator(canonical_layer)]
