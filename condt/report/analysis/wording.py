"""Formatting numbers, lists and methods' labels."""

from collections.abc import Iterable
from math import isnan
from typing import Self

from condt.report.analysis.statistics import Interval

ABSENT = "–"


class Label(str):
    """Text that contains methods' labels, and remembers their `latex_label`."""

    pieces: tuple[tuple[str, str | None], ...]  # each in plain text, and in LaTeX if that is given

    def __new__(cls, plain: str, latex: str | None = None) -> Self:
        made = super().__new__(cls, plain)
        made.pieces = ((plain, latex),)
        return made

    @classmethod
    def of(cls, *texts: str) -> Self:
        """Concatenate, keeping the LaTeX forms."""
        made = cls("".join(texts))
        made.pieces = tuple(piece for text in texts for piece in pieces(text))
        return made


def pieces(text: str) -> tuple[tuple[str, str | None], ...]:
    return text.pieces if isinstance(text, Label) else ((text, None),)


def number(value: float, digits: int = 1, sign: str = "", unit: str = "") -> str:
    """With `sign`, a value that rounds to zero keeps its sign."""
    text = f"{value + 0.0:{sign or 'z'}.{digits}f}"
    return ABSENT if isnan(value) else text.replace("-", "−") + unit


def with_std(mean: float, std: float, digits: int = 1) -> str:
    return number(mean, digits) + ("" if isnan(std) else f" ± {number(std, digits)}")


def with_interval(interval: Interval, digits: int = 1, sign: str = "", unit: str = "") -> str:
    if isnan(interval.value):
        return ABSENT
    value, low, high = (number(part, digits, sign, unit) for part in interval)
    return value if isnan(interval.low) else f"{value} [{low}, {high}]"


def as_effect(interval: Interval, digits: int = 1) -> str:
    """A difference between methods, whose bounds are NaN if a verdict needs more seeds."""
    text = with_interval(interval, digits, "+")
    if isnan(interval.low) and not isnan(interval.value):
        text += " [too few seeds]"
    return text


def seeds_mark(seeds: int, most: int, diverged: int) -> str:
    """To follow a mean that lacks some runs, or the place of one that lacks all."""
    marks = []
    if 0 < seeds < most:
        marks.append(f"n={seeds}")
    if diverged:
        marks.append(f"{diverged} diverged")
    return f" ({', '.join(marks)})" if marks else ""


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count} {plural(noun, count)}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def span(counts: Iterable[int]) -> str:
    values = sorted(counts)
    return "–".join(f"{end:,}" for end in sorted({values[0], values[-1]}))
