"""What the figures share: their style, each method's colour, panels and saving."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import cycle, product
from math import ceil
from pathlib import Path
from textwrap import fill

import matplotlib.style
import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from condt.report.grid import Grid, cap
from condt.spec.files import atomic

WIDTH = 5.5  # inches: a paper's line, and still legible on a phone
# Okabe and Ito's colours, then Tol's. Markers tell methods apart in grey too.
LOOKS = {
    "dt": ("#0072B2", "o"),
    "dt-rot": ("#56B4E9", "s"),
    "dt-prod": ("#009E73", "^"),
    "condt-no-prod": ("#E69F00", "v"),
    "condt-rcrl": ("#CC79A7", "P"),
    "condt": ("#D55E00", "D"),
    "condt-released": ("#882255", "X"),
    "dt-mlp": ("#332288", "<"),
    "dt-mlp-fast": ("#DDCC77", ">"),
    "dt-scaled": ("#999999", "p"),
}
SPARE_COLOURS = ("#000000", "#AA4499", "#117733", "#999933", "#44AA99")
SPARE_MARKERS = "*hd8"
GUIDE: dict = {"color": "0.25", "linestyle": "--", "linewidth": 0.8}
STYLE = {
    **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize", "legend.fontsize"], 8.5),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 8),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "figure.labelsize": 8.5,
    "font.family": "DejaVu Sans",  # comes with Matplotlib, so figures are alike everywhere
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
    "text.parse_math": False,  # a label may hold dollar signs
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.style.context(["default", sns.axes_style("ticks"), STYLE]):
        yield


def looks(grid: Grid) -> dict[str, tuple[str, str]]:
    """Each method's colour and marker."""
    added = [method for method in grid.plan.methods if method not in LOOKS]
    spare = zip(_spare_colours(len(added)), cycle(SPARE_MARKERS))
    known = LOOKS | dict(zip(added, spare, strict=True))
    return {method: known[method] for method in grid.plan.methods}


@cache
def _spare_colours(count: int) -> list[str]:
    """Past the listed ones, each is as far as can be from white and from all those before."""
    colours = [*SPARE_COLOURS]
    taken = ["#FFFFFF", *(colour for colour, _ in LOOKS.values())]
    candidates = np.array([*product(np.linspace(0, 0.9, 10), repeat=3)])
    while len(colours) < count:
        gaps = np.linalg.norm(candidates[:, None] - to_rgba_array(taken + colours)[:, :3], axis=-1)
        colours.append(to_hex(candidates[gaps.min(axis=1).argmax()]))
    return colours[:count]


def task_title(grid: Grid, task: str, width: int) -> str:
    capped = any(cap(run) for run in grid.runs if run.task == task)
    return fill(task + " (capped)" * capped, width)


def panels(grid: Grid, titles: list[str], extras: dict[str, Artist]) -> tuple[Figure, list[Axes]]:
    """A panel for each title, below a legend of the methods and any `extras`."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = ceil(len(titles) / columns)
    labels = [fill(label, 24) for label in (*grid.labels.values(), *extras)]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    across = 4 if longest <= 14 else 3 if longest <= 18 else 2
    legend_lines = ceil(len(labels) / across) + sum(label.count("\n") for label in labels)
    height = rows * (1.5 if rows > 2 else 1.9) + 0.19 * legend_lines + 0.3
    figure = Figure((WIDTH, height), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1, title=t) for i, t in enumerate(titles)]
    handles: list[Artist] = [Line2D([], [], color=c, marker=m) for c, m in looks(grid).values()]
    figure.legend(
        handles + list(extras.values()),
        labels,
        loc="outside upper center",
        ncols=across,
        columnspacing=1.2,
        handlelength=1.6,
    )
    return figure, axes


def blank(axes: Axes, reason: str = "no result") -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, reason, ha="center", va="center", color="0.4", transform=axes.transAxes)


def save(figure: Figure, stem: Path) -> None:
    # Lay out once: with an engine set, each save would draw the figure twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    # With no date, the same results give the same bytes.
    for kind, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with atomic(stem.with_name(f"{stem.name}.{kind}")) as partial:
            figure.savefig(partial, format=kind, metadata=metadata)
