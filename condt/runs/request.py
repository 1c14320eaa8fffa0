"""The workflow's config, from the command line and from config.yaml."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from condt.config.catalogue import config_files
from condt.config.entries import SettingsLayer, full_names
from condt.config.layers import merge
from condt.config.settings import GROUP_RECORDS
from condt.config.values import (
    Name,
    Names,
    Seeds,
    Shard,
    canonical,
    canonical_layer,
    flat,
    nested,
    rename_variant,
    usual_name,
)
from condt.config.yaml_files import parse_yaml, read_yaml
from condt.errors import InputError
from condt.runs.run import Folders
from condt.schema import lower_keys, parse

Folder = Annotated[Path, BeforeValidator(str), AfterValidator(Path.expanduser)]


def _as_stored(methods: list[str]) -> list[str]:
    return [rename_variant(method, canonical) for method in methods]


class Request(Folders):
    """The workflow's config: a suite, a part of it, and where files go."""

    suite: Name = "quick"
    tasks: Names | None = None
    methods: Annotated[Names, AfterValidator(_as_stored)] | None = None
    seeds: Seeds | None = None
    shard: Shard | None = None
    settings: SettingsLayer = Field(default_factory=dict)  # over the suite's and the methods'
    mps: bool = True  # whether the workflow starts NVIDIA's MPS for its GPUs
    data_dir: Folder = Path("data")
    results_dir: Folder = Path("results")
    reports_dir: Folder = Path("reports")

    @property
    def changed_settings(self) -> dict[str, Any]:
        """`settings`, with keys such as `training.rate`."""
        return dict(sorted(flat(self.settings).items()))

    @property
    def changes(self) -> list[str]:
        """The same for people, as in `lr = 0.001`."""
        return [f"{usual_name(key)} = {value}" for key, value in self.changed_settings.items()]


def read_request(config: Mapping[str, Any]) -> Request:
    """`config`, over what the working folder's config/config.yaml says, over the project's."""
    layers: dict[object, Mapping[str, Any]] = {path: read_yaml(path) for path in config_files()}
    merged: dict[str, Any] = {}
    for where, layer in (layers | {"the workflow's config": config}).items():
        given = gather_settings(layer.items())
        merged = merge(merged, parse(Request, given, where).model_dump(exclude_unset=True))
    return Request(**merged)


def gather_settings(config: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Move keys such as `lr` and `model.width` into `settings`, and drop other blank keys."""
    others: dict[str, Any] = {}
    typed: list[tuple[str, Any]] = []
    for key, value in config:
        if key.lower() == "settings":
            layer = _as_yaml(key, value)
            if not isinstance(layer, dict | None):
                raise InputError(
                    "Write settings as a mapping, as in settings='{model: {width: 64}}'."
                )
            typed += (layer or {}).items()
        elif _is_setting(key.lower()):
            typed.append((key, _as_yaml(key, value)))
        elif value not in (None, ""):
            others[key] = value
    try:
        settings = canonical_layer(nested(lower_keys(typed)))
    except ValueError as error:
        raise InputError(f"In the settings: {error}") from None
    return others | {"settings": settings} if settings else others


def _is_setting(key: str) -> bool:
    """Also one without its group, so that the error can name that."""
    return "." in key or key in {*GROUP_RECORDS, "options"} or bool(full_names(key))


def _as_yaml(key: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return parse_yaml(f"settings: {value}".encode(), f"The value of {key}")["settings"]
