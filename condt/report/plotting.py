"""What the figures share: their style, their grid of panels, and rendering."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO, StringIO
from math import ceil
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.texmanager import TexManager
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from PIL import Image

from condt.errors import InputError
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.wording import pieces
from condt.report.latex import tex

WEBP_SIDE = 16383  # the format's limit in pixels, which a figure of about 80 tasks exceeds
TALLEST = 8.0  # inches, which leaves room on a page for the caption
SPELLINGS = {"halfcheetah": "HalfCheetah", "antmaze": "AntMaze", "dqn": "DQN"}
GUIDE: dict = {"color": "0.25", "linestyle": "--", "linewidth": 0.8}
STYLE = {
    **dict.fromkeys(["axes.titlesize", "figure.labelsize"], "medium"),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "text.color"], "0.15"),
    **dict.fromkeys(["xtick.color", "ytick.color"], "0.15"),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.major.pad"], 2),
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # or each draw would measure all tick labels to place the title
    "axes.titlepad": 4,
    "figure.dpi": 200,
    "font.size": 8,
    "legend.borderaxespad": 0.2,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 2.4,
    "legend.labelspacing": 0.25,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "lines.solid_capstyle": "round",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
# Whatever a matplotlibrc says: a label may hold dollar signs, and each figure has its own layout.
FIXED = dict.fromkeys(["text.parse_math", "axes.formatter.use_mathtext"], False)
FIXED |= dict.fromkeys(["figure.autolayout", "figure.constrained_layout.use"], False)
# The page's charts ignore a matplotlibrc, and leave their text to the browser.
PAGE_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "0.87",
    "lines.linewidth": 1.7,
    "ytick.left": False,
}


class Chart(NamedTuple):
    """A line chart for the page, on which the reader chooses the methods to show."""

    description: str
    panels: Callable[[], Iterable[tuple[str, Figure]]]  # with its title; use each before the next


class Drawing(NamedTuple):
    figure: Figure
    notes: Sequence[str] = ()  # what the caption adds for this suite
    tasks: Sequence[str] = ()  # what it shows, for the caveats; by default, all that has a score
    methods: Sequence[str] = ()
    chart: Chart | None = None  # replaces the figure on the page


class Rendered(NamedTuple):
    """The page shows `webp`, or else the `svgs` of a chart."""

    png: bytes
    pdf: bytes
    caption: str
    context: str  # the suite, the data and the caveats
    webp: bytes = b""
    description: str = ""
    methods: Iterable[str] = ()
    svgs: Sequence[tuple[str, str]] = ()


@contextmanager
def style() -> Iterator[None]:
    """Our style, overridden by whatever the user's matplotlibrc sets."""
    own = matplotlib.rc_params_from_file(matplotlib.matplotlib_fname(), use_default_template=False)
    theirs = {key: own[key] for key in own if key != "backend"}
    if theirs.get("savefig.dpi", "figure") != "figure":
        theirs["figure.dpi"] = theirs["savefig.dpi"]
    settings: Any = STYLE | theirs | FIXED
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


def em() -> float:
    """The font size in inches."""
    return rcParams["font.size"] / 72


def letter_width() -> float:
    """Roughly, in inches."""
    return 0.6 * em()


def width(grid: Grid) -> float:
    return grid.plan.reporting.figure_width


def wrap(text: str, inches: float = 99) -> str:
    """Break text into lines of about this width, and escape it if LaTeX sets the text."""
    wrapped = fill(text, max(1, int(inches / letter_width() + 1e-6)))
    if not rcParams["text.usetex"]:
        return wrapped
    return tex(text if any(latex for _, latex in pieces(text)) else wrapped)


def text_width(texts: Iterable[str]) -> float:
    """Of the longest line, roughly, in inches."""
    return letter_width() * max(len(line) for text in texts for line in text.split("\n"))


def most_lines(texts: Iterable[str]) -> int:
    return max(text.count("\n") + 1 for text in texts)


def task_title(grid: Grid, task: str) -> str:
    """Such as "Hopper (medium)". A replica or a sample says so."""
    name = task
    details = grid.plan.tasks[task].changes()
    env = grid.environment(task).spelling.partition("-")[0]
    if env and task.startswith(f"{env.lower()}-"):
        name = SPELLINGS.get(env, env[0].upper() + env[1:])
        data = re.sub("-(?=(replica|sample)$)", " ", task.partition("-")[2])
        details.insert(0, SPELLINGS.get(data, data))
    if any(step_cap(run) for run in grid.planned_runs if run.task == task):
        details.append("capped")
    return f"{name} ({', '.join(details)})" if details else name


def wrap_title(title: str, inches: float) -> str:
    """A title that is too long breaks before its details."""
    lines = [title] if text_width([title]) <= inches else re.split(r" (?=\()", title, maxsplit=1)
    return "\n".join(wrap(line, inches) for line in lines)


def clipped_domains(grid: Grid) -> list[str]:
    """The titles of the domains with scores whose data has clipped rewards."""
    families = (grid.environment(task).family for task in grid.scored_tasks)
    return list(dict.fromkeys(family.title for family in families if family.clipped_rewards))


def short_ticks(axis: Axis) -> None:
    """A few round ticks, with labels such as 20k. On a log scale, call it after plotting."""
    if axis.get_scale() == "log":
        low, high = axis.get_data_interval()
        subs = (1, 2, 5) if high < 10 * low else (1, 3)
        axis.set_major_locator(LogLocator(subs=subs if high < 100 * low else (1,)))
        axis.set_minor_locator(NullLocator())
    else:
        bins: Any = "auto" if isinstance(axis, YAxis) else 4  # a low panel fits few labels
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_short_number)


