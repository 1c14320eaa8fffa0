"""Each method's score on each task, and its average over each domain."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import isnan, nan
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from condt.envs.environment import FAMILIES, normalized_score
from condt.report.analysis import caveats, statistics, wording
from condt.report.analysis.claims import LEVEL
from condt.report.analysis.grid import NORMALIZED, RAW, Grid, step_cap
from condt.report.analysis.notes import average_note, context_note, unnormalized_note
from condt.report.analysis.paper import EXPERIMENTS
from condt.report.analysis.results import code_versions
from condt.report.analysis.statistics import Array, Interval, estimate, seed_counts, std
from condt.report.analysis.wording import ABSENT, Label, as_effect, number, seeds_mark, with_std
from condt.report.table import Bold, Table, frame

AVERAGE = "Average"  # no task can have this name, since theirs are in lower case
BOLD = (
    "Bold marks the best mean in a row, and any mean that a paired t-test at 5% cannot tell from "
    "it. A row has no bold if all methods tie or seeds are too few. Verdicts use a stricter test."
)
NO_BOLD = "Nothing is bold, since the methods tie in a paired t-test at 5%, or seeds are too few."
MEAN = (
    "Each score is the mean ± std over training seeds, for the last model and a target return "
    "that was fixed in advance."
)
UNTESTED = "† Too few pairs of runs for that test, so the gap to the best may be noise."
PAIRED = (
    "A gain uses only the seeds that both methods have, and pairs their runs. "
    f"Brackets are {LEVEL} t intervals, as in the verdicts."
)


class Score(NamedTuple):
    """A row of scores.csv: one method on one task, or on average. NaN means undefined."""

    domain: str
    task: str
    method: str
    label: str
    normalized_mean: float
    normalized_deviation: float
    raw_mean: float
    raw_deviation: float
    seeds: int  # of an average, the fewest on any task
    tasks: int
    among_best: bool
    data_kind: str
    capped: bool
    untested: bool  # it trails the best, with too few pairs of runs to test the gap
    code: str  # the digests of its runs
    data_changes: str
    baseline: str
    # From the seeds that both methods have.
    paired_gain: float
    paired_gain_raw: float
    diverged: int  # of an average, also on the tasks that it leaves out
    caveats: str
    # Half the width of the gains' intervals at the verdicts' level, if there are enough seeds.
    gain_margin: float
    gain_raw_margin: float

    def gain(self, raw: bool = False) -> Interval:
        """As every table and figure shows it."""
        value = self.paired_gain_raw if raw else self.paired_gain
        margin = self.gain_raw_margin if raw else self.gain_margin
        return Interval(value, value - margin, value + margin)


Scores = dict[tuple[str, str], Score]  # of one domain, by task (or AVERAGE) and method


@lru_cache(maxsize=1)
def numbers(grid: Grid) -> pd.DataFrame:
    rows: list[Score] = []
    for domain, tasks in grid.domains.items():
        for task in tasks:
            methods = [method for method in grid.plan.methods if grid.results(task, method)]
            values = {method: grid.values(NORMALIZED, method, [task]) for method in methods}
            rows += _scores(grid, domain, task, [task], values)
        rows += _scores(grid, domain, AVERAGE, *grid.common(grid.normalizable(tasks)))
    return frame(Score._fields, rows)


def _gain(grid: Grid, column: str, method: str, tasks: list[str]) -> tuple[float, float]:
    """Over the baseline, with its margin."""
    paired, (ours, base) = grid.pairs(column, method, grid.baseline, tasks)
    if method == grid.baseline or not tasks or paired != tasks:
        return nan, nan
    gain = statistics.effect(ours - base)
    return gain.value, gain.high - gain.value


def _scores(
    grid: Grid, domain: str, name: str, tasks: list[str], values: dict[str, Array]
) -> Iterator[Score]:
    methods = list(values)
    if not methods:
        return
    means = {method: float(estimate(values[method]).value) for method in methods}
    returns = {method: grid.values(RAW, method, tasks) for method in methods}
    raw_means = {m: nan if name == AVERAGE else float(np.nanmean(returns[m])) for m in methods}
    ranked, order = (values, means) if grid.normalizable(tasks) else (returns, raw_means)
    # A task on which every run of a method diverged drops out of the average, but still counts.
    planned = grid.normalizable(grid.domains[domain]) if name == AVERAGE else tasks
    diverged = {method: grid.diverged(planned, method) for method in methods}
    relevant = [t for t in planned if t in tasks or grid.diverged([t], *grid.plan.methods)]
    sound = [method for method in methods if not diverged[method]]
    best = max(sound or methods, key=lambda method: order[method])
    changes = [change for task in tasks for change in grid.plan.tasks[task].changes()]
    for method in methods:
        results = [result for task in tasks for result in grid.results(task, method)]
        behind = order[method] < order[best]
        least_gap = estimate(ranked[best] - ranked[method]).interval().low
        fair = not grid.diverged(planned, method, grid.baseline)
        gain, margin = _gain(grid, NORMALIZED, method, tasks if fair else [])
        raw, raw_margin = _gain(grid, RAW, method, tasks if fair and name != AVERAGE else [])
        yield Score(
            domain=domain,
            task=name,
            method=method,
            label=grid.labels[method],
            normalized_mean=means[method],
            normalized_deviation=std(values[method]),
            raw_mean=raw_means[method],
            raw_deviation=nan if name == AVERAGE else std(returns[method]),
            seeds=int(seed_counts(ranked[method]).min()),
            tasks=len(tasks),
            among_best=not diverged[method] and (not behind or least_gap <= 0),
            data_kind=grid.data_kind(tasks),
            capped=any(step_cap(result.run) for result in results),
            untested=not diverged[method] and behind and isnan(least_gap),
            code=" + ".join(code_versions(results)),
            data_changes=", ".join(dict.fromkeys(changes)),
            baseline=grid.baseline,
            paired_gain=gain,
            paired_gain_raw=raw,
            diverged=diverged[method],
            caveats=caveats.column(grid, relevant),
            gain_margin=margin,
            gain_raw_margin=raw_margin,
        )


def by_domain(scores: pd.DataFrame) -> Iterator[tuple[str, Scores]]:
    for domain, rows in scores.groupby("domain", sort=False):
        yield domain, {(row.task, row.method): Score(*row) for row in rows.itertuples(False)}


def shown(grid: Grid, planned: list[str]) -> tuple[list[str], list[str]]:
    """The tasks and the methods of a table: those with a score or a diverged run."""
    cells = [(t, m) for t in planned for m in grid.plan.methods]
    cells = [(t, m) for t, m in cells if grid.results(t, m) or grid.diverged([t], m)]
    tasks, methods = {task for task, _ in cells}, {method for _, method in cells}
    return [t for t in planned if t in tasks], [m for m in grid.plan.methods if m in methods]


def tables(grid: Grid, all_scores: pd.DataFrame) -> Iterator[Table]:
    for domain, scores in by_domain(all_scores):
        for make, raw in product((_score_table, _gain_table), (False, True)):
            yield from make(grid, domain, scores, raw)


def _score_table(grid: Grid, domain: str, scores: Scores, raw: bool) -> Iterator[Table]:
    family = FAMILIES[domain]
    every = grid.domains[domain]
    planned = every if raw else grid.normalizable(every)
    tasks, methods = shown(grid, planned)
    rows = []
    for task in tasks:
        data = data_text(grid, task) if raw else number(data_score(grid, task))
        cells = (cell(grid, scores, task, method, raw) for method in methods)
        rows.append([grid.task_label(task), seed_range(grid, task, methods), data, *cells])
    ranked_rows = tasks if raw else [*tasks, AVERAGE]
    notes = [MEAN, bold_note(scores, ranked_rows)]
    header = ["Task", "Seeds", "Data (clipped)" if family.clipped_rewards else "Data"]
    header += [grid.labels[method] for method in methods]
    if raw:
        notes += [data_note(domain), *reference_note(grid, domain)]
    else:
        expert = EXPERIMENTS[domain].expert if domain in EXPERIMENTS else "an expert"
        notes += [f"Random play is 0 and {expert} is 100.", *unnormalized_note(grid, every)]
        averaged, _ = grid.common(planned)
        if len(averaged) > 1:
            notes += average_note(grid, averaged)
            data = number(fmean(data_score(grid, task) for task in averaged))
            cells = (cell(grid, scores, AVERAGE, method) for method in methods)
            rows.append([average_name(averaged), "", data, *cells])
        if family.clipped_rewards:  # a sum of clipped rewards has no normalized score
            for row in (header, *rows):
                del row[2]
    if tasks:
        title = f"{family.title}: {'raw return' if raw else 'normalized score'}"
        name = f"{'raw' if raw else 'normalized'}-{domain}"
        below = len(rows) - len(tasks)
        context = context_note(grid, tasks, methods)
        table = frame(header, rows)
        yield Table(name, title, table, notes, context, summary_rows=below, on_page=False)


def _gain_table(grid: Grid, domain: str, scores: Scores, raw: bool) -> Iterator[Table]:
    """In normalized points, or in raw return for the tasks without reference scores."""
    planned = [task for task in grid.domains[domain] if raw != bool(grid.normalizable([task]))]
    known = [s for s in scores.values() if s.task in planned and not isnan(s.gain(raw).value)]
    tasks = list(dict.fromkeys(score.task for score in known))
    methods = [m for m in grid.plan.methods if any(s.method == m for s in known)]
    if not methods:
        return
    rows = [
        [grid.task_label(t)]
        + [_gain_cell(scores.get((t, m)), raw, grid.raw_digits(t) if raw else 1) for m in methods]
        for t in tasks
    ]
    unit = "raw return, since these tasks have no reference scores" if raw else "normalized points"
    notes = [f"Gains are in {unit}. {PAIRED}"]
    averaged, _ = grid.common(grid.normalizable(planned))
    if len(averaged) > 1:
        notes += average_note(grid, averaged)
        means = (_gain_cell(scores.get((AVERAGE, method))) for method in methods)
        rows.append([average_name(averaged), *means])
    kind = "raw gain" if raw else "gain"
    title = Label.of(f"{FAMILIES[domain].title}: {kind} over ", grid.baseline_label)
    cells = frame(["Task", *(grid.labels[method] for method in methods)], rows)
    name = f"raw-gain-{domain}" if raw else f"gain-{domain}"
    context = context_note(grid, tasks, [grid.baseline, *methods])
    yield Table(name, title, cells, notes, context, summary_rows=len(rows) - len(tasks))


def protocol_tables(grid: Grid, runs: pd.DataFrame) -> Iterator[Table]:
    """For a domain with clipped rewards, whose runs are evaluated in two ways."""
    protocols = {
        "headline": ("target", RAW),
        "consistent": ("consistent_target", "consistent_raw_return"),
    }
    runs = runs[runs["method"].isin(grid.plan.methods)]  # without the variants of a sweep
    for domain, planned in grid.domains.items():
        if runs.loc[runs["domain"] == domain, "consistent_target"].isna().all():
            continue
        tasks, methods = shown(grid, planned)
        rows = []
        for task in tasks:
            for protocol, (target, column) in protocols.items():
                asked = np.concatenate([grid.values(target, m, [task])[0] for m in methods])
                targets = dict.fromkeys(f"{x:g}".replace("-", "−") for x in asked if not isnan(x))
                if targets:
                    cells = (_protocol_cell(grid, column, task, method) for method in methods)
                    rows.append([grid.task_label(task), protocol, ", ".join(targets), *cells])
        notes = [
            "All scores are raw returns. The models learned from clipped rewards. The headline "
            "protocol still gives them a raw score as the target, and subtracts raw rewards from "
            "it. The consistent protocol asks for the data's best clipped return, and subtracts "
            "clipped rewards.",
        ]
        header = ["Task", "Protocol", "Target", *(grid.labels[method] for method in methods)]
        title = f"{FAMILIES[domain].title}: raw return under both protocols"
        context = context_note(grid, tasks, methods)
        table = frame(header, rows)
        yield Table(f"protocols-{domain}", title, table, notes, context, 2, group_columns=1)


def _protocol_cell(grid: Grid, column: str, task: str, method: str) -> str:
    mean, spread = statistics.mean_and_std(grid.values(column, method, [task]))
    return with_std(mean, spread, grid.raw_digits(task)) + diverged_mark(grid, task, method)


def diverged_mark(grid: Grid, task: str, method: str) -> str:
    return seeds_mark(0, 0, grid.diverged([task], method))


def cell(grid: Grid, scores: Scores, task: str, method: str, raw: bool = False) -> str:
    """With bold or †, and the number of seeds if another score in its row has more."""
    score = scores.get((task, method))
    if not score:
        return ABSENT + diverged_mark(grid, task, method)
    ranked = _is_ranked(scores, task)
    most = max(other.seeds for other in scores.values() if other.task == task)
    normalized = with_std(score.normalized_mean, score.normalized_deviation)
    text = raw_text(grid, score) if raw else normalized
    if ranked and score.untested:
        text += "†"
    text += seeds_mark(score.seeds, most, score.diverged)
    return Bold(text) if ranked and score.among_best else text


def raw_text(grid: Grid, score: Score) -> str:
    return with_std(score.raw_mean, score.raw_deviation, grid.raw_digits(score.task))


def _gain_cell(score: Score | None, raw: bool = False, digits: int = 1) -> str:
    return as_effect(score.gain(raw), digits) if score else ABSENT


def _is_ranked(scores: Scores, task: str) -> bool:
    """Whether the test puts any method below the best. If not, bold would mean nothing."""
    row = (score for score in scores.values() if score.task == task)
    return any(not (score.among_best or score.untested or score.diverged) for score in row)


def data_text(grid: Grid, task: str) -> str:
    return number(_data_return(grid, task), grid.raw_digits(task))


def _data_return(grid: Grid, task: str) -> float:
    if grid.environment(task).family.repeated_rewards:
        return nan
    return next((result.data.return_mean for result in grid.results(task)), nan)


def data_score(grid: Grid, task: str) -> float:
    """A sum of clipped rewards has no normalized score."""
    if grid.environment(task).clipped_rewards:
        return nan
    return normalized_score(grid.plan.tasks[task].env, _data_return(grid, task))


def seed_range(grid: Grid, task: str, methods: list[str]) -> str:
    """How many seeds a row's scores have. Empty cells do not count: "0–2" reads as three seeds."""
    counts = [len(grid.results(task, method)) for method in methods]
    return wording.span([count for count in counts if count] or [0])


