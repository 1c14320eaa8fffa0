"""The table and the CSV file of verdicts."""

from collections.abc import Iterator

from condt.report.analysis.grid import Grid
from condt.report.analysis.verdicts import Verdict
from condt.report.analysis.wording import bounded, span
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note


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


def claim_tables(grid: Grid, verdicts: list[Verdict]) -> Iterator[Table]:
    tested = [verdict for verdict in verdicts if verdict.evidence]
    rows = [
        [
            *([verdict.claim.name, verdict.word] if one is verdict.evidence[0] else ["", ""]),
            *(one.name, one.comparison.unit, str(len(one.tasks)), span(one.seeds)),
            bounded(one.effect, one.digits, "+"),
        ]
        for verdict in tested
        for one in verdict.evidence
    ]
    levels = " or ".join(dict.fromkeys(verdict.claim.level for verdict in tested))
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        f"Runs are paired by seed, and brackets are {levels} t intervals.",
        *(f"{v.claim.name}: {v.claim.statement}." for v in tested if not v.claim.own),
    ]
    header = ["Claim", "Verdict", "Comparison", "Unit", "Tasks", "Seeds", "Effect"]
    if rows:
        yield Table("Verdicts", header, rows, notes, words=4, kind="claims", csv="claims.csv")
