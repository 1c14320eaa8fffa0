"""Tables and captions in LaTeX. A user's text stays text."""

import re
import unicodedata
from collections.abc import Iterable
from string import ascii_letters

import numpy as np

from condt.report.analysis.wording import pieces
from condt.report.table import Bold, Table

# Widths are in ems. A line of 5.5 inches holds 55 of them at 7 points; the rest is for error.
LINE = 53
GAP = 0.8  # between columns
WORDS = 9.0  # a column of text is wrapped no narrower than this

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
    return "".join(_TEX.get(char, char) for char in apart.replace(" ± ", "±"))


def tex(text: str) -> str:
    whole = "".join(latex or _escaped(plain) for plain, latex in pieces(text))
    return rf"\textbf{{{whole}}}" if isinstance(text, Bold) else whole


def caption(text: str, label: str) -> str:
    hint = r"% \input this in a figure, below its graphic."
    return "\n".join([hint, rf"\caption{{{tex(text)}}}", rf"\label{{{label}}}", ""])


def latex(tables: Iterable[Table], label_prefix: str | None = None) -> str:
    """With a prefix, each table has a \\label of that and its name."""
    parts = [_OPENING]
    for table in tables:
        parts += [r"\begin{table}[!htbp]", r"\centering\small", rf"\caption{{{tex(table.title)}}}"]
        parts += [rf"\label{{{label_prefix}{table.slug}}}"] if label_prefix else []
        parts.append(rf"\setlength{{\tabcolsep}}{{{GAP / 2}em}}")
        for widths in _blocks(table):
            parts += _tabular(table, widths)
        parts += [r"\footnotesize\raggedright", *map(tex, table.all_notes), r"\end{table}", ""]
    return "\n".join([*parts, r"\csname condtend\endcsname", ""])


def _width(text: str) -> float:
    """Roughly, in Computer Modern."""
    tight = text.replace(" ± ", "±")
    narrow = sum(char in " .,:;'()[]-fijlt" for char in tight)
    wide = sum(char in "±−+×≈%mw" or char.isupper() for char in tight)
    ems = 0.5 * len(tight) - 0.18 * narrow + 0.28 * wide
    return 1.15 * ems if isinstance(text, Bold) else ems


def _limits(table: Table, column: int) -> tuple[float, float]:
    """A column's least width, and its width if only its heading wraps. Numbers never wrap."""
    heading = 1.05 * max(map(_width, table.header[column].split(" ")))  # with room for error
    full = max([heading, *(_width(row[column]) for row in table.rows)])
    is_words = column < table.text_columns or all(row[column][:1].isalpha() for row in table.rows)
    if not is_words:
        return full, full
    words = (word for row in table.rows for word in re.split(r" |(?<=-)", row[column]))
    return max(heading, *map(_width, words), min(full, WORDS)), full


def least_width(table: Table) -> float:
    return sum(_limits(table, column)[0] + GAP for column in range(len(table.header)))


def _blocks(table: Table) -> list[dict[int, float]]:
    """The columns and their widths, in as few blocks as fit. Each block names its rows."""
    limits = [_limits(table, column) for column in range(len(table.header))]
    names = table.group_columns + 1
    others = np.arange(names, len(limits))
    for count in range(1, max(1, len(others)) + 1):
        blocks = [[*range(names), *part] for part in np.array_split(others, count)]
        if all(sum(limits[i][0] + GAP for i in block) <= LINE for block in blocks):
            break
    return [_fitted({i: limits[i] for i in block}) for block in blocks]


def _fitted(limits: dict[int, tuple[float, float]]) -> dict[int, float]:
    """Narrow the widest columns until the line holds them all."""
    for cap in range(LINE, 0, -1):
        widths = {column: max(least, min(full, cap)) for column, (least, full) in limits.items()}
        if sum(width + GAP for width in widths.values()) <= LINE:
            break
    return widths


def _tabular(table: Table, widths: dict[int, float]) -> list[str]:
    def cell(text: str, column: int, anchor: str) -> str:
        if _width(text) <= widths[column]:
            return tex(text)
        side = r"\raggedright" if column < table.text_columns else r"\raggedleft"
        return rf"\parbox[{anchor}]{{{widths[column]:.1f}em}}{{{side}\strut {tex(text)}\strut}}"

    def lines(rows: list[list[str]], anchor: str = "t") -> list[str]:
        joined = (" & ".join(cell(row[i], i, anchor) for i in widths) for row in rows)
        # After \\ or a rule, a leading [ or * would be read as its argument.
        return [re.sub(r"^(?=[\[*])", "{}", line) + r" \\" for line in joined]

    columns = "".join("l" if column < table.text_columns else "r" for column in widths)
    parts = [r"\smallskip", rf"\condtfit{{\begin{{tabular}}{{{columns}}}", r"\toprule"]
    parts += [*lines([table.header], "b"), r"\midrule", *lines(table.body)]
    parts += [r"\midrule", *lines(table.summary)] if table.summary else []
    return [*parts, r"\bottomrule", r"\end{tabular}}", r"\par\smallskip"]
