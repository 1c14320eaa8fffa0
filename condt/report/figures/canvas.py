"""What the figures share: their style, panels, ticks and rendering."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.texmanager import TexManager
from matplotlib.ticker import MaxNLocator
from PIL import Image

from condt.errors import InputError
from condt.report.analysis.grid import Grid, cap
from condt.report.analysis.wording import pieces
from condt.report.figures.font import families
from condt.report.tables.formats import tex

WEBP_SIDE = 16383  # the format's limit in pixels, which a figure of some 80 tasks passes
LETTER = 0.6  # a letter's width, in ems
GUIDE: dict = {"color": "0.25", "linestyle": "--", "linewidth": 0.8}
STYLE = {
    **dict.fromkeys(["axes.titlesize", "figure.labelsize"], "medium"),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "text.color"], "0.15"),
    **dict.fromkeys(["xtick.color", "ytick.color"], "0.15"),
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # or else each draw measures all tick labels to place the title
    "axes.titlepad": 4,
    "figure.dpi": 200,
    "font.size": 8,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "lines.solid_capstyle": "round",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
# Whatever a matplotlibrc says: a label may hold dollar signs, and each figure has its own layout.
FIXED = dict.fromkeys(["text.parse_math", "axes.formatter.use_mathtext"], False)
FIXED |= dict.fromkeys(["figure.autolayout", "figure.constrained_layout.use"], False)


class Rendered(NamedTuple):
    png: bytes
    pdf: bytes
    webp: bytes | None  # for the page


@contextmanager
def style() -> Iterator[None]:
    """Ours, under whatever the user's matplotlibrc sets."""
    own = matplotlib.rc_params_from_file(matplotlib.matplotlib_fname(), use_default_template=False)
    theirs = {key: own[key] for key in own if key != "backend"}
    if theirs.get("savefig.dpi", "figure") != "figure":
        theirs["figure.dpi"] = theirs["savefig.dpi"]
    # The small font has one face and weight, so it would hide the user's choice of either.
    chosen = any(key.startswith("font.") or key.endswith("weight") for key in theirs)
    font = {} if chosen else {"font.family": families()}
    settings: Any = STYLE | font | theirs | FIXED
    with matplotlib.style.context("default"), matplotlib.rc_context(settings):
        if rcParams["text.usetex"]:
            _check_latex()
        yield


def _check_latex() -> None:
    try:
        TexManager().get_text_width_height_descent("lp", rcParams["font.size"])
    except RuntimeError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("! ")), error)
        raise InputError(
            f"{matplotlib.matplotlib_fname()} sets text.usetex, but LaTeX fails: {cause}\n"
            "Install what it lacks, or put 'text.usetex: False' in ./matplotlibrc."
        ) from None


def em(setting: Any = "font.size") -> float:
    """The size of some kind of text, in inches."""
    return FontProperties(size=rcParams[setting]).get_size_in_points() / 72


def width(grid: Grid) -> float:
    return grid.plan.reporting.figure_width


def text(words: str, letters: int = 99) -> str:
    """Wrapped, and fit for LaTeX if the user has it set the text."""
    if not rcParams["text.usetex"]:
        return fill(words, letters)
    return tex(words) if any(latex for _, latex in pieces(words)) else tex(fill(words, letters))


def task_title(grid: Grid, task: str) -> str:
    capped = any(cap(run) for run in grid.runs if run.task == task)
    return grid.task_label(task) + " (capped)" * capped


def ticks(low: float, high: float, most: int, log: bool = False) -> dict[float, str]:
    """Round values between two, each with a short label."""
    options = []
    if log:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        options += [np.outer(powers, steps).ravel() for steps in ([1, 2, 5], [1, 3])]
        options += [powers[:: 2**thinning] for thinning in range(5)]
    options.append(np.array(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)))
    *logarithmic, linear = (values[(low <= values) & (values <= high)] for values in options)
    chosen = next((values for values in logarithmic if 2 <= len(values) <= most + 1), linear)
    return {value: _short(value) for value in chosen.tolist()}


def _short(value: float) -> str:
    size, unit = next(((s, u) for s, u in ((1e6, "M"), (1e3, "k")) if abs(value) >= s), (1, ""))
    return f"{round(value / size, 12):zg}{unit}".replace("-", "−")


def set_ticks(axes: Axes, x: bool = True) -> None:
    if x:
        found = ticks(*axes.get_xlim(), most=4)
        axes.set_xticks([*found], [*map(text, found.values())])
    found = ticks(*axes.get_ylim(), most=5, log=axes.get_yscale() == "log")
    axes.set_yticks([*found], [*map(text, found.values())])


