"""Results as tidy DataFrames, for the report and for `condt.load_results`."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from math import nan
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import pandas as pd

from condt.config.roles import Part
from condt.config.settings import Settings
from condt.envs.environment import normalized_score
from condt.errors import InputError, unknown
from condt.report.analysis import caveats
from condt.report.analysis.grid import EXTRA_COLUMNS, NORMALIZED, RAW, Grid, reward_kind
from condt.runs.comparable import Scored
from condt.runs.plan import make_plan
from condt.runs.result import Episodes
from condt.schema import Record

RUN = ["task", "method", "seed"]
LOSSES = ("action", "held_out", "contrast")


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
    tables: dict[str, Callable[[Grid], pd.DataFrame]] = {
        "runs": lambda grid: runs(grid).join(_settings(grid.scored)),
        "curves": lambda grid: curves(grid.scored),
        "targets": lambda grid: targets(grid.scored),
        "losses": lambda grid: losses(grid.scored),
        "problems": problems,
    }
    if table not in tables:
        raise InputError(unknown("table", table, tables))
    grid = Grid.load(make_plan({**config, "suite": suite}))
    lacking = len(grid.plan.runs) - len(grid.scored)
    if lacking and table != "problems":
        warnings.warn(
            f"{lacking} of {len(grid.plan.runs)} runs have no score in "
            f"{grid.plan.request.results_dir}; table='problems' says why.",
            stacklevel=2,
        )
    return tables[table](grid)


def runs(grid: Grid) -> pd.DataFrame:
    table = grid.runs.drop(columns=list(EXTRA_COLUMNS))
    notes = [caveats.column(grid, [r.run.task], r.run.method) for r in grid.scored]
    # A released column keeps its place.
    table.insert(list(table.columns).index("learning_rate") + 1, "caveats", notes)
    return table


def problems(grid: Grid) -> pd.DataFrame:
    rows = [
        (p.run.task, p.run.method, p.run.seed, p.kind, p.outcome, p.detail, p.run.dataset.kind)
        for p in grid.problems
    ]
    columns = [*RUN, "problem", "outcome", "detail", "data_kind"]
    notes = [caveats.column(grid, [p.run.task], p.run.method) for p in grid.problems]
    return pd.DataFrame(rows, columns=columns).assign(caveats=notes)


def _settings(results: Iterable[Scored]) -> pd.DataFrame:
    return pd.DataFrame([flat_settings(result.run.settings) for result in results])


def flat_settings(settings: Settings) -> dict[str, Any]:
    """By dotted name, without the groups that the method does not use."""
    if settings.outside:
        return {"training.steps": settings.training.steps} | {
            name: value
            for name, value in _flatten(settings, set())
            if name.startswith(("options.", "evaluation.")) and "sweep" not in name
            if name != "evaluation.curve_episodes"
        }
    unused = {"outside"} | ({"contrast"} if settings.loss is None else set())
    if settings.conditioning in ("token", "product") and not settings.has_user_part:
        unused.add("rotation")
    return dict(_flatten(settings, unused))


def _flatten(settings: Settings, without: set[str]) -> Iterator[tuple[str, Any]]:
    yield from ((f"options.{name}", value) for name, value in settings.evaluation.options.items())
    for key, value in settings:
        if key in without:
            continue
        if isinstance(value, Part):
            yield key, str(value)
        elif key == "objectives":
            yield key, ", ".join(map(str, value)) or None
        elif isinstance(value, dict | Record):
            yield from (
                (f"{key}.{name}", v) for name, v in dict(value).items() if name != "options"
            )
        else:
            yield key, value


def _points_frame(
    results: Iterable[Scored], points: Callable[[Scored], Iterable[tuple]], columns: list[str]
) -> pd.DataFrame:
    rows = [(r.run.task, r.run.method, r.run.seed, *point) for r in results for point in points(r)]
    return pd.DataFrame(rows, columns=RUN + columns)


def curves(results: Iterable[Scored]) -> pd.DataFrame:
    def points(result: Scored) -> Iterator[tuple[float, ...]]:
        curve = result.evaluation.curve
        for point in curve:
            # The stored curve's last point may have only the first few of the final episodes.
            played = result.evaluation.final if point is curve[-1] else point.episodes
            mean = played.mean_return
            yield point.step, len(played.returns), mean, normalized_score(result.run.env, mean)

    return _points_frame(results, points, ["step", "episodes", RAW, NORMALIZED])


def achieved(result: Scored, episodes: Episodes) -> float:
    """The mean return in the units of the data, which are those of the target."""
    clipped = result.run.environment.clipped_rewards
    returns = episodes.clipped_returns if clipped else episodes.returns
    return fmean(returns) if returns else nan


def targets(results: Iterable[Scored]) -> pd.DataFrame:
    def points(result: Scored) -> Iterator[tuple[object, ...]]:
        for trial in result.evaluation.sweep:
            yield trial.target, len(trial.returns), achieved(result, trial), reward_kind(result.run)

    return _points_frame(results, points, ["target", "episodes", "achieved", "rewards"])


def losses(results: Iterable[Scored]) -> pd.DataFrame:
    """Pre-training ends at step 0, so its steps are negative."""

    def points(result: Scored) -> Iterator[tuple[object, ...]]:
        if not result.training:
            return
        for point in result.training.losses:
            before = result.run.settings.contrast.pretrain_steps if point.phase == "pretrain" else 0
            built_in = {loss: getattr(point, loss) for loss in LOSSES}
            for loss, value in (built_in | point.objectives).items():
                if value is not None:
                    yield loss, point.step - before, value

    return _points_frame(results, points, ["loss", "step", "value"])
