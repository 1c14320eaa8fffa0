"""A table, and its CSV, Markdown and LaTeX forms. The page's HTML form is in parts.html.j2.

A user's text stays text in each.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from csv import writer
from dataclasses import dataclass, field
from io import StringIO
from math import isnan
from string import ascii_letters
from typing import Any

import pandas as pd

from condt.report.analysis.statistics import Interval
from condt.report.analysis.wording import number, pieces


class Bold(str):
    """A cell to set in bold."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its LaTeX file and label
    title: str
    cells: pd.DataFrame  # its index is not shown, and floats get one decimal
    notes: list[str] = field(default_factory=list)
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
        blocks += [f"## {_markdown_text(table.title)}", lines, *map(_markdown_text, table.notes)]
    return "\n\n".join(blocks) + "\n"


def _markdown_text(cell: str) -> str:
    escaped = re.sub(r"[\\`*_<>&|~$#]|\](?=[(\[:])", r"\\\g<0>", cell)
    return f"**{escaped}**" if isinstance(cell, Bold) else escaped


_TEX = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {'"': r"\texttt{\char34}", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≈": r"$\approx$"}
    | {"≤": r"$\leq$", "≥": r"$\geq$", "†": r"$\dagger$", "‡": r"$\ddagger$"}
    | {"–": "--", "—": "---", "\u2018": "`", "\u2019": "'", "“": "``", "”": "''", "\0": "{}"}
    | {
        unicodedata.normalize("NFC", letter + chr(0x300 + mark)): f"\\{accent}{{{letter}}}"
        for mark, accent in {0: "`", 1: "'", 2: "^", 3: "~", 8: '"', 12: "v", 39: "c"}.items()
        for letter in ascii_letters
    }
    | {
        letter: "$\\" + unicodedata.name(letter).split()[-1].lower().replace("md", "mbd") + "$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)

# No class defines \section yet when the file is compiled alone.
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs.
% With graphicx loaded too, a wide table shrinks to the line.
\ifdefined\section\else
  \documentclass{article}
  \usepackage[margin=2cm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\condtend{\end{document}}
  \begin{document}
\fi
\providecommand{\condtfit}[1]{\ifdefined\resizebox
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}
"""


def _escaped(text: str) -> str:
    """In ASCII, which survives any viewer and clipboard, except for a label in another script."""
    apart = re.sub("(?<=[-–—])(?=[-–—])", "\0", text)  # or TeX would join the dashes
    return "".join(_TEX.get(char, char) for char in apart)


def tex(text: str) -> str:
    whole = "".join(latex or _escaped(plain) for plain, latex in pieces(text))
    return rf"\textbf{{{whole}}}" if isinstance(text, Bold) else whole


def latex(tables: Iterable[Table], label_prefix: str | None = None) -> str:
    """With a prefix, each table has a \\label of that and its name."""

    def lines(rows: list[list[str]]) -> list[str]:
        # After \\ or a rule, a leading [ or * would be read as its argument.
        return [re.sub(r"^(?=[\[*])", "{}", " & ".join(map(tex, row))) + r" \\" for row in rows]

    parts = [_OPENING]
    for table in tables:
        columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
        parts += [r"\begin{table}[!htbp]", r"\centering\small", rf"\caption{{{tex(table.title)}}}"]
        parts += [rf"\label{{{label_prefix}{table.slug}}}"] if label_prefix else []
        parts += [r"\smallskip", rf"\condtfit{{\begin{{tabular}}{{{columns}}}", r"\toprule"]
        parts += [*lines([table.header]), r"\midrule", *lines(table.body)]
        parts += [r"\midrule", *lines(table.summary)] if table.summary else []
        parts += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\footnotesize\raggedright"]
        parts += [*map(tex, table.notes), r"\end{table}", ""]
    return "\n".join([*parts, r"\csname condtend\endcsname", ""])
