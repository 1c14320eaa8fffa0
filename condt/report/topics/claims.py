"""The verdicts, and what each depends on."""

from collections.abc import Iterator

import pandas as pd

from condt.report.analysis import paper
from condt.report.analysis.grid import NORMALIZED, Grid
from condt.report.analysis.notes import READINGS, context_note
from condt.report.analysis.statistics import UNKNOWN
from condt.report.analysis.verdicts import WORDS, Verdict, best_method, judge
from condt.report.analysis.wording import Label
from condt.report.table import Table, frame, interval_columns


def numbers(grid: Grid) -> pd.DataFrame:
    """A row for each claim. The figures are those of its deciding part; `evidence` has them all."""
    columns = ["claim", "verdict", "scope", "statement", "comparison", "unit", "effect", "low"]
    columns += ["high", "tasks", "pairs", *interval_columns("ratio"), "seeds_to_settle"]
    columns += ["evidence", *interval_columns("aside"), "robustness"]
    columns += interval_columns("aside_ratio")
    return frame(columns, map(_row, judge(grid)))


def _row(verdict: Verdict) -> list[object]:
    row: list[object] = [verdict.claim.name, verdict.word, verdict.scope, verdict.claim.statement]
    if verdict.evidence:
        part = verdict.decisive
        row += [part.name, part.comparison.unit, *part.effect, len(part.tasks), sum(part.seeds)]
        row += part.ratio
    else:
        row += [None] * 10
    row += [verdict.seeds_to_settle, " ".join([*verdict.findings, *verdict.remarks])]
    aside = verdict.aside
    row += aside.effect if aside else UNKNOWN
    return [*row, verdict.robustness, *(aside.ratio if aside else UNKNOWN)]


def robustness(grid: Grid) -> pd.DataFrame:
    """Each claim about scores under each reading, with the figures of its deciding part."""
    rows = []
    for verdict in filter(None, [*judge(grid), best_method(grid)]):
        if not verdict.checks:
            continue
        found = [("protocol", verdict.sign, verdict.decisive)]
        others = [(check.reading.name, check.sign, check.decisive) for check in verdict.checks]
        for reading, sign, part in [*found, *others]:
            effect = part.effect if part else UNKNOWN
            rows.append([verdict.claim.name, reading, *effect, WORDS[sign], part and part.name])
    return frame(["claim", "reading", "effect", "low", "high", "verdict", "comparison"], rows)


def tables(grid: Grid, _: pd.DataFrame) -> Iterator[Table]:
    """A row for each part of each tested claim."""
    tested = [verdict for verdict in judge(grid) if verdict.evidence]
    if not tested:
        return
    rows = []
    for verdict in tested:
        words = [verdict.claim.title, "; ".join(filter(None, [verdict.word, verdict.robustness]))]
        for part in verdict.evidence:
            name = part.name
            if part.comparison.measure != NORMALIZED:
                name = Label.of(name, f", in {part.comparison.unit}")
            if len(verdict.evidence) > 1 and part is verdict.decisive:
                name = Label.of(name, " (decides)")
            rows.append([*words, name, part.runs_text, part.effect_text])
            words = ["", ""]

    parts = [part for verdict in tested for part in verdict.evidence]
    tasks = [task for task in grid.plan.tasks if any(task in part.tasks for part in parts)]
    methods = [m for part in parts for m in (part.comparison.method, part.comparison.rival)]
    levels = " or ".join(dict.fromkeys(verdict.claim.level for verdict in tested))
    notes = [
        "Runs are paired by seed. Effects are in normalized points, unless they name another "
        f"unit, and brackets are {levels} t intervals. {READINGS}",
        paper.likeness(grid, grid.results_of(tasks, methods)),
        *(f"Claim {v.claim.name}: {v.reported}" for v in tested if v.reported),
        *(f"{v.claim.name}: {v.scope}." for v in tested if v.claim.own),
    ]
    if any(part.withheld for part in parts):
        notes.append("No effect is given where the leading method has diverged runs.")
    cells = frame(["Claim", "Verdict", "Comparison", "Runs", "Effect"], rows)
    context = context_note(grid, tasks, methods)
    yield Table("claims", "Verdicts", cells, notes, context, text_columns=4, on_page=False)
