"""What the file of a suite, a method or a baseline rule may say."""

from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from condt.config.claims import Reporting
from condt.config.roles import ROLES, NamedParts, Role
from condt.config.settings import GROUP_RECORDS, RuleOutput, Scalar, keys_of
from condt.config.values import (
    GROUPS,
    Layer,
    Name,
    Names,
    Seeds,
    Words,
    canonical,
    canonical_keys,
    usual_name,
)
from condt.errors import unknown
from condt.schema import Record, lower_keys


def _compact_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return {} if value is None else value
    return lower_keys(("".join(str(key).split()), item) for key, item in value.items())


def options_in(layer: Layer) -> list[str]:
    options = layer.get("options")
    return list(options) if isinstance(options, dict) else []


def _leaves_the_parts_alone(layer: Layer) -> Layer:
    """A suite may not change a method's parts, or the report would mislabel the method."""
    parts = layer.keys() & {*ROLES, "init"}
    if parts:
        raise ValueError(
            f"'{min(parts)}' is no setting. A method's parts go at the top of its own file."
        )
    for group, values in layer.items():
        _check_key(group)
        if not isinstance(values, dict):
            raise ValueError(f"'{group}' must hold settings, as in '{group}: {{KEY: VALUE}}'.")
        for key in values:
            _check_key(f"{group}.{key}")
    return layer


def _check_key(setting: str) -> None:
    """Of a group or a setting. Checked as a file is read, since no run may ever get the layer."""
    group, _, key = setting.partition(".")
    if group == "options" or setting in {*GROUP_RECORDS, *keys_of()}:
        return
    if setting == "evaluation.options":
        raise ValueError("'evaluation.options' is no setting. Put them under 'options'.")
    meant = " or ".join(f"'{name}'" for name in full_names(key or group))
    if meant:
        raise ValueError(f"Unknown key '{setting}'. Did you mean {meant}?")
    if group not in GROUP_RECORDS:
        raise ValueError(unknown("key", group, [*GROUP_RECORDS, "options", *GROUPS]))
    names = (usual_name(one).rpartition(".")[2] for one in keys_of(group))
    raise ValueError(f"{group}: {unknown('key', key, names)}")


def full_names(key: str) -> list[str]:
    """The settings that a key without its group may stand for."""
    settings = (canonical(f"{group}.{key}") for group in GROUP_RECORDS)
    return [usual_name(setting) for setting in settings if setting in keys_of()]


def _known_settings(values: dict[str, Any]) -> dict[str, Any]:
    for setting in values:
        _check_key(setting)
    return values


SettingsLayer = Annotated[Layer, AfterValidator(_leaves_the_parts_alone)]
# Some values for each of some settings.
Values = Annotated[
    dict[str, Annotated[list[Scalar], Field(min_length=1)]],
    BeforeValidator(_compact_keys),
    AfterValidator(canonical_keys),
    AfterValidator(_known_settings),
]


class Layered(Record):
    """Settings for all runs, then overrides for some.

    An override's key is a scope, such as `gym` or `pong`, or several that must all hold, such
    as `qbert+product`. Later overrides win.
    """

    settings: SettingsLayer = Field(default_factory=dict)
    overrides: Annotated[dict[str, SettingsLayer], BeforeValidator(_compact_keys)] = Field(
        default_factory=dict
    )

    def layers(self, scopes: set[str]) -> list[Layer]:
        return [self.settings, *self.overriding(scopes)]

    def overriding(self, scopes: set[str], naming: str | None = None) -> list[Layer]:
        keyed = ((set(key.split("+")), layer) for key, layer in self.overrides.items())
        return [layer for words, layer in keyed if scopes >= words and naming in {None, *words}]

    def options(self) -> set[str]:
        """The names of the options that any layer sets."""
        return set().union(*map(options_in, (self.settings, *self.overrides.values())))


class Init(Record):
    """The run whose last weights a method starts from."""

    method: Name
    task: Name | None = None  # by default, the task that the method is run on


