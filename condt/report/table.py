"""A table, and its CSV and Markdown forms, in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence
from csv import writer
from dataclasses import dataclass, field
from io import StringIO
from math import isnan
from typing import Any

import pandas as pd

from condt.report.analysis.statistics import Interval
from condt.report.analysis.wording import number


class Bold(str):
    """A cell to set in bold."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its LaTeX file and label
    title: str
    cells: pd.DataFrame  # its index is not shown, and floats get one decimal
    notes: list[str] = field(default_factory=list)
    context: str = ""  # the suite, the data and the caveats of its runs, from `context_note`
    text_columns: int = 1  # leading columns that hold words; the rest hold numbers
    group_columns: int = 0  # leading columns whose cells repeat; the page makes headings of them
    summary_rows: int = 0  # last rows, which go below a rule
    on_page: bool = True  # False if the page shows the same numbers in a form of its own

    @property
    def slug(self) -> str:
        return re.sub(r"[^a-z0-9_-]", "-", self.name)

    @property
    def file(self) -> str:
        return f"tables/{self.slug}.tex"

    @property
    def all_notes(self) -> list[str]:
        return [note for note in (*self.notes, self.context) if note]

    @property
    def header(self) -> list[str]:
        return [_text(name) for name in self.cells.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [[*map(_text, row)] for row in self.cells.itertuples(index=False, name=None)]

    @property
    def body(self) -> list[list[str]]:
        return self.rows[: len(self.cells) - self.summary_rows]

    @property
    def summary(self) -> list[list[str]]:
        return self.rows[len(self.cells) - self.summary_rows :]


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return number(cell) if isinstance(cell, float) else str(cell)


def frame(columns: Iterable[str], rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """A DataFrame that keeps each cell as it is. By default pandas drops Bold and Label."""
    return pd.DataFrame(list(rows), columns=pd.Index(list(columns), dtype=object), dtype=object)


def interval_columns(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def interval(row: Any, name: str) -> Interval:
    """Read the `interval_columns` of one name from a row."""
    return Interval(*(getattr(row, column) for column in interval_columns(name)))


def csv(numbers: pd.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return None if isnan(value) else f"{value:z.10g}"
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value

    text = StringIO()
    rows = [numbers.columns, *numbers.itertuples(index=False, name=None)]
    writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def markdown(tables: Iterable[Table]) -> str:
    blocks = []
    for table in tables:
        rule = ["---" if i < table.text_columns else "---:" for i in range(len(table.header))]
        rows = [table.header, rule, *table.rows]
        lines = "\n".join(f"| {' | '.join(map(_markdown_text, row))} |" for row in rows)
        blocks += [f"## {_markdown_text(table.title)}", lines]
        blocks += map(_markdown_text, table.all_notes)
    return "\n\n".join(blocks) + "\n"


def _markdown_text(cell: str) -> str:
    escaped = re.sub(r"[\\`*_<>&|~$#]|\](?=[(\[:])", r"\\\g<0>", cell)
    return f"**{escaped}**" if isinstance(cell, Bold) else escaped
