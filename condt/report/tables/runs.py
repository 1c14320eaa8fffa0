"""The CSV files of every run, every mean and every line."""

from collections.abc import Iterable
from dataclasses import astuple

import pandas as pd

from condt.report.analysis.frames import RUN_COLUMNS, run_row
from condt.report.analysis.grid import Grid
from condt.report.analysis.scores import Score, Scores
from condt.report.tables.formats import csv


def runs_csv(grid: Grid) -> str:
    return csv(RUN_COLUMNS, (run_row(grid, result) for result in grid.scored))


def scores_csv(domains: Iterable[Scores]) -> str:
    columns = [name.replace("_std", "_deviation") for name in Score.__annotations__]  # format 1
    return csv(columns, (astuple(score) for scores in domains for score in scores.values()))


def lines_csv(grid: Grid, means: pd.DataFrame) -> str:
    kinds = {task: grid.data_kind([task]) for task in grid.plan.tasks}
    rows = means.itertuples(index=False, name=None)
    return csv([*means.columns, "data_kind"], ((*row, kinds[row[0]]) for row in rows))
