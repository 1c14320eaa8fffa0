"""The maps of embeddings and their heat maps: a row for each task, a column for each model.

Each is a mosaic on one pair of axes, since a hundred separate axes take many seconds to lay out.
"""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from condt.report.analysis.embeddings import REFERENCES, embedding, probed, similarity
from condt.report.analysis.grid import Grid
from condt.report.figures.canvas import LETTER, em, task_title, text, width
from condt.report.figures.styles import BUILT_IN

Column = tuple[str, bool]  # a method, and whether its model is trained
BINS = 10
SIDE = BINS / (BINS + 1)  # of a tile, whose neighbours are 1 away


def _columns(methods: list[str]) -> list[Column]:
    """The methods, with ConDT or else the last of them also shown untrained."""
    twice = "condt" if "condt" in methods else methods[-1]
    return [(m, trained) for m in methods for trained in (False, True) if trained or m == twice]


def _mosaic(
    grid: Grid, tasks: list[str], columns: list[Column], colours: ScalarMappable
) -> tuple[Figure, Axes]:
    """Empty tiles. The one of row r and column c has its top left corner at (c, r)."""
    wide, letter = width(grid), LETTER * em()
    left, bottom = min(11.5 * em(), 0.35 * wide), 5.5 * em()
    tile = min((wide - left - 0.05) / len(columns), 1.0)
    upright = tile >= 11 * letter
    labels = [grid.labels[m].amid("", "" if trained else ", untrained") for m, trained in columns]
    letters = 11 if upright else 18 if tile > 2.6 * em() else 99  # a narrow tile has one line
    names = [text(label, letters) for label in labels]
    lines = [name.split("\n") for name in names]
    longest = max(len(line) for name in lines for line in name)
    top = 1.35 * em() * max(map(len, lines)) if upright else 1.1 * letter * longest
    titles = [text(task_title(grid, task), int(left / letter) - 3) for task in tasks]
    tall = len(tasks) * max(tile, 1.3 * em() * max(title.count("\n") + 1 for title in titles))
    height = bottom + tall + top + 0.15
    figure = Figure((wide, height))
    inches = np.array([wide, height, wide, height])
    axes = figure.add_axes(tuple([left, bottom, tile * len(columns), tall] / inches))
    bar = figure.add_axes(tuple([0.2 * wide, 3.8 * em(), 0.6 * wide, 0.1] / inches))
    figure.colorbar(colours, bar, orientation="horizontal")
    axes.set_xticks(np.arange(len(columns)) + SIDE / 2, names, rotation=0 if upright else 90)
    axes.set_yticks(np.arange(len(tasks)) + SIDE / 2, titles)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, grid_alpha=0)
    axes.set(xlim=(-0.02, len(columns)), ylim=(len(tasks), -0.02), autoscale_on=False)
    axes.spines[:].set_visible(False)
    corners = [(column, row) for row in range(len(tasks)) for column in range(len(columns))]
    frames = [Rectangle(corner, SIDE, SIDE) for corner in corners]
    axes.add_collection(PatchCollection(frames, facecolor="none", edgecolor="0.7", linewidth=0.5))
    for column, row in corners:
        if not grid.cell(tasks[row], columns[column][0]):
            axes.text(column + SIDE / 2, row + SIDE / 2, "–", ha="center", va="center")
    return figure, axes


def _begun(grid: Grid) -> tuple[list[str], list[str]]:
    """The tasks and the methods that have a probe."""
    cells = [(task, m) for task in grid.begun for m in probed(grid) if grid.cell(task, m)]
    methods = [method for method in probed(grid) if any(method == m for _, m in cells)]
    return list(dict.fromkeys(task for task, _ in cells)), methods


def maps(grid: Grid) -> Figure | None:
    """Of three built-in methods, ConDT and its references first, and of every added one."""
    tasks, methods = _begun(grid)
    if not tasks:
        return None
    built_in = [method for method in [*dict(REFERENCES), *BUILT_IN] if method in methods]
    added = [method for method in methods if method not in BUILT_IN]
    columns = _columns([*dict.fromkeys(built_in)][:3] + added)
    palette = colormaps["viridis"].resampled(BINS)
    colours = ScalarMappable(Normalize(0.5, BINS + 0.5), palette)
    figure, axes = _mosaic(grid, tasks, columns, colours)
    figure.axes[1].set(xlabel="Bin of return-to-go, from low to high", xticks=range(1, BINS + 1))
    places, bins = [np.empty((0, 2))], []
    for row, task in enumerate(tasks):
        for column, (method, trained) in enumerate(columns):
            if probe := next((r.evaluation.probe for r in grid.cell(task, method)), None):
                points = np.array(embedding(probe, trained).points)
                centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
                scaled = 0.44 * SIDE * centred / (np.abs(centred).max() or 1)
                places.append(np.add((column, row), SIDE / 2) + scaled)
                bins += probe.point_bins
    x, y = np.concatenate(places).T
    axes.scatter(x, y, c=colours.to_rgba(np.array(bins) + 1), s=4, linewidths=0, rasterized=True)
    return figure


def heat_maps(grid: Grid) -> Figure | None:
    tasks, methods = _begun(grid)
    if not tasks:
        return None
    columns = _columns(methods)
    colours = ScalarMappable(Normalize(-1, 1), colormaps["RdBu_r"].with_extremes(bad="0.6"))
    figure, axes = _mosaic(grid, tasks, columns, colours)
    figure.axes[1].set(xlabel="Mean cosine similarity", xticks=[-1, -0.5, 0, 0.5, 1])
    pitch = BINS + 1  # pixels: a tile's bins, and a gap
    image = np.zeros((pitch * len(tasks), pitch * len(columns), 4), np.uint8)
    for row, task in enumerate(tasks):
        for column, (method, trained) in enumerate(columns):
            if results := grid.cell(task, method):
                mean = np.ma.masked_invalid([similarity(r, trained) for r in results]).mean(axis=0)
                image[pitch * row :, pitch * column :][:BINS, :BINS] = colours.to_rgba(
                    mean, bytes=True
                )
    extent = 0, len(columns), len(tasks), 0
    axes.imshow(image, extent=extent, interpolation="none", aspect="auto")
    return figure
