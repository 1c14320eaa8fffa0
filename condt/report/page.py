"""index.html: the whole report in one file that loads nothing."""

from base64 import b64encode
from collections import Counter

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from condt.report import layout
from condt.report.analysis.grid import Grid
from condt.report.analysis.verdicts import Verdict
from condt.report.tables.formats import Bold, Table
from condt.report.tables.notes import context_note, far_targets, mixed_code


def page(
    grid: Grid, verdicts: list[Verdict], tables: dict[str, list[Table]], webps: dict[str, bytes]
) -> str:
    """`tables` has those of the sections "audit", "scores", "problems" and "provenance"."""
    pages = Environment(
        loader=FileSystemLoader(layout.SOURCE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.tests["bold"] = lambda cell: isinstance(cell, Bold)
    figures = [
        (
            title,
            layout.caption(name).read_text(encoding="utf-8").strip(),
            f"data:image/webp;base64,{b64encode(webps[name]).decode()}",
        )
        for name, title in layout.figures(grid.plan).items()
    ]
    methods = {run.method for run in grid.plan.runs}  # with the variants of a sweep
    return pages.get_template("page.html.j2").render(
        plan=grid.plan,
        scored=len(grid.scored),
        gaps=Counter(p.kind for p in grid.unscored([*grid.plan.tasks], [*methods])),
        warnings=mixed_code(grid, grid.plan.runs) + far_targets(grid, list(grid.plan.tasks)),
        context_note=context_note(grid, list(grid.plan.tasks)),
        level=verdicts[0].claim.level,
        verdicts=verdicts,
        tables=tables,
        figures=figures,
    )
