"""What a suite may say of its report. None of it is in a run's identity."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from condt.config.values import Name, Names, Words
from condt.errors import InputError, unknown
from condt.schema import Number, Positive, Record, lower_keys


def _colour(given: object) -> str:
    from matplotlib.colors import is_color_like, to_hex  # slow to import, so only on demand

    if not (isinstance(given, str) and is_color_like(given)):
        raise ValueError(
            f"{given!r} is no colour. Give a name such as teal, or a code in quotes: '#0072b2'."
        )
    return to_hex(given)


def _by_method(given: Any) -> Any:
    return lower_keys(given) if isinstance(given, dict) else given


Colour = Annotated[str, BeforeValidator(_colour)]
Line = Annotated[
    str, Field(coerce_numbers_to_str=True), AfterValidator(lambda text: " ".join(text.split()))
]


class StatedClaim(Record):
    """That one method scores above each of some others."""

    name: Line
    better: Name
    than: Names
    tasks: Words = Field(default_factory=list)  # scopes; by default, all of the suite's tasks
    measure: Literal["normalized", "raw"] | None = None  # by default, normalized if it can be
    times: Positive = 1.0  # the factor by which it must beat them

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if self.better in self.than:
            raise ValueError(f"'{self.better}' cannot beat itself; remove it from 'than'.")
        return self


class Reporting(Record):
    """A suite's file has these keys at its top. One that it leaves out is inherited."""

    claims: list[StatedClaim] = Field(default_factory=list)
    baseline: Name = "dt"  # gains are over this method
    method_order: Words = Field(default_factory=list)  # these come first
    method_colours: Annotated[dict[str, Colour], BeforeValidator(_by_method)] = Field(
        default_factory=dict
    )
    figure_width: Annotated[Number, Field(ge=3, le=20)] = 5.5  # inches

    @field_validator("claims")
    @classmethod
    def _names_tell_claims_apart(cls, claims: list[StatedClaim]) -> list[StatedClaim]:
        names = [claim.name for claim in claims]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two claims are named '{name}'. Rename one.")
            if re.fullmatch(r"\d*(-released)?", name):
                raise ValueError(f"name the claim '{name}' in words; numbers are the paper's.")
        return claims

    def check(self, suite: str, methods: Collection[str], scopes: Collection[str]) -> None:
        """Given every method that exists, and every word that selects tasks."""
        uses = [
            ("baseline", "method", [self.baseline], methods),
            ("method_order", "method", self.method_order, methods),
            ("method_colours", "method", list(self.method_colours), methods),
        ]
        for claim in self.claims:
            uses.append((f"claim '{claim.name}'", "method", [claim.better, *claim.than], methods))
            uses.append((f"claim '{claim.name}'", "task", claim.tasks, scopes))
        for where, kind, words, valid in uses:
            for word in words:
                if word not in valid:
                    raise InputError(f"In suite '{suite}', {where}: {unknown(kind, word, valid)}")
