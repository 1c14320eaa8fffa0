"""The maps of embeddings and their heat maps: a row for each task, a column for each model.

Each is a mosaic on one pair of axes, since a hundred separate axes take many seconds to lay out.
"""

from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from condt.report.analysis.embeddings import REFERENCES, embedding, probed, similarity
from condt.report.analysis.grid import Grid
from condt.report.figures.canvas import STYLES, WIDTH, blank, task_title

Column = tuple[str, bool]  # a method, and whether its model is trained
BINS = 10
SIDE = 0.92  # of a tile, whose neighbours are 1 away
UPRIGHT = 4  # with more columns, their names are turned to fit


def _columns(methods: list[str]) -> list[Column]:
    """The methods, with ConDT or else the last of them also shown untrained."""
    twice = "condt" if "condt" in methods else methods[-1]
    return [(m, trained) for m in methods for trained in (False, True) if trained or m == twice]


def _empty() -> Figure:
    figure = Figure((WIDTH, 1))
    blank(figure.add_subplot(), "outside baselines have no embeddings")
    return figure


def _mosaic(grid: Grid, columns: list[Column], colours: ScalarMappable) -> tuple[Figure, Axes]:
    """Empty tiles. The one of row r and column c has its top left corner at (c, r)."""
    tasks = list(grid.plan.tasks)
    upright = len(columns) <= UPRIGHT
    names = [
        grid.labels[method] + ("" if trained else ", untrained") for method, trained in columns
    ]
    names = [fill(name, 11 if upright else 18) for name in names]
    lines = [name.split("\n") for name in names]
    top = 0.16 * max(map(len, lines)) if upright else 0.075 * max(len(x) for n in lines for x in n)
    left, bottom = 1.25, 0.65
    tile = min((WIDTH - left - 0.05) / len(columns), 1.0)
    height = bottom + tile * len(tasks) + top + 0.15
    figure = Figure((WIDTH, height))
    inches = np.array([WIDTH, height, WIDTH, height])
    axes = figure.add_axes(tuple([left, bottom, tile * len(columns), tile * len(tasks)] / inches))
    bar = figure.add_axes(tuple([left + 0.6, 0.45, 3.0, 0.1] / inches))
    figure.colorbar(colours, bar, orientation="horizontal")
    axes.set_xticks(np.arange(len(columns)) + SIDE / 2, names, rotation=0 if upright else 90)
    axes.set_yticks(np.arange(len(tasks)) + SIDE / 2, [task_title(grid, t, 15) for t in tasks])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set(xlim=(-0.02, len(columns)), ylim=(len(tasks), -0.02), autoscale_on=False)
    axes.spines[:].set_visible(False)
    for row, task in enumerate(tasks):
        for column, (method, _) in enumerate(columns):
            axes.add_artist(Rectangle((column, row), SIDE, SIDE, fill=False, ec="0.7", lw=0.5))
            if not grid.cell(task, method):
                axes.text(column + SIDE / 2, row + SIDE / 2, "–", ha="center", va="center")
    return figure, axes


def maps(grid: Grid) -> Figure:
    """Of three built-in methods, ConDT and its references first, and of every added one."""
    if not (methods := probed(grid)):
        return _empty()
    built_in = [method for method in [*dict(REFERENCES), *STYLES] if method in methods]
    added = [method for method in methods if method not in STYLES]
    columns = _columns([*dict.fromkeys(built_in)][:3] + added)
    palette = colormaps["viridis"].resampled(BINS)
    colours = ScalarMappable(Normalize(0.5, BINS + 0.5), palette)
    figure, axes = _mosaic(grid, columns, colours)
    figure.axes[1].set(xlabel="Bin of return-to-go, from low to high", xticks=range(1, BINS + 1))
    for row, task in enumerate(grid.plan.tasks):
        for column, (method, trained) in enumerate(columns):
            if probe := next((r.evaluation.probe for r in grid.cell(task, method)), None):
                points = np.array(embedding(probe, trained).points)
                centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
                x, y = (SIDE / 2 + 0.44 * SIDE * centred / (np.abs(centred).max() or 1)).T
                shades = colours.to_rgba(np.array(probe.point_bins) + 1)
                axes.scatter(column + x, row + y, c=shades, s=4, linewidths=0, rasterized=True)
    return figure


def heat_maps(grid: Grid) -> Figure:
    if not (methods := probed(grid)):
        return _empty()
    columns = _columns(methods)
    colours = ScalarMappable(Normalize(-1, 1), colormaps["RdBu_r"].with_extremes(bad="0.6"))
    figure, axes = _mosaic(grid, columns, colours)
    figure.axes[1].set(xlabel="Mean cosine similarity", xticks=[-1, -0.5, 0, 0.5, 1])
    for row, task in enumerate(grid.plan.tasks):
        for column, (method, trained) in enumerate(columns):
            if results := grid.cell(task, method):
                mean = np.ma.masked_invalid([similarity(r, trained) for r in results]).mean(axis=0)
                extent = (column, column + SIDE, row + SIDE, row)
                shades = colours.to_rgba(mean)
                axes.imshow(shades, extent=extent, interpolation="none", aspect="auto")
    return figure
