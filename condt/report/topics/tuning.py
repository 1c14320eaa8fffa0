"""The tables of a suite's tuning: what each method chose, and the scores that it chose among."""

from collections.abc import Iterator
from itertools import product
from math import inf, nan

import pandas as pd

from condt.config.layers import value_text
from condt.config.settings import Scalar
from condt.config.values import usual_name
from condt.report.analysis import caveats
from condt.report.analysis.grid import Grid
from condt.report.analysis.notes import context_note
from condt.report.analysis.wording import ABSENT, listed, number, plural
from condt.report.table import Bold, Table, frame
from condt.runs.tuning import Candidate, Choice, Tuning


def _is_raw(candidate: Candidate) -> bool:
    return not candidate.runs[0].environment.has_references


def _status(choice: Choice, candidate: Candidate) -> str:
    if candidate is choice.winner:
        return "chosen"
    return {None: "unfinished", -inf: "diverged"}.get(candidate.score, "tried")


def numbers(grid: Grid) -> pd.DataFrame:
    """A row for each point of each method's grid, with a column for each setting."""
    tuning = grid.plan.tuning or Tuning({}, [], [])
    columns = ["method", "tasks", "tried_on", "status", "score", "unit", "seeds", "at_edge"]
    rows = (
        (
            *(choice.method, " ".join(choice.tasks), " ".join(choice.tried_on)),
            _status(choice, one),
            nan if one.score in (None, -inf) else one.score,
            *("raw" if _is_raw(one) else "normalized", len(tuning.seeds)),
            " ".join(choice.edges) if one is choice.winner else "",
            grid.data_kind(choice.tried_on),
            *map(one.values.get, tuning.grid),
            caveats.column(grid, choice.tried_on),
        )
        for choice in tuning.choices
        for one in choice.candidates
    )
    return frame([*columns, "data_kind", *tuning.grid, "caveats"], rows)


def warnings(grid: Grid) -> list[str]:
    """One sentence for all methods, since with a small grid most winners lie on its edge."""
    choices = grid.plan.tuning.choices if grid.plan.tuning else []

    def methods(among: list[Choice]) -> str:
        return listed([*dict.fromkeys(grid.labels[choice.method] for choice in among)])

    notes = []
    edges = [choice for choice in choices if choice.edges]
    if edges:
        notes.append(
            f"For {methods(edges)}, a tuned value lies on the edge of the grid. A wider grid may "
            "do better."
        )
    idle = [choice for choice in choices if not choice.candidates]
    if idle:
        notes.append(f"Not tuned, since the grid changes nothing for them: {methods(idle)}.")
    failed = [choice for choice in choices if choice.winner and choice.winner.score == -inf]
    if failed:
        notes.append(f"For {methods(failed)}, a run diverged at every point of the grid.")
    return notes


def tables(grid: Grid, _: pd.DataFrame) -> Iterator[Table]:
    tuning = grid.plan.tuning
    if not tuning:
        return
    groups: dict[str, dict[str, Choice]] = {}
    for choice in tuning.choices:
        groups.setdefault(", ".join(choice.tried_on), {})[choice.method] = choice
    seeds = f"{plural('seed', len(tuning.seeds))} {listed([*map(str, tuning.seeds)])}"
    methods = list(grid.plan.methods)
    context = context_note(grid, (t for one in tuning.choices for t in one.tried_on), methods)

    rows = [
        [tasks, grid.labels[method], *_chosen(tuning, choices[method])]
        for tasks, choices in groups.items()
        for method in methods
        if method in choices
    ]
    notes = [f"Each method takes its best point on {seeds}, which no final run uses."]
    if any(choice.tasks != choice.tried_on for choice in tuning.choices):
        notes.append("A choice holds for all the tasks of its domain.")
    names = [usual_name(setting) for setting in tuning.grid]
    header = ["Tuned on", "Method", *names, "Remark"]
    notes += warnings(grid)
    cells = frame(header, rows)
    yield Table("tuning", "Tuned settings", cells, notes, context, len(header), group_columns=1)

    points = [dict(zip(tuning.grid, row, strict=True)) for row in product(*tuning.grid.values())]
    rows = [
        [tasks, ", ".join(map(value_text, point.values()))]
        + [_score(choices.get(method), point) for method in methods]
        for tasks, choices in groups.items()
        for point in points
    ]
    raw = any(_is_raw(one) for choice in tuning.choices for one in choice.candidates)
    or_raw = ", or return without reference scores," if raw else ""
    notes = [
        f"Mean normalized score{or_raw} over {seeds}. "
        "Bold marks the choice, whose score is biased upwards, being the best of many.",
    ]
    if any(len(one.values) < len(tuning.grid) for c in tuning.choices for one in c.candidates):
        notes.append("A score repeats where a setting makes no difference to the method.")
    header = ["Tuned on", ", ".join(names), *(grid.labels[method] for method in methods)]
    cells = frame(header, rows)
    yield Table("tuning-grid", "The tuning's grid", cells, notes, context, 2, group_columns=1)


def _chosen(tuning: Tuning, choice: Choice) -> list[str]:
    values = choice.winner.values if choice.winner else {}
    if choice.winner:
        edges = [usual_name(setting) for setting in choice.edges]
        remark = f"at the edge in {listed(edges)}" if edges else ""
    else:
        remark = "unfinished" if choice.pending else "not tuned"
    return [*(value_text(values[key]) if key in values else ABSENT for key in tuning.grid), remark]


def _score(choice: Choice | None, point: dict[str, Scalar]) -> str:
    if not choice:
        return ABSENT
    for one in choice.candidates:
        if one.values.items() <= point.items():
            if one.score is None:
                return "unfinished"
            if one.score == -inf:
                return "diverged"
            text = number(one.score, 3 if _is_raw(one) and abs(one.score) < 10 else 1)
            return Bold(text) if one is choice.winner else text
    return ABSENT
