"""The table of what explains ConDT's gain."""

from collections.abc import Iterator

from condt.report.analysis.audit import Explanation
from condt.report.analysis.grid import DOMAINS, Grid
from condt.report.analysis.wording import bounded
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note


def audit_csv(found: list[Explanation]) -> str:
    names = ("gain", "control_gain", "rest", "percent_explained")
    figures = [name + end for name in names for end in ("", "_low", "_high")]
    rows = (
        (
            *(e.domain, e.method, e.control, e.tasks),
            *(*e.gain, *e.control_gain, *e.rest, *e.percent, e.data_kind),
        )
        for e in found
    )
    return csv(["domain", "method", "control", "tasks", *figures, "data_kind"], rows)


def audit_tables(grid: Grid, found: list[Explanation]) -> Iterator[Table]:
    rows = [
        [DOMAINS[e.domain], grid.labels[e.method], grid.labels[e.control], str(e.tasks)]
        + [bounded(gain, sign="+") for gain in (e.gain, e.control_gain, e.rest)]
        + [bounded(e.percent, 0, unit="%")]
        for e in found
    ]
    header = ["Domain", "Method", "Control", "Tasks", "Gain", "Control's gain", "Rest", "Explained"]
    notes = [
        context_note(grid, grid.referenced(grid.plan.tasks)),
        "Gains over DT in normalized points, paired by seed on the tasks that the control applies "
        "to, with 95% intervals. Explained is the control's gain as a share of the method's, given "
        "only where the method's is clearly above zero.",
        "The controls copy choices of the authors' code, and their shares do not add up. ConDT as "
        "the paper describes it shares only the return scale with them.",
    ]
    if rows:
        yield Table(
            "What explains the gain",
            header,
            rows,
            notes,
            words=3,
            groups=2,
            kind="audit",
            csv="audit.csv",
        )
