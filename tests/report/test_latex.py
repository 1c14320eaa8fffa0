"""Tables are legible in a paper whose text is 5.5 inches wide."""

import re
import subprocess

import pytest

from condt.report.analysis.grid import Grid
from condt.report.build import tabulate
from condt.report.latex import latex
from condt.report.table import Table, frame
from support.synthetic import noisy, write
from tests.report.reading import program

# TeX measures each table before it would shrink. In a 10 pt article, \small is 9 pt.
PAPER = r"""\documentclass{article}\usepackage[textwidth=5.5in,textheight=9in]{geometry}
\usepackage{booktabs}\newcommand{\condtfit}[1]{\sbox0{#1}\typeout{WIDTH \the\wd0}}
\begin{document}\input{tables}\end{document}"""


@pytest.mark.parametrize(
    "config",
    [
        {"suite": "paper"},
        {"suite": "replica"},
        {"suite": "d4rl-sample", "tasks": "halfcheetah"},
    ],
    ids=lambda config: config["suite"],
)
def test_no_table_needs_less_than_seven_points(tmp_path, monkeypatch, config):
    monkeypatch.chdir(tmp_path)
    score = noisy(condt=60)
    plan = write(tmp_path, lambda run: score(run) if run.seed < 2 else None, **config)
    tables = [table for found in tabulate(Grid.load(plan))[0].values() for table in found]
    (tmp_path / "tables.tex").write_text(latex(tables))
    (tmp_path / "paper.tex").write_text(PAPER)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper"]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    widths = [float(width) for width in re.findall(r"WIDTH ([\d.]+)pt", log)]
    assert len(widths) >= len(tables) and 9 * 5.5 * 72.27 / max(widths) >= 7


def test_a_wide_table_is_split_into_blocks_that_each_name_their_rows():
    cells = [f"{1000 + column}.0 ± 100.0" for column in range(20)]
    text = latex([Table("wide", "Wide", frame(["Task", *map(str, range(20))], [["mine", *cells]]))])
    rows = re.findall(r"^mine & (.*) \\\\$", text, re.MULTILINE)
    assert len(rows) > 1 and text.count(r"\caption") == 1
    assert " & ".join(rows).split(" & ") == [cell.replace(" ± ", r"$\pm$") for cell in cells]


def test_a_last_column_of_words_wraps_and_splits_no_table():
    row = ["mine", "66.9 ± 5.2", "a source whose name is too long for any line " * 3]
    text = latex([Table("sources", "Sources", frame(["Task", "Ours", "Source"], [row]))])
    assert text.count(r"\begin{tabular}") == 1 and r"\parbox" in text
