"""The CSV files of every run and every mean."""

from dataclasses import astuple

from condt.report.analysis.grid import Grid, Scored, cap, codes, commits, normalized, raw
from condt.report.analysis.scores import Score, consistent, domain_scores
from condt.report.tables.formats import csv

RUN_COLUMNS = (
    *("task", "method", "seed", "raw_return", "normalized_score", "label", "domain", "env"),
    *("episodes", "target", "capped_at", "consistent_raw_return", "consistent_target"),
    *("data_kind", "data_description", "data_return_mean", "data_rewards", "data_digest"),
    *("parameters", "training_seconds", "evaluation_seconds", "device", "precision"),
    *("self_reported", "result", "code", "commit", "data_changes", "learning_rate"),
)


def runs_csv(grid: Grid) -> str:
    def row(result: Scored) -> tuple[object, ...]:
        run, training, evaluation = result.run, result.training, result.evaluation
        return (
            *(run.task, run.method, run.seed, raw(result), normalized(result)),
            *(grid.label(run), run.environment.domain, str(run.env)),
            *(len(evaluation.final.returns), evaluation.final.target, cap(run), consistent(result)),
            evaluation.consistent and evaluation.consistent.target,
            *(run.dataset.kind, run.dataset.description, result.data.return_mean),
            *("clipped" if run.environment.domain == "atari" else "raw", result.data.digest),
            *((training.parameters, training.seconds) if training else (None, None)),
            evaluation.seconds,
            *((training.machine.device, training.machine.precision) if training else (None, None)),
            *(run.self_reported, f"{run.result_key}.json"),
            *(" + ".join(names([result])) for names in (codes, commits)),
            ", ".join(grid.plan.tasks[run.task].changes()),
            None if run.outside else run.settings.training.rate,
        )

    return csv(RUN_COLUMNS, map(row, grid.scored))


def scores_csv(grid: Grid) -> str:
    scores = (score for domain in grid.domains for score in domain_scores(grid, domain).values())
    columns = [name.replace("_std", "_deviation") for name in Score.__annotations__]  # format 1
    return csv(columns, map(astuple, scores))
