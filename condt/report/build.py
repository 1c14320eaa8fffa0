"""Writing a suite's report: each entry of `layout.CONTENTS`, and then the page."""

import json
from contextlib import suppress
from pathlib import Path

from condt.files import scratch_dir, scratch_place, writing
from condt.report import layout, plotting
from condt.report.analysis.grid import Grid
from condt.report.analysis.notes import context_note
from condt.report.latex import caption, latex
from condt.report.layout import FigureEntry, TableEntry
from condt.report.page.html import page
from condt.report.plotting import Rendered
from condt.report.table import Table, csv, markdown
from condt.runs.plan import Plan


def write_report(plan: Plan) -> None:
    """Write `plan.report_dir` from whichever of the plan's results exist."""
    stamp = layout.stamp(plan)  # first, so that a result that changes meanwhile outdates it
    grid = Grid.load(plan)
    with plotting.style():
        files = report_files(grid)

    facts = {"format": layout.FORMAT, "planned": len(plan.runs), "scored": len(grid.scored)}
    files[stamp.name] = json.dumps(facts | {"files": sorted(files)}) + "\n"
    _replace_report(files, plan.report_dir)


def report_files(grid: Grid) -> dict[str, str | bytes]:
    """The contents of every file but the stamp."""
    entries = layout.figures(grid.plan)
    tables, texts = tabulate(grid)
    rendered = {entry: render_figure(grid, entry) for entry in entries}
    figures = {entry: figure for entry, figure in rendered.items() if figure}
    for entry, figure in figures.items():
        text = f"{entry.title}. {figure.caption} {figure.context}"
        label = f"fig:{grid.plan.request.suite}-{entry.stem}"
        texts[f"figures/{entry.stem}.tex"] = caption(text, label)
    files: dict[str, str | bytes] = {**texts, layout.PAGE: page(grid, tables, texts, figures)}
    # The workflow expects these files, whatever the results hold.
    empty = [entry for entry in entries if entry not in figures and not entry.optional]
    if empty:
        figures |= dict.fromkeys(empty, plotting.render(plotting.placeholder(grid)))
    for entry, figure in figures.items():
        files |= {f"figures/{entry.stem}.png": figure.png, f"figures/{entry.stem}.pdf": figure.pdf}
    return files


def tabulate(grid: Grid) -> tuple[dict[TableEntry, list[Table]], dict[str, str]]:
    """Each entry's tables, and the text of the CSV, Markdown and LaTeX files."""
    tables: dict[TableEntry, list[Table]] = {}
    texts = {}
    for entry in layout.CONTENTS:
        if isinstance(entry, TableEntry):
            numbers = layout.function(entry.numbers)(grid)
            texts[entry.csv] = csv(numbers)
            tables[entry] = [*layout.function(entry.tables)(grid, numbers)] if entry.tables else []
            for table in tables[entry]:
                texts[table.file] = latex([table], label_prefix=f"tab:{grid.plan.request.suite}-")
    for file, render in ((layout.MARKDOWN, markdown), (layout.LATEX, latex)):
        collected = (entry for entry in tables if file in entry.collected_in)
        texts[file] = render([table for entry in collected for table in tables[entry]])
    return tables, texts


def render_figure(grid: Grid, entry: FigureEntry) -> Rendered | None:
    drawing = layout.function(entry.draw)(grid, *entry.arguments)
    if not drawing:
        return None
    fixed = entry.caption.read_text("utf-8").split() if entry.caption else []
    tasks = drawing.tasks or grid.scored_tasks
    methods = drawing.methods or [result.run.method for result in grid.main_results]
    text = " ".join([*fixed, *drawing.notes])
    return plotting.render(drawing, text, context_note(grid, tasks, methods))


def _replace_report(files: dict[str, str | bytes], folder: Path) -> None:
    """Write to a scratch folder first, so that a failure leaves the last report whole."""
    with writing(folder), scratch_dir(scratch_place(folder, "report")) as scratch:
        for name, content in files.items():
            for root in (scratch, folder):
                (root / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)
        # Remove the old stamp first and add the new one last, so a half-replaced report has none.
        for old in _previous_files(folder):
            if old.relative_to(folder).as_posix() not in files:
                old.unlink()
        for name in files:
            (scratch / name).replace(folder / name)


def _previous_files(folder: Path) -> list[Path]:
    """The previous report's tables and figures, then its stamp. A user's own files stay."""
    stamps = list(folder.glob(layout.STAMPS))
    listed: set[str] = set()
    for stamp in stamps:
        with suppress(ValueError, KeyError, TypeError):  # older stamps list no files
            listed |= set(json.loads(stamp.read_bytes())["files"])
    made = {path for path in folder.glob("*/*") if path.relative_to(folder).as_posix() in listed}
    return [*made, *stamps]
