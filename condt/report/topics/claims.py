"""The verdicts, as a CSV file and a table."""

from collections.abc import Iterator

import pandas as pd

from condt.report.analysis.grid import Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.verdicts import Evidence, Verdict, judge
from condt.report.analysis.wording import span
from condt.report.table import Table, frame, interval_columns


def numbers(grid: Grid) -> pd.DataFrame:
    """A row for each claim. The figures are those of its weakest part; `evidence` has them all."""
    columns = ["claim", "verdict", "scope", "statement", "comparison", "unit", "effect", "low"]
    columns += ["high", "tasks", "pairs", *interval_columns("ratio"), "seeds_to_settle"]
    return frame([*columns, "evidence", *interval_columns("aside")], map(_row, judge(grid)))


def _strength(part: Evidence) -> tuple[int, float]:
    return part.finding, part.lead


def _row(verdict: Verdict) -> tuple[object, ...]:
    weakest = min(verdict.evidence, key=_strength, default=None)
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


def tables(grid: Grid, _: pd.DataFrame) -> Iterator[Table]:
    """A row for each part of each tested claim."""
    tested = [verdict for verdict in judge(grid) if verdict.evidence]
    rows = [
        [
            *([verdict.claim.name, verdict.word] if part is verdict.evidence[0] else ["", ""]),
            *(part.name, part.comparison.unit, len(part.tasks), span(part.seeds)),
            part.effect_text,
        ]
        for verdict in tested
        for part in verdict.evidence
    ]
    levels = " or ".join(dict.fromkeys(verdict.claim.level for verdict in tested))
    notes = [
        context_note(grid, list(grid.plan.tasks)),
        f"Runs are paired by seed, and brackets are {levels} t intervals.",
        *(
            f"{v.claim.name}{'' if v.claim.own else f': {v.claim.statement}'}. "
            f"Scope: {v.scope}. {v.reported}".strip()
            for v in tested
        ),
    ]
    if any(part.withheld for verdict in tested for part in verdict.evidence):
        notes.append("No effect is given where the leading method has diverged runs.")
    header = ["Claim", "Verdict", "Comparison", "Unit", "Tasks", "Seeds", "Effect"]
    if rows:
        yield Table("claims", "Verdicts", frame(header, rows), notes, text_columns=4, on_page=False)
