"""The CSV file of verdicts."""

from condt.report.analysis.verdicts import Verdict
from condt.report.tables.formats import csv


def claims_csv(verdicts: list[Verdict]) -> str:
    """A row for each claim. The figures are those of its weakest part; `evidence` has them all."""
    columns = ["claim", "verdict", "scope", "statement", "comparison", "unit", "effect", "low"]
    columns += ["high", "tasks", "pairs", "ratio", "ratio_low", "ratio_high", "seeds_to_settle"]

    def row(verdict: Verdict) -> tuple[object, ...]:
        weakest = min(verdict.evidence, key=lambda one: (one.finding, one.lead), default=None)
        figures: tuple[object, ...] = (None,) * 7
        if weakest:
            counts = len(weakest.tasks), sum(weakest.seeds)
            figures = (weakest.name, weakest.comparison.unit, *weakest.effect, *counts)
        return (
            *(verdict.claim.name, verdict.word, verdict.scope, verdict.claim.statement, *figures),
            *(verdict.ratio or (None,) * 3),
            verdict.seeds_to_settle,
            " ".join([*verdict.findings, *verdict.remarks]),
            *(verdict.aside.effect if verdict.aside else (None,) * 3),
        )

    return csv([*columns, "evidence", "aside", "aside_low", "aside_high"], map(row, verdicts))
