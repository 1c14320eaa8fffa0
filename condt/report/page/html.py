"""Filling the page's template."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from condt.report import layout
from condt.report.analysis.grid import Grid
from condt.report.analysis.notes import READINGS
from condt.report.analysis.verdicts import WORDS, judge
from condt.report.latex import least_width
from condt.report.layout import FigureEntry, TableEntry
from condt.report.page import scores, summary
from condt.report.plotting import Rendered
from condt.report.styles import styles
from condt.report.table import Bold, Table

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
    first_screen = summary.summarise(grid)
    verdicts = [first_screen.best, *first_screen.released, *first_screen.claims]
    return _TEMPLATES.get_template("page.html.j2").render(
        grid=grid,
        plan=grid.plan,
        summary=first_screen,
        headline=by_name.get(headline),
        tested={verdict.claim.name: verdict for verdict in verdicts if verdict},
        untested=[verdict for verdict in judge(grid) if not verdict.evidence],
        score_tables=list(scores.score_tables(grid)),
        settings=list(scores.settings_tables(grid)),
        headings=layout.SECTIONS,
        sections=sections,
        styles=styles(grid),
        checkboxes=_checkboxes(grid, {m for figure in figures.values() for m in figure.methods}),
        files=[name for name in layout.table_files() if texts[name].count("\n") > 1],  # with rows
    )


def _checkboxes(grid: Grid, drawn: set[str]) -> dict[str, bool]:
    """Each method that has a line in some chart, and whether it is ticked at first."""
    methods = [method for method in grid.plan.methods if method in drawn]
    claimed = [claim.better for claim in grid.plan.reporting.claims] or ["condt"]
    first = [method for method in dict.fromkeys([grid.baseline, *claimed]) if method in drawn]
    ticked = first[:FEW] if len(methods) > FEW and len(first) > 1 else [*first, *methods][: FEW + 1]
    return {method: method in ticked for method in methods}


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
_TEMPLATES.globals.update(READINGS=READINGS, WORDS=WORDS)
_TEMPLATES.filters["least_width"] = least_width  # so that print can choose a font size that fits
_TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()
