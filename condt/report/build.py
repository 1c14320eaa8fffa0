"""Writing a suite's report."""

import json
from contextlib import suppress
from pathlib import Path

from condt.files import holding, scratch_place, writing
from condt.report import layout
from condt.report.analysis.findings import Findings
from condt.report.analysis.grid import Grid
from condt.report.figures import canvas
from condt.report.figures.drawings import drawings
from condt.report.forks import forked
from condt.report.page.html import page
from condt.report.tables.files import tabulate
from condt.runs.plan import Plan


def write_report(plan: Plan) -> None:
    """Write `plan.report_dir` from whichever of the plan's results exist."""
    stamp = layout.stamp(plan)  # first, so that a result that changes meanwhile outdates it
    grid = Grid.load(plan)
    with canvas.style():
        files = contents(Findings(grid))

    facts = {"format": layout.FORMAT, "planned": len(plan.runs), "scored": len(grid.scored)}
    files[stamp.name] = json.dumps(facts | {"files": sorted(files)}) + "\n"
    _swap_in(files, plan.report_dir)


def _swap_in(files: dict[str, str | bytes], folder: Path) -> None:
    """Write all the files aside, so that a failure leaves the last report whole."""
    with writing(folder), holding(scratch_place(folder, "report")) as aside:
        for name, content in files.items():
            for root in (aside, folder):
                (root / name).parent.mkdir(exist_ok=True)
            (aside / name).write_bytes(content.encode() if isinstance(content, str) else content)
        # The old stamp goes first and the new one comes last, so no mixture passes for current.
        for old in _earlier(folder):
            if old.relative_to(folder).as_posix() not in files:
                old.unlink()
        for name in files:
            (aside / name).replace(folder / name)


def contents(findings: Findings) -> dict[str, str | bytes]:
    """Of each file but the stamp."""
    grid, figures = findings.grid, drawings(findings)

    def render(name: str) -> canvas.Rendered | None:
        figure = figures[name].draw()
        return canvas.render(figure, for_page=not figures[name].chart) if figure else None

    with forked(render, [*figures]) as results:
        tables, texts = tabulate(findings)
        drawn = {name: one for name, one in zip(figures, results, strict=True) if one}
    files: dict[str, str | bytes] = {**texts, layout.PAGE: page(findings, tables, figures, drawn)}
    if empty := layout.figures(grid.plan).keys() - drawn.keys():
        drawn |= dict.fromkeys(empty, canvas.render(canvas.placeholder(grid)))
    for name, figure in drawn.items():
        files |= {f"figures/{name}.png": figure.png, f"figures/{name}.pdf": figure.pdf}
    return files


def _earlier(folder: Path) -> list[Path]:
    """The tables and figures of the report before, then its stamp. A user's own files stay."""
    stamps, listed = list(folder.glob(layout.STAMPS)), set()
    for stamp in stamps:
        with suppress(ValueError, KeyError, TypeError):  # older stamps list none
            listed |= set(json.loads(stamp.read_bytes())["files"])
    made = {path for path in folder.glob("*/*") if path.relative_to(folder).as_posix() in listed}
    return [*made, *stamps]
