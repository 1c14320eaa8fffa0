"""A suite's results, for a notebook."""

import warnings
from pathlib import Path
from typing import Literal

import pandas as pd

from condt.errors import InputError, unknown
from condt.report.analysis import frames
from condt.report.analysis.grid import Grid
from condt.runs.plan import make_plan

_TABLES = {
    "runs": frames.runs,
    "curves": lambda grid: frames.curves(grid.scored),
    "targets": lambda grid: frames.targets(grid.scored),
    "losses": lambda grid: frames.losses(grid.scored),
    "problems": frames.problems,
}


def load_results(
    suite: str,
    table: Literal["runs", "curves", "targets", "losses", "problems"] = "runs",
    **config: str | int | Path | list[str] | list[int],
) -> pd.DataFrame:
    """The runs that count in the suite's report, as a tidy table.

    "runs" has a row for each run: the columns of runs.csv, then its settings. "curves", "targets"
    and "losses" have a row for each point of each run. `config` takes the workflow's keys, such as
    `results_dir`, `tasks`, `methods` and `seeds`.
    """
    if table not in _TABLES:
        raise InputError(unknown("table", table, _TABLES))
    grid = Grid.load(make_plan({**config, "suite": suite}))
    if (lacking := len(grid.plan.runs) - len(grid.scored)) and table != "problems":
        warnings.warn(
            f"{lacking} of {len(grid.plan.runs)} runs have no score in "
            f"{grid.plan.request.results_dir}; table='problems' says why.",
            stacklevel=2,
        )
    return _TABLES[table](grid)
