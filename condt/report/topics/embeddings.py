"""The embeddings' similarity and rank, and their maps and heat maps."""

from collections.abc import Iterator
from itertools import product
from math import nan

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from condt.envs.environment import FAMILIES
from condt.report import plotting
from condt.report.analysis import caveats
from condt.report.analysis.grid import Grid, similarity
from condt.report.analysis.notes import average_note, context_note
from condt.report.analysis.statistics import Array, estimate
from condt.report.analysis.wording import ABSENT, Label, number
from condt.report.plotting import Drawing, em, task_title, wrap
from condt.report.styles import BUILT_IN
from condt.report.table import Table, frame

# Columns of `Grid.runs`, each with its heading and its decimals.
COLUMNS = {
    "within": ("Within", 2),
    "across": ("Across", 2),
    "within_untrained": ("Within, untrained", 2),
    "across_untrained": ("Across, untrained", 2),
    "rank_initial": ("Rank, untrained", 1),
    "rank_pretrained": ("Rank, pre-trained", 1),
    "rank_final": ("Rank, trained", 1),
}
BINS = 10
SIDE = BINS / (BINS + 1)  # of a tile in a figure, where tiles are 1 apart
Model = tuple[str, bool]  # a method, and whether it is trained


def _mean_over_tasks(values: Array) -> float:
    measured = values[~np.isnan(values).all(axis=1)]
    return float(estimate(measured).value) if len(measured) else nan


def numbers(grid: Grid) -> pd.DataFrame:
    rows = []
    for domain, planned in grid.domains.items():
        tasks, methods = grid.common(planned, "within")
        for method, paired in methods.items():
            values = (grid.values(column, method, tasks) for column in COLUMNS)
            means = (_mean_over_tasks(np.where(np.isnan(paired), nan, one)) for one in values)
            rows.append(
                [domain, method, *means, grid.data_kind(tasks), caveats.column(grid, tasks)]
            )
    return frame(["domain", "method", *COLUMNS, "data_kind", "caveats"], rows)


def tables(grid: Grid, means: pd.DataFrame) -> Iterator[Table]:
    rows = [
        [FAMILIES[row.domain].title, grid.labels[row.method]]
        + [number(getattr(row, column), digits) for column, (_, digits) in COLUMNS.items()]
        for row in means.itertuples()
    ]
    tasks = grid.averaged("within")
    notes = [
        "Within is the mean cosine similarity of two steps' embeddings (state and action joined) "
        "from one bin of return-to-go. Across is the same for steps from different bins.",
        *average_note(grid, tasks),
        "Rank is the effective rank of the state embeddings. A rank near 1 means that they have "
        "lost the state.",
    ]
    if any(run.settings.pretrains for run in grid.planned_runs):
        notes[-1] += " The pre-trained rank covers only the tasks that pre-train."
    if rows:
        cells = frame(["Domain", "Method", *(heading for heading, _ in COLUMNS.values())], rows)
        context = context_note(grid, tasks, means["method"])
        yield Table("embeddings", "Embeddings", cells, notes, context, 2, group_columns=1)


def maps(grid: Grid) -> Drawing | None:
    """Of three built-in methods, ConDT and its references first, and of every added method."""
    tasks, methods = _probed(grid)
    if not tasks:
        return None
    built_in = [method for method in ["dt", "dt-prod", "condt", *BUILT_IN] if method in methods]
    added = [method for method in methods if method not in BUILT_IN]
    models = _models([*dict.fromkeys(built_in)][:3] + added)
    colours = ScalarMappable(Normalize(0.5, BINS + 0.5), colormaps["viridis"].resampled(BINS))
    figure, axes, bar = _mosaic(grid, tasks, models, colours)
    bar.set(xlabel="Bin of return-to-go, from low to high", xticks=range(1, BINS + 1))
    places = [np.empty((0, 2))]
    bins = []
    for (row, task), (column, (method, trained)) in product(enumerate(tasks), enumerate(models)):
        probe = next((r.evaluation.probe for r in grid.results(task, method)), None)
        if probe:
            points = np.array((probe.trained if trained else probe.untrained).points)
            centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
            scaled = 0.44 * SIDE * centred / (np.abs(centred).max() or 1)
            places.append(np.add((column, row), SIDE / 2) + scaled)
            bins += probe.point_bins
    x, y = np.concatenate(places).T
    axes.scatter(x, y, c=colours.to_rgba(np.array(bins) + 1), s=4, linewidths=0, rasterized=True)
    has_product = any(r.run.settings.conditioning == "product" for r in grid.main_results)
    note = "Multiplying by the return separates the embeddings even without training."
    return Drawing(figure, [note] if has_product else [], tasks, [m for m, _ in models])


