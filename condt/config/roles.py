"""The parts that make a method. A method's file may name a class of its own for each.

This table drives the keys of that file, the settings, options, identities and `condt check`.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import create_model

from condt.schema import Record


class Role(NamedTuple):
    arguments: tuple[str, ...]  # what the class's constructor is given, before its options
    methods: tuple[str, ...]  # that the class must have
    built_in: tuple[str, ...]
    default: str | None
    trains: bool = True  # false for inference, which changes no checkpoint
    many: bool = False  # whether a method has a list of them


_MODEL, _FORWARD = ("settings", "layout"), ("forward",)
ROLES = {
    "conditioning": Role(_MODEL, _FORWARD, ("token", "product", "rotation"), "token"),
    "loss": Role(("settings",), _FORWARD, ("simrcrl", "rcrl", "ntxent"), None),
    "backbone": Role((*_MODEL, "tokens"), _FORWARD, ("transformer",), "transformer"),
    "head": Role(_MODEL, ("forward", "loss", "act"), ("linear",), "linear"),
    "sampler": Role(("settings", "data"), _FORWARD, ("uniform",), "uniform"),
    "objectives": Role(_MODEL, _FORWARD, (), None, many=True),
    "relabel": Role(_MODEL, _FORWARD, (), None),
    "optimiser": Role(("settings",), _FORWARD, ("adamw",), "adamw"),
    "inference": Role(_MODEL, _FORWARD, ("return-to-go",), "return-to-go", trains=False),
}
TRAINED = [name for name, role in ROLES.items() if role.trains]
ACTING = [name for name, role in ROLES.items() if not role.trains]


class Part(Record):
    """A user's class."""

    file: str  # from config/methods
    name: str
    digest: str  # of the code that it needs
    reads_evaluation: bool = False  # if it may do so in training, those settings decide the weights

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def each_part(parts: Any) -> Iterator[tuple[str, Any]]:
    """The role and the value of every part that a method or a run has."""
    for key, role in ROLES.items():
        value = getattr(parts, key)
        yield from ((key, one) for one in (value if role.many else [value]) if one)


def _record(name: str, kind: Any) -> Any:
    """A record with a key for each role, whose type `kind` gives."""
    fields: dict[str, Any] = {
        key: (tuple[one, ...], ())  # type: ignore[valid-type]
        if role.many
        else (one if role.default else one | None, role.default)
        for key, role in ROLES.items()
        for one in [kind(role)]
    }
    return create_model(name, __base__=Record, **fields)


# As a method's file has them: a built-in name, or FILE:CLASS.
NamedParts = _record("NamedParts", lambda role: str)
# As a run has them.
Parts = _record("Parts", lambda role: Literal[role.built_in] | Part if role.built_in else Part)
