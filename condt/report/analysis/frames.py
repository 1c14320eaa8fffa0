"""Results as tidy DataFrames: a row for each run, or for each of its points."""

from collections.abc import Callable, Iterable, Iterator
from math import nan
from statistics import fmean
from typing import Any

import pandas as pd

from condt.config.roles import Part
from condt.config.settings import Settings
from condt.envs.environment import normalized_score
from condt.report.analysis.grid import Grid, Scored, cap, codes, commits, normalized, raw
from condt.report.analysis.scores import consistent
from condt.runs.result import Episodes
from condt.schema import Record

RUN = ["task", "method", "seed"]
RUN_COLUMNS = (
    *(*RUN, "raw_return", "normalized_score", "label", "domain", "env"),
    *("episodes", "target", "capped_at", "consistent_raw_return", "consistent_target"),
    *("data_kind", "data_description", "data_return_mean", "data_rewards", "data_digest"),
    *("parameters", "training_seconds", "evaluation_seconds", "device", "precision"),
    *("self_reported", "result", "code", "commit", "data_changes", "learning_rate"),
)
LOSSES = ("action", "held_out", "contrast")


def run_row(grid: Grid, result: Scored) -> tuple[object, ...]:
    run, training, evaluation = result.run, result.training, result.evaluation
    return (
        *(run.task, run.method, run.seed, raw(result), normalized(result)),
        *(str(grid.label(run)), run.environment.domain, str(run.env)),
        *(len(evaluation.final.returns), evaluation.final.target, cap(run), consistent(result)),
        evaluation.consistent and evaluation.consistent.target,
        *(run.dataset.kind, run.dataset.description, result.data.return_mean),
        *(_rewards(result), result.data.digest),
        *((training.parameters, training.seconds) if training else (None, None)),
        evaluation.seconds,
        *((training.machine.device, training.machine.precision) if training else (None, None)),
        *(run.self_reported, f"{run.result_key}.json"),
        *(" + ".join(names([result])) for names in (codes, commits)),
        ", ".join(grid.plan.tasks[run.task].changes()),
        None if run.outside else run.settings.training.rate,
    )


def _rewards(result: Scored) -> str:
    return "clipped" if result.run.environment.clipped_rewards else "raw"


def flat_settings(settings: Settings) -> dict[str, Any]:
    """By dotted name, without the groups that the method has no use for."""
    unused = {"outside"} | ({"contrast"} if settings.loss is None else set())
    if settings.conditioning in ("token", "product") and not settings.has_user_part:
        unused.add("rotation")
    if settings.outside:
        return {"training.steps": settings.training.steps} | {
            name: value
            for name, value in _flat(settings, set())
            if name.startswith(("options.", "evaluation.")) and "sweep" not in name
            if name != "evaluation.curve_episodes"
        }
    return dict(_flat(settings, unused))


def _flat(settings: Settings, without: set[str]) -> Iterator[tuple[str, Any]]:
    yield from ((f"options.{name}", one) for name, one in settings.evaluation.options.items())
    for key, value in settings:
        if key in without:
            continue
        if isinstance(value, Part):
            yield key, str(value)
        elif isinstance(value, dict | Record):
            yield from (
                (f"{key}.{name}", v) for name, v in dict(value).items() if name != "options"
            )
        else:
            yield key, value


def runs(grid: Grid) -> pd.DataFrame:
    scores = pd.DataFrame([run_row(grid, result) for result in grid.scored], columns=RUN_COLUMNS)
    return scores.join(pd.DataFrame([flat_settings(result.run.settings) for result in grid.scored]))


def _frame(
    results: Iterable[Scored], points: Callable[[Scored], Iterable[tuple]], columns: list[str]
) -> pd.DataFrame:
    rows = [(r.run.task, r.run.method, r.run.seed, *point) for r in results for point in points(r)]
    return pd.DataFrame(rows, columns=RUN + columns)


def curves(results: Iterable[Scored]) -> pd.DataFrame:
    def points(result: Scored) -> Iterator[tuple[float, ...]]:
        curve = result.evaluation.curve
        for point in curve:
            # The stored curve may end in only the first few of the headline's episodes.
            played = result.evaluation.final if point is curve[-1] else point.episodes
            mean = played.mean_return
            yield point.step, len(played.returns), mean, normalized_score(result.run.env, mean)

    return _frame(results, points, ["step", "episodes", "raw_return", "normalized_score"])


def achieved(result: Scored, episodes: Episodes) -> float:
    """In the units of the data, as the target is."""
    returns = episodes.clipped_returns if _rewards(result) == "clipped" else episodes.returns
    return fmean(returns) if returns else nan


def targets(results: Iterable[Scored]) -> pd.DataFrame:
    def points(result: Scored) -> Iterator[tuple[object, ...]]:
        for trial in result.evaluation.sweep:
            yield trial.target, len(trial.returns), achieved(result, trial), _rewards(result)

    return _frame(results, points, ["target", "episodes", "achieved", "rewards"])


def losses(results: Iterable[Scored]) -> pd.DataFrame:
    """Pre-training ends at step 0, so its steps are negative."""

    def points(result: Scored) -> Iterator[tuple[object, ...]]:
        for point in result.training.losses if result.training else ():
            before = result.run.settings.contrast.pretrain_steps if point.phase == "pretrain" else 0
            for loss in LOSSES:
                if (value := getattr(point, loss)) is not None:
                    yield loss, point.step - before, value

    return _frame(results, points, ["loss", "step", "value"])


def problems(grid: Grid) -> pd.DataFrame:
    rows = [
        (p.run.task, p.run.method, p.run.seed, p.kind, p.outcome, p.detail) for p in grid.problems
    ]
    return pd.DataFrame(rows, columns=[*RUN, "problem", "outcome", "detail"])


def over_seeds(frame: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    """For each task, method and `by`: the count of seeds, and their mean, std, min and max."""
    groups = frame.astype({value: float}).groupby(["task", "method", *by], sort=False)[value]
    return groups.agg(seeds="count", mean="mean", std="std", min="min", max="max").reset_index()
