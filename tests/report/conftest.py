import csv
import io

import pytest

from condt.report.analysis import aggregates, verdicts
from condt.report.analysis.grid import Grid
from condt.report.analysis.paper import Paper
from condt.report.build import tabulate


@pytest.fixture
def read(tmp_path, monkeypatch):
    """A plan's tables with no figure drawn: CSV files as rows, and the others as text."""
    monkeypatch.chdir(tmp_path)

    def tables(plan):
        grid, paper = Grid.load(plan), Paper()
        _, texts = tabulate(grid, paper, verdicts.judge(grid, paper), aggregates.aggregate(grid))
        return {
            name: list(csv.DictReader(io.StringIO(text))) if name.endswith(".csv") else text
            for name, text in texts.items()
        }

    return tables