def panels(
    grid: Grid, titles: list[str], key: dict[str, Artist], x: str, y: str, tick_lines: float = 1
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, below a legend. `tick_lines` is the height of the x axes' labels.

    The margins follow from the font sizes: Matplotlib's layout would double the time to draw.
    """
    wide, label, title = width(grid), em("figure.labelsize"), em("axes.titlesize")
    most = max(1, round(wide / (15.5 * em())))
    rows = ceil(len(titles) / most)
    columns = ceil(len(titles) / rows)
    left, across = 1.7 * label, 3.1 * em("ytick.labelsize") + 0.1
    right = 1.1 * em("xtick.labelsize")
    panel_width = (wide - left - right) / columns - across
    titles = [text(t, int((panel_width + 2 * right) / (LETTER * title))) for t in titles]
    lines = [t.count("\n") + 1 for t in titles]
    above = [(1.25 * max(lines[r * columns :][:columns]) + 0.9) * title for r in range(rows)]
    below = 1.2 * tick_lines * em("xtick.labelsize") + 0.12
    panel_height = min((0.8 if rows <= 4 else 0.68) * panel_width, 15 * em())  # to fit on a page
    x = "\n".join(text(line, int(wide / (LETTER * label))) for line in x.splitlines())
    bottom = (1.25 * len(x.splitlines()) + 0.5) * label

    figure = Figure((wide, 1))
    depths = np.cumsum(np.add(above, panel_height + below))  # of each row's foot
    figure.set_figheight(tall := legend(figure, key) + depths[-1] + bottom)
    figure.supxlabel(x, y=0.3 * label / tall)
    figure.supylabel(text(y), x=0.3 * label / wide, y=(bottom + depths[-1] / 2) / tall)
    axes = []
    for index, name in enumerate(titles):
        row, column = divmod(index, columns)
        x0 = left + across + column * (panel_width + across)
        y0 = bottom + below + depths[-1] - depths[row]
        box = x0 / wide, y0 / tall, panel_width / wide, panel_height / tall
        axes.append(panel := figure.add_axes(box, title=name))
        for axis in (panel.xaxis, panel.yaxis):  # or else each draw measures the ticks for them
            axis.set_label_coords(0.5, 0.5)
    return figure, axes


def legend(figure: Figure, key: dict[str, Artist]) -> float:
    """At the top, in as few rows as fit. Gives its height in inches."""
    FigureCanvasAgg(figure)
    options: dict[str, Any] = {"columnspacing": 1.2, "handlelength": 2.4, "borderaxespad": 0.2}
    letters = int(figure.get_figwidth() / (LETTER * em("legend.fontsize")))
    labels = [text(label, min(36, letters - 8)) for label in key]
    lengths = sorted((max(map(len, label.split("\n"))) + 6 for label in labels), reverse=True)
    guess = max(1, int((np.cumsum(lengths) <= 1.15 * letters).sum()))
    for across in range(guess, 0, -1):
        even = ceil(len(key) / ceil(len(key) / across))
        made = figure.legend(key.values(), labels, loc="upper center", ncols=even, **options)
        box = made.get_window_extent()
        if across == 1 or box.width <= figure.bbox.width:
            break
        made.remove()
    return box.height / figure.dpi + 0.03


def blank(axes: Axes, reason: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, ha="center", va="center", color="0.4", transform=axes.transAxes)


def placeholder(grid: Grid) -> Figure:
    """For a file that the workflow expects, whatever the results hold."""
    figure = Figure((width(grid), 0.6))
    blank(figure.add_subplot(), "no result has anything to show here")
    return figure


def render(figure: Figure, for_page: bool = True) -> Rendered:
    raster = FigureCanvasAgg(figure)
    raster.draw()
    picture = Image.fromarray(np.asarray(raster.buffer_rgba())).convert("RGB")
    png, pdf = BytesIO(), BytesIO()
    picture.save(png, "png", dpi=(figure.dpi, figure.dpi), compress_level=3)
    figure.set_layout_engine(None)  # the first draw has laid it out
    # With no date, the same results give the same bytes.
    FigureCanvasPdf(figure).print_figure(pdf, metadata={"CreationDate": None})
    return Rendered(png.getvalue(), pdf.getvalue(), webp(picture) if for_page else None)


def webp(picture: Image.Image) -> bytes:
    """The same pixels in 60% of PNG's bytes, so that a page is small enough to commit."""
    fitted, packed = picture.copy(), BytesIO()
    fitted.thumbnail((WEBP_SIDE, WEBP_SIDE))
    fitted.save(packed, "webp", lossless=True, method=1, quality=0)  # quality is only effort
    return packed.getvalue()
