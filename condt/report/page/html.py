"""Filling the page's template."""

from base64 import b64encode
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from condt.report import layout
from condt.report.analysis.findings import Findings
from condt.report.analysis.statistics import FEWEST_PAIRS
from condt.report.analysis.verdicts import UNTESTED
from condt.report.figures.canvas import Rendered
from condt.report.figures.drawings import Drawing
from condt.report.figures.styles import styles
from condt.report.page import scores, summary, svg
from condt.report.tables.formats import Bold, Table
from condt.report.tables.notes import far_targets, mixed_code
from condt.report.tables.tuning import tuning_warnings

# The kinds of table and figure in each section, in the order shown.
SECTIONS = {
    "verdicts": "table:audit figure:gains",
    "paper": "figure:published table:published",
    "scores": "figure:returns table:gain table:raw-gain table:protocols table:aggregates "
    "figure:aggregates figure:profiles",
    "curves": "figure:curves figure:losses figure:held-out figure:contrast figure:targets",
    "tuning": "table:tuning table:tuning-grid",
    "sweeps": "figure:sweep table:sweep",
    "embeddings": "table:embeddings figure:embeddings figure:similarity",
    "cost": "table:costs",
    "problems": "table:problems",
    "provenance": "table:data table:machines",
}
STACKED = 5  # with more columns, an interval goes below its value
LONGEST_WORD = 30  # a longer one is broken


@dataclass(frozen=True)
class Picture:
    drawing: Drawing
    address: str | None  # of the image; None for a line chart
    panels: list[svg.Plot]


def page(
    findings: Findings,
    tables: list[Table],
    drawings: dict[str, Drawing],
    rendered: dict[str, Rendered],
) -> str:
    """`rendered` has the figures that have anything to show."""
    grid = findings.grid
    pictures = {name: _picture(findings, drawings[name], one) for name, one in rendered.items()}
    headline = pictures.pop(summary.headline_figure(findings, pictures), None)
    kinds: dict[str, list[Table | Picture]] = {}
    for table in tables:
        kinds.setdefault(f"table:{table.kind}", []).append(table)
    for name, picture in pictures.items():
        kinds.setdefault(f"figure:{layout.kind(name)}", []).append(picture)
    methods = {run.method for run in grid.plan.runs}  # with the variants of a sweep
    verdicts = sorted(findings.verdicts, key=lambda verdict: not verdict.claim.own)
    return _TEMPLATES.get_template("page.html.j2").render(
        grid=grid,
        plan=grid.plan,
        gaps=Counter(p.kind for p in grid.unscored([*grid.plan.tasks], [*methods])),
        alerts=mixed_code(grid, grid.plan.runs) + tuning_warnings(grid),
        warnings=far_targets(grid, list(grid.plan.tasks)),
        summary=summary.summarise(findings),
        headline=headline,
        tested=[verdict for verdict in verdicts if verdict.word != UNTESTED],
        untested=[verdict for verdict in verdicts if verdict.word == UNTESTED],
        fewest_pairs=FEWEST_PAIRS,
        sheets=list(scores.sheets(findings, tables)),
        settings=list(scores.settings(grid)),
        sections={
            name: [item for kind in listed.split() for item in kinds.get(kind, ())]
            for name, listed in SECTIONS.items()
        },
        styles=styles(grid),
        choices=svg.choices(findings),
        files=layout.TABLES,
    )


def _picture(findings: Findings, drawing: Drawing, rendered: Rendered) -> Picture:
    if drawing.chart:
        return Picture(drawing, None, svg.plots(findings.grid, drawing.chart))
    return Picture(
        drawing, f"data:image/webp;base64,{b64encode(rendered.webp or b'').decode()}", []
    )


def _letters(rows: list[list[str]], words: int) -> int:
    """A table's least width, so that print can choose a size that fits. Only words wrap."""
    stacked = len(rows[0]) > STACKED

    def least(cell: str, wraps: bool) -> int:
        pieces = cell.replace("-", "- ").split() if wraps else cell.split(" [" if stacked else "\n")
        return min(LONGEST_WORD, max(map(len, pieces), default=0))

    return sum(
        2 + max(least(cell, row == 0 or index < words) for row, cell in enumerate(column))
        for index, column in enumerate(zip(*rows, strict=True))
    )


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.tests["bold"] = lambda cell: isinstance(cell, Bold)
_TEMPLATES.tests["table"] = lambda item: isinstance(item, Table)
_TEMPLATES.globals["STACKED"] = STACKED
_TEMPLATES.filters["letters"] = _letters