def heat_maps(grid: Grid) -> Drawing | None:
    tasks, methods = _probed(grid)
    if not tasks:
        return None
    models = _models(methods)
    colours = ScalarMappable(Normalize(-1, 1), colormaps["RdBu_r"].with_extremes(bad="0.6"))
    figure, axes, bar = _mosaic(grid, tasks, models, colours)
    bar.set(xlabel="Mean cosine similarity", xticks=[-1, -0.5, 0, 0.5, 1])
    pitch = BINS + 1  # pixels: a tile's bins, and a gap
    image = np.zeros((pitch * len(tasks), pitch * len(models), 4), np.uint8)
    for (row, task), (column, (method, trained)) in product(enumerate(tasks), enumerate(models)):
        results = grid.results(task, method)
        if results:
            mean = np.ma.masked_invalid([similarity(r, trained) for r in results]).mean(axis=0)
            image[pitch * row :, pitch * column :][:BINS, :BINS] = colours.to_rgba(mean, bytes=True)
    extent = 0, len(models), len(tasks), 0
    axes.imshow(image, extent=extent, interpolation="none", aspect="auto")
    return Drawing(figure, [], tasks, methods)


def _probed(grid: Grid) -> tuple[list[str], list[str]]:
    """The tasks and the methods that have a probe. An external baseline has none."""
    probed = {result.run.method for result in grid.main_results if not result.run.is_external}
    methods = [method for method in grid.plan.methods if method in probed]
    return [t for t in grid.plan.tasks if any(grid.results(t, m) for m in methods)], methods


def _models(methods: list[str]) -> list[Model]:
    """Each method trained, with ConDT (or else the last method) also untrained."""
    twice = "condt" if "condt" in methods else methods[-1]
    return [(m, trained) for m in methods for trained in (False, True) if trained or m == twice]


def _mosaic(
    grid: Grid, tasks: list[str], models: list[Model], colours: ScalarMappable
) -> tuple[Figure, Axes, Axes]:
    """Empty tiles and a colour bar. The tile in row r and column c starts at (c, r).

    All tiles share one Axes, since a hundred separate Axes take many seconds to lay out.
    """
    width = plotting.width(grid)
    letter = plotting.letter_width()
    rows = [plotting.wrap_title(task_title(grid, task), min(1.2, 0.36 * width)) for task in tasks]
    left = plotting.text_width(rows)
    tile = min((width - left) / len(models), 1.0)
    row_height = max(tile, 1.3 * em() * plotting.most_lines(rows))
    labels = [Label.of(grid.labels[m], "" if trained else ", untrained") for m, trained in models]
    columns = [wrap(label, (12 if tile > 2.6 * em() else 99) * letter) for label in labels]
    rotated = plotting.text_width(columns) > tile
    top = plotting.text_width(columns) if rotated else 1.35 * em() * plotting.most_lines(columns)
    margins = top + 6 * em()
    least = margins + len(tasks) * 1.15 * em() * plotting.most_lines(rows)
    figure = plotting.new_figure(grid, margins + len(tasks) * row_height, least)
    axes, bar = figure.subplots(2, height_ratios=[figure.get_figheight() - margins, 0.1])
    used = (left + len(models) * tile) / width  # a few tiles do not fill the width
    figure.set_layout_engine("constrained", rect=((1 - used) / 2, 0, used, 1))
    figure.colorbar(colours, bar, orientation="horizontal")
    axes.set_xticks(np.arange(len(models)) + SIDE / 2, columns, rotation=90 if rotated else 0)
    axes.set_yticks(np.arange(len(tasks)) + SIDE / 2, rows)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, grid_alpha=0)
    axes.set(xlim=(-0.02, len(models)), ylim=(len(tasks), -0.02), autoscale_on=False)
    axes.spines[:].set_visible(False)
    corners = list(product(range(len(models)), range(len(tasks))))
    frames = [Rectangle(corner, SIDE, SIDE) for corner in corners]
    axes.add_collection(PatchCollection(frames, facecolor="none", edgecolor="0.7", linewidth=0.5))
    for column, row in corners:
        if not grid.results(tasks[row], models[column][0]):
            axes.text(column + SIDE / 2, row + SIDE / 2, ABSENT, ha="center", va="center")
    return figure, axes, bar
