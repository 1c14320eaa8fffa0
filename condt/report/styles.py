"""Each method's colour, marker and dashes. Markers and dashes also work in greyscale."""

from collections.abc import Iterable
from functools import cache
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.lines import Line2D

from condt.report.analysis.grid import Grid


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()  # on and off, in line widths
    css_class: str = ""  # of the method's lines on the page

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "linestyle": (0, self.dashes)}

    @property
    def level(self) -> dict[str, Any]:
        """For a score that does not depend on x."""
        return self.line | {"linestyle": ":"}


DASHES = ((4, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.5, 2), (8, 2))
MORE_DASHES = ((8, 1.2, 1.2, 1.2), (1.2, 3), (4, 1.2, 1.2, 1.2, 1.2, 1.2), (4, 4))
# Okabe and Ito's colours, then Tol's.
BUILT_IN = {
    "dt": Style("#0072B2", "o"),
    "dt-rot": Style("#56B4E9", "s", DASHES[0]),
    "dt-prod": Style("#009E73", "^", DASHES[1]),
    "condt-no-prod": Style("#E69F00", "v", DASHES[2]),
    "condt-rcrl": Style("#CC79A7", "P", DASHES[3]),
    "condt": Style("#D55E00", "D", DASHES[4]),
    "condt-released": Style("#882255", "X", MORE_DASHES[0]),
    "dt-mlp": Style("#332288", "<", MORE_DASHES[1]),
    "dt-mlp-fast": Style("#117733", ">", MORE_DASHES[2]),
    "dt-scaled": Style("#999999", "p", MORE_DASHES[3]),
}
SPARE_COLOURS = ("#000000", "#AA4499", "#44AA99", "#999933")
SPARE_MARKERS = "*hd8"


def styles(grid: Grid) -> dict[str, Style]:
    """A colour is the suite's, or else from the cycle of the user's matplotlibrc, or else ours."""
    methods = list(grid.plan.methods)
    added = [method for method in methods if method not in BUILT_IN]
    spare = map(Style, _spare_colours(len(added)), cycle(SPARE_MARKERS), cycle(DASHES))
    known = BUILT_IN | dict(zip(added, spare, strict=True))
    colours = {method: known[method].colour for method in methods}
    theirs = rcParams["axes.prop_cycle"]
    if theirs != rcParamsDefault["axes.prop_cycle"]:
        colours |= zip(methods, map(to_hex, theirs.by_key().get("color", ())), strict=False)
    colours |= grid.plan.reporting.method_colours
    return {
        method: known[method]._replace(colour=colours[method], css_class=f"m{index}")
        for index, method in enumerate(methods)
    }


def legend_entries(grid: Grid, shown: Iterable[str], **changes: Any) -> dict[str, Artist]:
    """For these methods, in the report's order."""
    methods = set(shown)
    return {
        grid.labels[method]: Line2D([], [], **style.line | changes)
        for method, style in styles(grid).items()
        if method in methods
    }


@cache
def _spare_colours(count: int) -> list[str]:
    """After the listed colours, each is the farthest from white and from all earlier ones."""
    colours = [*SPARE_COLOURS]
    taken = ["#FFFFFF", *(style.colour for style in BUILT_IN.values())]
    candidates = np.array([*product(np.linspace(0, 0.9, 10), repeat=3)])
    while len(colours) < count:
        gaps = np.linalg.norm(candidates[:, None] - to_rgba_array(taken + colours)[:, :3], axis=-1)
        colours.append(to_hex(candidates[gaps.min(axis=1).argmax()]))
    return colours[:count]
