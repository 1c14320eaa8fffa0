"""The names that settings go by in other code, each accepted beside our own."""

from typing import Annotated, Any

from pydantic import AfterValidator

from condt.spec.loading import typed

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


def canonical_keys(values: dict[str, Any]) -> dict[str, Any]:
    spelt: dict[str, str] = {}
    for key in values:
        if (first := spelt.setdefault(canonical(key), key)) != key:
            raise ValueError(f"'{first}' and '{key}' are the same setting; keep one.")
    return {name: values[key] for name, key in spelt.items()}


def _canonical_layer(layer: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for group, value in layer.items():
        if group in ALIASES and isinstance(value, dict) and value:
            flat |= {f"{group}.{key}": item for key, item in value.items()}
        else:
            flat[group] = value
    return typed.nested(canonical_keys(flat))


Layer = Annotated[typed.Layer, AfterValidator(_canonical_layer)]
