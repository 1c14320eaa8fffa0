"""Reading a report as its readers do."""

import os
import shutil
import subprocess

import pytest

from condt.report.analysis.findings import Findings
from condt.report.analysis.grid import Grid
from condt.report.figures.drawings import drawings


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        absent = pytest.fail if os.environ.get("CONDT_REQUIRE_TEST_DATA") else pytest.skip
        absent(f"{names[0]} is not installed")
    return found


def pdf_text(path):
    command = [program("pdftotext"), "-raw", path, "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def figures(plan):
    return drawings(Findings(Grid.load(plan)))


def drawn(plan, name):
    return figures(plan)[name].draw()