def _short_number(value: float, _: float) -> str:
    size, unit = next(((s, u) for s, u in ((1e6, "M"), (1e3, "k")) if abs(value) >= s), (1, ""))
    return wrap(f"{round(value / size, 12):zg}{unit}".replace("-", "−"))


def label_ticks(axes: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    """On the x axis, slanted if they would not fit side by side."""
    inches = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    if text_width(labels) * len(labels) <= inches:
        axes.set_xticks(places, map(wrap, labels))
    else:
        axes.set_xticks(places, map(wrap, labels), rotation=30, ha="right", rotation_mode="anchor")


def new_figure(grid: Grid, height: float, least_height: float = 0) -> Figure:
    """It fits on a page, unless it would be illegible there."""
    return Figure((width(grid), max(least_height, min(height, TALLEST))), layout="constrained")


def panels(
    grid: Grid, titles: list[str], legend: dict[str, Artist], x_label: str, y_label: str
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, below a legend."""
    rows = ceil(len(titles) / max(1, round(width(grid) / (15.5 * em()))))
    columns = ceil(len(titles) / rows)
    panel_width = (width(grid) - 3 * em()) / columns
    titles = [wrap_title(title, panel_width - 2.5 * em()) for title in titles]
    margins = (2.8 + 1.25 * most_lines(titles)) * em()  # of each row, for its title and ticks
    height = rows * (min(0.6 * panel_width, 15 * em()) + margins) + (2 + len(legend) / 3) * em()
    figure = new_figure(grid, height, least_height=rows * (2 * em() + margins))
    all_axes = [figure.add_subplot(rows, columns, i + 1, title=t) for i, t in enumerate(titles)]
    for axes in all_axes:
        short_ticks(axes.xaxis)
        short_ticks(axes.yaxis)
        for axis in (axes.xaxis, axes.yaxis):  # or each draw would place their empty labels
            axis.set_label_coords(0.5, 0.5)
    if x_label:
        figure.supxlabel(wrap(x_label, width(grid)))
    figure.supylabel(wrap(y_label))
    _add_legend(figure, legend)
    return figure, all_axes


def _add_legend(figure: Figure, entries: dict[str, Artist]) -> None:
    """In as few rows as fit the figure's width."""
    FigureCanvasAgg(figure)
    labels = [wrap(label, min(22 * em(), figure.get_figwidth() - 5 * em())) for label in entries]
    for rows in range(1, len(entries) + 1):
        columns = ceil(len(entries) / rows)
        legend = figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns)
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            break
        legend.remove()


def placeholder(grid: Grid) -> Drawing:
    figure = Figure((width(grid), 0.6))
    figure.text(0.5, 0.5, "no result has anything to show here", ha="center", color="0.4")
    return Drawing(figure)


def render(drawing: Drawing, caption: str = "", context: str = "") -> Rendered:
    figure = drawing.figure
    chart = drawing.chart
    FigureCanvasAgg(figure)
    engine = figure.get_layout_engine()
    if engine:  # once, and not for each format
        engine.execute(figure)
    figure.set_layout_engine(None)
    raster = BytesIO()
    png = BytesIO()
    pdf = BytesIO()
    save = partial(figure.savefig, bbox_inches=figure.bbox_inches, dpi="figure", transparent=False)
    save(raster, format="tiff")
    picture = Image.open(raster).convert("RGB")
    # A palette makes the PNG a third of the size. This method keeps rare colours, and pure white.
    picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(png, "png", dpi=(figure.dpi, figure.dpi))
    save(pdf, format="pdf", metadata={"CreationDate": None})  # so the bytes repeat
    rendered = Rendered(png.getvalue(), pdf.getvalue(), caption, context)
    if not chart:
        return rendered._replace(webp=webp(picture.convert("RGB")))
    with matplotlib.style.context(["default", STYLE, PAGE_STYLE]):
        svgs = [(title, _svg(panel, chart.description + title)) for title, panel in chart.panels()]
    return rendered._replace(description=chart.description, methods=drawing.methods, svgs=svgs)


def _svg(figure: Figure, salt: str) -> str:
    """An element for the page, in which each gid is a class, since many artists share one."""
    text = StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):  # for repeatable and distinct ids
        FigureCanvasSVG(figure).print_svg(text)
    svg = text.getvalue()
    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    svg = f"<svg {box}>{svg[svg.index('<g id=') :]}"
    svg = re.sub(r'<g id="[a-z.2]+_\d+"', "<g", svg).replace("<g id=", "<g class=")
    # Whitespace, and six decimals where one is enough, would double the size. Labels keep theirs.
    svg = re.sub(r"(?<=\d\.\d)\d+(?![^<>]*</text)", "", svg)
    return re.sub(r"(?<=[>ML:;])\s+|\s+(?=[Lz\"])", "", svg)


def webp(picture: Image.Image) -> bytes:
    """The same pixels in half of PNG's bytes, so that a page is small enough to commit."""
    fitted = picture.copy()
    packed = BytesIO()
    fitted.thumbnail((WEBP_SIDE, WEBP_SIDE))
    fitted.save(packed, "webp", lossless=True, method=1, quality=40)  # quality is only effort
    return packed.getvalue()
