"""Tables and numbers as Markdown, LaTeX and CSV. A user's text stays text in each."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from csv import writer
from dataclasses import dataclass, field
from io import StringIO
from math import isnan

from condt.report.analysis.wording import pieces


class Bold(str):
    """A cell to set in bold."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    summary: list[list[str]] = field(default_factory=list)  # rows below a rule
    words: int = 1  # leading columns that hold words; the rest hold numbers
    groups: int = 0  # leading columns whose cells repeat; the page makes headings of them
    kind: str = ""
    part: str = ""  # tells the tables of one kind apart
    csv: str = ""  # the file of its numbers

    @property
    def name(self) -> str:
        return re.sub(r"[^a-z0-9_-]", "-", "-".join(filter(None, [self.kind, self.part])))

    @property
    def file(self) -> str:
        return f"tables/{self.name}.tex"


def csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return None if isnan(value) else f"{value:z.10g}"
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value

    text = StringIO()
    writer(text, lineterminator="\n").writerows(map(cell, row) for row in [columns, *rows])
    return text.getvalue()


def markdown(tables: Iterable[Table]) -> str:
    def text(cell: str) -> str:
        escaped = re.sub(r"[\\`*_<>&|~$#]|\](?=[(\[:])", r"\\\g<0>", cell)
        return f"**{escaped}**" if isinstance(cell, Bold) else escaped

    blocks = []
    for table in tables:
        rule = ["---" if i < table.words else "---:" for i in range(len(table.header))]
        rows = [table.header, rule, *table.rows, *table.summary]
        lines = "\n".join(f"| {' | '.join(map(text, row))} |" for row in rows)
        blocks += [f"## {text(table.title)}", lines, *map(text, table.notes)]
    return "\n\n".join(blocks) + "\n"


_TEX = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {'"': r"\texttt{\char34}", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≈": r"$\approx$"}
    | {"≤": r"$\leq$", "≥": r"$\geq$", "†": r"$\dagger$", "‡": r"$\ddagger$"}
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
    return re.sub("-(?=-)", "-{}", "".join(_TEX.get(char, char) for char in text))


def tex(text: str) -> str:
    whole = "".join(latex or _escaped(plain) for plain, latex in pieces(text))
    return rf"\textbf{{{whole}}}" if isinstance(text, Bold) else whole


def latex(tables: Iterable[Table], prefix: str | None = None) -> str:
    """With a prefix, each table has a \\label of that and its name."""

    def lines(rows: list[list[str]]) -> list[str]:
        # After \\ or a rule, a leading [ or * would be read as its argument.
        return [re.sub(r"^(?=[\[*])", "{}", " & ".join(map(tex, row))) + r" \\" for row in rows]

    parts = [_OPENING]
    for table in tables:
        columns = "l" * table.words + "r" * (len(table.header) - table.words)
        parts += [r"\begin{table}[!htbp]", r"\centering\small", rf"\caption{{{tex(table.title)}}}"]
        parts += [rf"\label{{{prefix}{table.name}}}"] if prefix else []
        parts += [r"\smallskip", rf"\condtfit{{\begin{{tabular}}{{{columns}}}", r"\toprule"]
        parts += [*lines([table.header]), r"\midrule", *lines(table.rows)]
        parts += [r"\midrule", *lines(table.summary)] if table.summary else []
        parts += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\footnotesize\raggedright"]
        parts += [*map(tex, table.notes), r"\end{table}", ""]
    return "\n".join([*parts, r"\csname condtend\endcsname", ""])
