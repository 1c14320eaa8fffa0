"""Reading a report as its readers do."""

import os
import shutil
import subprocess

import pytest

from condt.report import build, layout, plotting
from condt.report.analysis.grid import Grid


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        absent = pytest.fail if os.environ.get("CONDT_REQUIRE_TEST_DATA") else pytest.skip
        absent(f"{names[0]} is not installed")
    return found


def pdf_text(path):
    command = [program("pdftotext"), "-raw", path, "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def drawings(plan):
    """Of the figures that have something to show."""
    grid = Grid.load(plan)
    found = {e.stem: layout.function(e.draw)(grid, *e.arguments) for e in layout.figures(plan)}
    return {name: drawing for name, drawing in found.items() if drawing}


def figure_entry(plan, name):
    [entry] = (entry for entry in layout.figures(plan) if entry.stem == name)
    return entry


def drawing(plan, name):
    entry = figure_entry(plan, name)
    return layout.function(entry.draw)(Grid.load(plan), *entry.arguments)


def drawn(plan, name):
    return (found := drawing(plan, name)) and found.figure


def caption(plan, name):
    """With the caveats."""
    with plotting.style():
        rendered = build.render_figure(Grid.load(plan), figure_entry(plan, name))
    return f"{rendered.caption} {rendered.context}"


def notes(plan, name):
    return " ".join(drawing(plan, name).notes)
