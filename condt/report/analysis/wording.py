"""Numbers in words, for verdicts and tables."""

from collections.abc import Iterable
from math import isnan

from condt.report.analysis.statistics import Interval

ABSENT = "–"


def number(value: float, digits: int = 1, sign: str = "", unit: str = "") -> str:
    return ABSENT if isnan(value) else f"{value:{sign}z.{digits}f}".replace("-", "−") + unit


def spread(mean: float, std: float, digits: int = 1) -> str:
    return number(mean, digits) + ("" if isnan(std) else f" ± {number(std, digits)}")


def bounded(interval: Interval, digits: int = 1, sign: str = "", unit: str = "") -> str:
    if isnan(interval.value):
        return ABSENT
    value, low, high = (number(part, digits, sign, unit) for part in interval)
    return value if isnan(interval.low) else f"{value} [{low}, {high}]"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def span(counts: Iterable[int]) -> str:
    return "–".join(map(str, sorted({min(values := list(counts)), max(values)})))
