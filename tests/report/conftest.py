import csv
import io

import pytest

from condt.report.analysis.grid import Grid
from condt.report.build import tabulate


@pytest.fixture
def read(tmp_path, monkeypatch):
    """A plan's tables with no figure drawn: CSV files as rows, and the others as text."""
    monkeypatch.chdir(tmp_path)

    def tables(plan):
        _, texts = tabulate(Grid.load(plan))
        return {
            name: list(csv.DictReader(io.StringIO(text))) if name.endswith(".csv") else text
            for name, text in texts.items()
        }

    return tables
