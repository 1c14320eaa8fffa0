"""Filling the page's template."""

from base64 import b64encode
from collections import Counter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from condt.report import layout
from condt.report.analysis import caveats
from condt.report.analysis.grid import Grid
from condt.report.analysis.statistics import FEWEST_PAIRS
from condt.report.analysis.verdicts import judge, reproduction
from condt.report.layout import FigureEntry, TableEntry
from condt.report.page import scores, summary
from condt.report.plotting import Rendered
from condt.report.styles import styles
from condt.report.table import Bold, Table
from condt.report.topics import tuning

STACKED = 5  # with more columns, an interval goes below its value
LONGEST_WORD = 30  # a longer word is broken
FEW = 3  # this many methods can be read in one chart


def page(
    grid: Grid,
    tables: dict[TableEntry, list[Table]],
    texts: dict[str, str],
    figures: dict[FigureEntry, Rendered],
) -> str:
    """`figures` has only those with something to show."""
    by_name = {entry.stem: (entry, figure) for entry, figure in figures.items()}
    headline = summary.headline_figure(grid, by_name)
    sections: dict[str, list[tuple]] = {name: [] for name in layout.SECTIONS}
    for entry in layout.contents(grid.plan):
        if isinstance(entry, TableEntry):
            sections[entry.section] += [(entry, table) for table in tables[entry] if table.on_page]
        elif entry in figures and entry.stem != headline:
            sections[entry.section].append((entry, figures[entry]))
    methods = {run.method for run in grid.plan.runs}  # with the variants of a sweep
    own = [verdict for verdict in judge(grid) if verdict.claim.own]
    verdicts = own + [verdict for verdict in judge(grid) if not verdict.claim.own]
    return _TEMPLATES.get_template("page.html.j2").render(
        grid=grid,
        plan=grid.plan,
        gaps=Counter(p.kind for p in grid.unscored([*grid.plan.tasks], [*methods])),
        alerts=tuning.warnings(grid),
        warnings=caveats.sentences(grid, grid.plan.tasks),
        summary=summary.summarise(grid),
        headline=by_name.get(headline),
        tested=[verdict for verdict in verdicts if verdict.evidence],
        untested=[verdict for verdict in verdicts if not verdict.evidence],
        reproduction=reproduction(grid),
        texts=texts,
        fewest_pairs=FEWEST_PAIRS,
        score_tables=list(scores.score_tables(grid)),
        settings=list(scores.settings_tables(grid)),
        headings=layout.SECTIONS,
        sections=sections,
        styles=styles(grid),
        checkboxes=_checkboxes(grid, {m for figure in figures.values() for m in figure.methods}),
        files=layout.table_files(),
    )


def _checkboxes(grid: Grid, drawn: set[str]) -> dict[str, bool]:
    """Each method that has a line in some chart, and whether it is ticked at first."""
    methods = [method for method in grid.plan.methods if method in drawn]
    claimed = [claim.better for claim in grid.plan.reporting.claims] or ["condt"]
    first = [method for method in dict.fromkeys([grid.baseline, *claimed]) if method in drawn]
    ticked = first[:FEW] if len(methods) > FEW and len(first) > 1 else [*first, *methods][: FEW + 1]
    return {method: method in ticked for method in methods}


def _width_in_letters(table: Table) -> int:
    """A table's least width, so that print can choose a font size that fits. Only words wrap."""
    stacked = len(table.header) > STACKED
    words = table.text_columns

    def least(cell: str, wraps: bool) -> int:
        if wraps:
            pieces = cell.replace("-", "- ").split()
        elif stacked:
            pieces = cell.split(" [")
        else:
            pieces = cell.split("\n")
        return min(LONGEST_WORD, max(map(len, pieces), default=0))

    return sum(
        2 + max(least(cell, row == 0 or index < words) for row, cell in enumerate(cells))
        for index, cells in enumerate(zip(table.header, *table.rows, strict=True))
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
_TEMPLATES.tests["score"] = lambda cell: isinstance(cell, scores.Cell)
_TEMPLATES.tests["table"] = lambda item: isinstance(item, Table)
_TEMPLATES.globals["STACKED"] = STACKED
_TEMPLATES.filters["letters"] = _width_in_letters
_TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()
