"""The workflow's config, from the command line and from config.yaml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from condt.config.catalogue import config_files
from condt.config.entries import SettingsLayer
from condt.config.layers import merge
from condt.config.values import GROUPS, Name, Names, Seeds, Shard
from condt.config.yaml_files import parse_yaml, read_yaml
from condt.errors import InputError
from condt.runs.run import Folders
from condt.schema import lower_keys, parse

Folder = Annotated[Path, BeforeValidator(str), AfterValidator(Path.expanduser)]


class Request(Folders):
    """The workflow's config: a suite, a part of it, and where files go."""

    suite: Name = "quick"
    tasks: Names | None = None
    methods: Names | None = None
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
        return {
            f"{group}.{key}": value
            for group, values in sorted(self.settings.items())
            if isinstance(values, dict)
            for key, value in sorted(values.items())
        }


def read_request(config: Mapping[str, Any]) -> Request:
    """`config`, over what the working folder's config/config.yaml says, over the project's."""
    layers: dict[object, Mapping[str, Any]] = {path: read_yaml(path) for path in config_files()}
    merged: dict[str, Any] = {}
    for where, layer in (layers | {"the workflow's config": config}).items():
        given = gather_settings({key: value for key, value in layer.items() if value is not None})
        merged = merge(merged, parse(Request, given, where).model_dump(exclude_unset=True))
    return Request(**merged)


def gather_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Read `settings` as YAML if it is text, and move keys such as `lr` into it."""

    def value(key: str) -> Any:
        if not isinstance(text := config[key], str):
            return text
        return parse_yaml(f"settings: {text}".encode(), f"The value of {key}")["settings"]

    keys = [key for key in config if key.lower() in ("settings", *GROUPS)]
    layers = [value(key) if key.lower() == "settings" else {key: value(key)} for key in keys]
    if not all(isinstance(layer, dict) for layer in layers):
        raise InputError("Write settings as a mapping, as in settings='{model: {width: 64}}'.")
    try:
        settings = lower_keys(item for layer in layers for item in layer.items())
    except ValueError as error:
        raise InputError(f"In the settings: {error}") from None
    others = {key: config[key] for key in config if key not in keys}
    return others | {"settings": settings} if keys else others