class Method(Layered, NamedParts):  # type: ignore[misc, valid-type]
    label: Annotated[str, Field(coerce_numbers_to_str=True)] = ""  # by default, its name
    latex_label: str | None = None  # used as written
    extends: Name | None = None  # a method whose parts, settings and overrides it starts from
    init: Init | None = None
    only: Words = Field(default_factory=list)  # scopes of the tasks it is for; by default all
    suites: Words | None = None  # that include it unasked; by default all, unless one lists it
    check: bool = True  # whether the workflow checks its classes before training

    def is_for(self, task_scopes: set[str]) -> bool:
        return not self.only or not task_scopes.isdisjoint(self.only)

    def parts(self, roles: Iterable[str]) -> dict[str, Any]:
        """Those that are not their role's default."""
        return self.model_dump(include={*roles}, exclude_defaults=True)

    @field_validator("init", mode="before")
    @classmethod
    def _name_or_mapping(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError("write a method's name, or {method: NAME, task: NAME}.")
        if str(value).lower() == "none":
            return None
        return value if isinstance(value, dict) else {"method": value}

    @field_validator(*ROLES, mode="before")
    @classmethod
    def _built_in_or_classes(cls, value: object, info: ValidationInfo) -> object:
        role = ROLES[str(info.field_name)]
        if str(value).lower() == "none" and role.default is None:
            return () if role.many else None
        if not role.many:
            return _reference(value, role)
        listed = value if isinstance(value, list) else str(value).split(",")
        references = [_reference(one, role) for one in listed]
        if len(set(references)) < len(references):
            raise ValueError("a class is listed twice. Remove one.")
        return references


def _reference(value: object, role: Role) -> str:
    """A built-in name, or FILE.py:CLASS."""
    if not isinstance(value, str):
        raise ValueError(f"write one name, or FILE.py:CLASS with no space, not {value!r:.60}.")
    if value.lower() in role.built_in:
        return value.lower()
    file, _, name = (word.strip() for word in value.rpartition(":"))
    if not file.endswith(".py"):
        fault = (
            unknown("value", value, role.built_in) if role.built_in else f"'{value}' is no class."
        )
        raise ValueError(f"{fault} A class of your own is written FILE.py:CLASS.")
    path = PureWindowsPath(file)
    if path.anchor or file.startswith("~"):
        raise ValueError("give the file's path from config/methods, as results record it.")
    return f"{path.as_posix()}:{name}"


class Rule(Method):
    """A baseline that its own Snakemake rule trains."""

    hands_back: RuleOutput = "policy"
    shares: list[str] = Field(default_factory=list)  # files that other rules use too
    # After an edit that changed no result: the digest of its files, and that of its stored runs.
    same_as: dict[str, str] = Field(default_factory=dict)

    @field_validator("shares")
    @classmethod
    def _are_relative(cls, files: list[str]) -> list[str]:
        if any(PureWindowsPath(file).anchor or file.startswith("~") for file in files):
            raise ValueError("give each file's path from the rule's own folder.")
        return files

    @field_validator(*ROLES, "extends", "init")
    @classmethod
    def _has_no_parts(cls, value: object) -> None:
        raise ValueError("a rule trains a model of its own. Remove this key.")


class Tune(Record):
    """A joint grid that every method tries, on seeds of its own."""

    grid: Annotated[Values, Field(min_length=1)]
    seeds: Seeds
    tasks: Names | None = None  # they choose for their domains; by default each task for itself
    settings: SettingsLayer = Field(default_factory=dict)  # for the grid's runs alone

    @model_validator(mode="after")
    def _offers_a_choice(self) -> Self:
        for setting, values in self.grid.items():
            if len(set(values)) == 1:
                raise ValueError(
                    f"{usual_name(setting)} has one value. Move it to the suite's 'settings'."
                )
        return self


class Suite(Layered, Reporting):
    description: str = ""
    extends: Name | None = None  # a suite whose settings come first, and whose lists are defaults
    tasks: Names | None = None
    methods: Names | None = None
    seeds: Seeds | None = None
    vary: Values | None = None
    tune: Tune | None = None
