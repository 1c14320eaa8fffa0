"""The paper's claims, and the rule that judges them. Both are fixed before any run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from condt.report.analysis.embeddings import across_bins, separation, within_bins
from condt.report.analysis.grid import Measure, normalized, raw
from condt.report.analysis.statistics import Array, direction

TAIL = 0.004  # for each of 12 claims, so under 5% that any is wrongly supported
LEVEL = f"{1 - 2 * TAIL:.1%}"
RELEASED = "condt-released"


@dataclass(frozen=True)
class Comparison:
    """That `method` exceeds `factor` times `rival` in some measure, or falls below it."""

    method: str
    rival: str
    measure: Measure = normalized
    unit: str = "normalized points"
    factor: float = 1.0
    sign: int = 1  # -1 if lower is claimed

    def differences(self, ours: Array, theirs: Array) -> Array:
        return ours - self.factor * theirs

    def finding(self, ours: Array, theirs: Array) -> NDArray[np.int64]:
        """1 for the claim, -1 against it, else 0, from two (..., tasks, seeds) arrays."""
        return self.sign * direction(self.differences(ours, theirs), TAIL)


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    scope: str | None  # a domain or an environment; None for all tasks
    comparisons: tuple[Comparison, ...]
    stated: float | None = None  # the ratio that the paper gives
    aside: Comparison | None = None  # shown beside the verdict, and no part of it


def decide(findings: Sequence[NDArray[np.int64] | int]) -> NDArray[np.int64]:
    """A claim holds if all its parts do, and fails if one does."""
    return np.array(findings).min(axis=0)


_BEATS_DT = (Comparison("condt", "dt"),)
PAPER_CLAIMS = (
    Claim("1", "ConDT beats DT in Gym", "gym", _BEATS_DT, stated=1.10),
    Claim("2", "ConDT beats DT in Atari", "atari", _BEATS_DT, stated=1.39),
    Claim("3", "ConDT beats DT in Adroit", "adroit", _BEATS_DT),
    # The poster's own bars give 2.85, so "three times" is read as what rounds to three or more.
    Claim(
        "4",
        "ConDT earns three times DT's return in Qbert",
        "qbert",
        (Comparison("condt", "dt", raw, "raw return", factor=2.5),),
        stated=3,
    ),
    Claim("5", "Fixed separation already helps", None, (Comparison("dt-rot", "dt"),)),
    Claim(
        "6",
        "Each part of ConDT contributes",
        None,
        (Comparison("condt", "dt-prod"), Comparison("condt", "condt-no-prod")),
    ),
    Claim(
        "7",
        "SimRCRL is better than RCRL's loss (our question, not the paper's)",
        None,
        (Comparison("condt", "condt-rcrl"),),
    ),
    Claim(
        "8",
        "ConDT's embeddings are more alike within a return bin, and less across bins, than DT's",
        None,
        (
            Comparison("condt", "dt", within_bins, "cosine similarity within bins"),
            Comparison("condt", "dt", across_bins, "cosine similarity across bins", sign=-1),
        ),
        aside=Comparison("condt", "dt", separation, "cosine similarity within less across bins"),
    ),
)


def claims(methods: Sequence[str]) -> Iterator[Claim]:
    """The eight, and the first four again for the authors' code if it is among the methods."""
    yield from PAPER_CLAIMS
    for claim in PAPER_CLAIMS[:4] if RELEASED in methods else ():
        yield replace(
            claim,
            name=f"{claim.name}-released",
            statement=f"{claim.statement}, as the authors' code has it",
            comparisons=tuple(
                replace(comparison, method=RELEASED) for comparison in claim.comparisons
            ),
        )
