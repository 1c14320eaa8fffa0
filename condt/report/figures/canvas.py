"""What the figures share: their style, each method's colour, panels and rendering."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from itertools import cycle, product
from math import ceil
from textwrap import fill
from typing import NamedTuple

import matplotlib.style
import numpy as np
from fontTools import subset
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike
from PIL import Image

from condt.report.analysis.grid import Grid, cap

WIDTH = 5.5  # inches: a paper's line, and still legible on a phone
DPI = 200
WEBP_SIDE = 16383  # the format's limit in pixels, which a figure of some 80 tasks passes
# Okabe and Ito's colours, then Tol's. Markers tell methods apart in grey too.
STYLES = {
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
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "text.color"], "0.15"),
    **dict.fromkeys(["xtick.color", "ytick.color"], "0.15"),
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # or else each draw measures all tick labels to place the title
    "figure.dpi": DPI,
    "figure.labelsize": 8.5,
    "font.family": "DejaVu Sans",  # comes with Matplotlib, so figures are alike everywhere
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "round",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a label may hold dollar signs
}

# A PDF's glyphs are placed already, and cutting down these tables is most of a small one's cost.
# Matplotlib has no setting for it. Should fontTools rename the list, only speed is lost.
getattr(subset.Options, "_drop_tables_default", []).extend(["GDEF", "GPOS", "GSUB", "MATH", "kern"])


class Rendered(NamedTuple):
    png: bytes
    pdf: bytes
    webp: bytes  # for the page


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]):
        yield


def styles(grid: Grid) -> dict[str, tuple[str, str]]:
    """Each method's colour and marker."""
    added = [method for method in grid.plan.methods if method not in STYLES]
    spare = zip(_spare_colours(len(added)), cycle(SPARE_MARKERS))
    known = STYLES | dict(zip(added, spare, strict=True))
    return {method: known[method] for method in grid.plan.methods}


@cache
def _spare_colours(count: int) -> list[str]:
    """Past the listed ones, each is as far as can be from white and from all those before."""
    colours = [*SPARE_COLOURS]
    taken = ["#FFFFFF", *(colour for colour, _ in STYLES.values())]
    candidates = np.array([*product(np.linspace(0, 0.9, 10), repeat=3)])
    while len(colours) < count:
        gaps = np.linalg.norm(candidates[:, None] - to_rgba_array(taken + colours)[:, :3], axis=-1)
        colours.append(to_hex(candidates[gaps.min(axis=1).argmax()]))
    return colours[:count]


def task_title(grid: Grid, task: str, width: int) -> str:
    capped = any(cap(run) for run in grid.runs if run.task == task)
    return fill(grid.task_label(task) + " (capped)" * capped, width)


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
    for panel in axes:
        # Both would measure the ticks again at each pass. The figure has the axes' labels.
        panel.spines[:].set_in_layout(False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_label_coords(0.5, 0.5)
    handles: list[Artist] = [Line2D([], [], color=c, marker=m) for c, m in styles(grid).values()]
    figure.legend(
        handles + list(extras.values()),
        labels,
        loc="outside upper center",
        ncols=across,
        columnspacing=1.2,
        handlelength=1.6,
    )
    return figure, axes


def band(
    axes: Axes, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float
) -> None:
    """As `fill_between`, but cheap enough for hundreds."""
    corners = np.concatenate([np.column_stack([x, low]), np.column_stack([x, high])[::-1]])
    if np.isfinite(corners).all():  # one seed gives no bounds
        axes.add_artist(Polygon(corners, facecolor=colour, alpha=alpha, linewidth=0))
        axes.update_datalim(corners)


def blank(axes: Axes, reason: str = "no result") -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, reason, ha="center", va="center", color="0.4", transform=axes.transAxes)


def render(figure: Figure) -> Rendered:
    raster = FigureCanvasAgg(figure)
    raster.draw()
    picture = Image.fromarray(np.asarray(raster.buffer_rgba())).convert("RGB")
    png, pdf = BytesIO(), BytesIO()
    picture.save(png, "png", dpi=(DPI, DPI), compress_level=3)
    figure.set_layout_engine(None)  # the first draw has laid it out
    # With no date, the same results give the same bytes.
    FigureCanvasPdf(figure).print_figure(pdf, metadata={"CreationDate": None})
    return Rendered(png.getvalue(), pdf.getvalue(), webp(picture))


def webp(picture: Image.Image) -> bytes:
    """The same pixels in 60% of PNG's bytes, so that a page is small enough to commit."""
    fitted, packed = picture.copy(), BytesIO()
    fitted.thumbnail((WEBP_SIDE, WEBP_SIDE))
    fitted.save(packed, "webp", lossless=True, method=1, quality=0)  # quality is only effort
    return packed.getvalue()
