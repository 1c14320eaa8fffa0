"""What the file of a suite, a method or a baseline rule may say."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from condt.spec.errors import unknown
from condt.spec.loading.reporting import Reporting
from condt.spec.loading.typed import Layer, Name, Names, Seeds, Words
from condt.spec.schema import Record, lower_keys
from condt.spec.settings import Conditioning, HandsBack, Loss, Scalar


def _compact_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return {} if value is None else value
    return {key.replace(" ", ""): item for key, item in lower_keys(value).items()}


def options_in(layer: Layer) -> list[str]:
    return list(group) if isinstance(group := layer.get("options"), dict) else []


class Layered(Record):
    """Settings for all runs, then overrides for some.

    An override's key is a scope, such as `gym` or `pong`, or several that must all hold, such
    as `qbert+product`. Later overrides win.
    """

    settings: Layer = Field(default_factory=dict)
    overrides: Annotated[dict[str, Layer], BeforeValidator(_compact_keys)] = Field(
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

    @model_validator(mode="after")
    def _leave_the_parts_alone(self) -> Self:
        """Or else a method would be reported under the label of another."""
        for layer in (self.settings, *self.overrides.values()):
            if keys := layer.keys() & {"conditioning", "loss", "outside"}:
                raise ValueError(
                    f"'{min(keys)}' is no setting. A method's conditioning and loss go at the top "
                    "of its own file."
                )
        return self


class Method(Layered):
    label: Annotated[str, Field(coerce_numbers_to_str=True)]
    latex_label: str | None = None  # used as written
    conditioning: str = "token"  # a built-in one, or FILE:CLASS
    loss: str | None = None
    only: Words = Field(default_factory=list)  # scopes of the tasks it is for; by default all
    suites: Words | None = None  # those that it joins; by default all, unless one lists it

    def is_for(self, task_scopes: set[str]) -> bool:
        return not self.only or not task_scopes.isdisjoint(self.only)

    @field_validator("conditioning", "loss")
    @classmethod
    def _built_in_or_a_class(cls, value: str | None, info: ValidationInfo) -> str | None:
        choices = get_args(Loss if info.field_name == "loss" else Conditioning)
        if value is None or (value.lower() == "none" and info.field_name == "loss"):
            return None
        if value.lower() in choices:
            return value.lower()
        file, _, name = (word.strip() for word in value.rpartition(":"))
        if not file.endswith(".py"):
            hint = "A class of your own is written FILE.py:CLASS."
            raise ValueError(f"{unknown('value', value, choices)} {hint}")
        if (path := PureWindowsPath(file)).anchor or file.startswith("~"):
            raise ValueError("give the file's path from config/methods, as results record it.")
        return f"{path.as_posix()}:{name}"


class Rule(Method):
    """A baseline that its own Snakemake rule trains."""

    hands_back: HandsBack = "policy"

    @field_validator("conditioning", "loss")
    @classmethod
    def _has_no_parts(cls, value: object) -> None:
        raise ValueError("a rule trains a model of its own. Remove this key.")


class Suite(Layered, Reporting):
    description: str = ""
    extends: Name | None = None  # a suite whose settings come first, and whose lists are defaults
    tasks: Names | None = None
    methods: Names | None = None
    seeds: Seeds | None = None
    vary: (
        Annotated[
            dict[str, Annotated[list[Scalar], Field(min_length=1)]], BeforeValidator(_compact_keys)
        ]
        | None
    ) = None