def average_name(tasks: list[str]) -> str:
    return f"{AVERAGE} of {wording.counted(len(tasks), 'task')}"


def bold_note(scores: Scores, rows: list[str]) -> str:
    ranked = [s for s in scores.values() if s.task in rows and _is_ranked(scores, s.task)]
    if any(score.untested for score in ranked):
        return f"{BOLD} {UNTESTED}"
    return BOLD if ranked else NO_BOLD


def data_note(domain: str) -> str:
    if FAMILIES[domain].repeated_rewards:
        return "Data has no score, because the files pay for every step at the goal."
    note = "Data is the mean return of the dataset's episodes"
    if FAMILIES[domain].clipped_rewards:
        note += ", with rewards clipped to ±1, unlike the scores"
    return f"{note}."


def reference_note(grid: Grid, domain: str) -> list[str]:
    scales = {}
    for task in grid.normalizable(grid.domains[domain]):
        env = grid.environment(task)
        digits = max(2, grid.raw_digits(task))
        ends = (number(end, digits) for end in (env.random_return, env.expert_return))
        scales[task if env.is_custom else grid.plan.tasks[task].env] = " and ".join(ends)
    listed = "; ".join(f"{name} {ends}" for name, ends in scales.items())
    source = FAMILIES[domain].references_from
    note = f"These returns, from {source}, are normalized to 0 and 100: {listed}."
    return [note] if scales else []
