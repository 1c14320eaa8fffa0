"""The tables of each domain's scores."""

from collections.abc import Iterator
from functools import partial
from math import isnan, nan
from statistics import fmean

from condt.envs.environment import FAMILIES, environment, normalized_score
from condt.report.analysis.grid import DOMAINS, Grid, raw
from condt.report.analysis.scores import AVERAGE, Score, Scores, consistent
from condt.report.analysis.statistics import NEAR_ZERO, mean_and_std
from condt.report.analysis.wording import ABSENT, bounded, counted, number, span, spread
from condt.report.tables.formats import Bold, Table
from condt.report.tables.notes import context_note, far_targets, left_raw

BOLD = "Bold marks the best mean, and all that a paired t-test at 5% cannot tell apart from it."
UNTESTED = "† Too few pairs of runs for that test, so the gap to the best may be noise."
PAIRED = "paired by seed, with 95% t intervals that are not corrected for the many comparisons."

_table = partial(Table, csv="scores.csv")


def domain_tables(grid: Grid, domain: str, scores: Scores) -> Iterator[Table]:
    tasks = grid.domains[domain]
    if referenced := grid.referenced(tasks):
        yield _normalized_table(grid, domain, scores)
    yield _raw_table(grid, domain, scores)
    if any(result.evaluation.consistent for task in tasks for result in grid.on(task)):
        yield _consistent_table(grid, domain)
    compared = {score.task for score in scores.values() if not isnan(score.raw_gain.value)}
    if compared.intersection(referenced):
        yield _gain_table(grid, domain, scores)
    if compared.difference(referenced):
        yield _raw_gain_table(grid, domain, scores)


def _marked(grid: Grid, score: Score, text: str) -> str:
    """With its rank, and its count of seeds if that is fewer than another's in its table."""
    tasks = grid.domains[score.domain]
    most = max(len(grid.cell(task, method)) for task in tasks for method in grid.plan.methods)
    text += "†" * score.untested + f" (n={score.seeds})" * (score.seeds < most)
    return Bold(text) if score.among_best else text


def normalized_cell(grid: Grid, score: Score | None) -> str:
    if score is None:
        return ABSENT
    return _marked(grid, score, spread(score.normalized_mean, score.normalized_std))


def raw_spread(grid: Grid, score: Score) -> str:
    return spread(score.raw_mean, score.raw_std, grid.raw_digits(score.task))


def raw_cell(grid: Grid, score: Score | None) -> str:
    return _marked(grid, score, raw_spread(grid, score)) if score else ABSENT


def _gain_cell(score: Score | None) -> str:
    return bounded(score.gain, sign="+") if score else ABSENT


def marks(rows: list[list[str]]) -> str:
    return BOLD + f" {UNTESTED}" * any("†" in cell for row in rows for cell in row)


def data_return(grid: Grid, task: str) -> float:
    return next((result.data.return_mean for result in grid.on(task)), nan)


def data_score(grid: Grid, task: str) -> float:
    """Atari's data holds clipped rewards, which have no normalized score."""
    env = grid.plan.tasks[task].env
    clipped = environment(env).clipped_rewards
    return nan if clipped else normalized_score(env, data_return(grid, task))


def data_note(domain: str) -> str:
    clipped = ", with rewards clipped to ±1, unlike the scores" * (FAMILIES[domain].clipped_rewards)
    return f"Data is the mean return of the dataset's episodes{clipped}."


def seed_range(grid: Grid, task: str, methods: list[str]) -> str:
    """How many seeds a row's scores have. With its empty cells, "0–2" would read as three seeds."""
    return span([len(cell) for method in methods if (cell := grid.cell(task, method))] or [0])


def average_name(tasks: list[str]) -> str:
    return f"{AVERAGE} of {counted(len(tasks), 'task')}"


def average_note(grid: Grid, planned: list[str]) -> list[str]:
    tasks = grid.referenced(planned)
    averaged = grid.common(tasks)[1]
    lacking = ", ".join(task for task in tasks if task not in averaged)
    return [f"The average leaves out what some method lacks: {lacking}."] * bool(
        averaged and lacking
    )


def constants(grid: Grid, domain: str) -> list[str]:
    scales = {}
    for task in grid.referenced(grid.domains[domain]):
        facts = environment(env := grid.plan.tasks[task].env)
        digits = max(2, grid.raw_digits(task))
        ends = (number(end, digits) for end in (facts.random_return, facts.expert_return))
        scales[task if domain == "custom" else env] = " and ".join(ends)
    listed = "; ".join(f"{name} {ends}" for name, ends in scales.items())
    source = FAMILIES[domain].references_from
    note = f"The returns that are normalized to 0 and 100, from {source}: {listed}."
    return [note] if scales else []


def _normalized_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.referenced(grid.domains[domain])
    methods = grid.methods(tasks)

    def cells(task: str) -> list[str]:
        return [normalized_cell(grid, scores.get((task, method))) for method in methods]

    rows = [
        [grid.task_label(t), seed_range(grid, t, methods), number(data_score(grid, t)), *cells(t)]
        for t in tasks
    ]
    notes = [
        context_note(grid, tasks),
        "The last model at the target fixed in advance: mean ± deviation over training seeds. "
        f"Random play is 0 and {'a human' if domain == 'atari' else 'an expert'} is 100.",
        *left_raw(grid, grid.domains[domain]),
        *average_note(grid, tasks),
    ]
    summary = []
    if (averaged := grid.common(tasks)[1]) and len(tasks) > 1:
        data = number(fmean(data_score(grid, task) for task in averaged))
        summary.append([average_name(averaged), "", data, *cells(AVERAGE)])
    gains = [_gain_cell(scores.get((AVERAGE, method))) for method in methods]
    if set(gains) != {ABSENT}:
        summary.append([grid.baseline_label.amid("Gain over "), "", "", *gains])
        notes.append(f"Gains are {PAIRED}")
    notes.insert(2, marks(rows + summary))
    header = ["Task", "Seeds", "Data", *(grid.labels[method] for method in methods)]
    if FAMILIES[domain].clipped_rewards:
        for row in (header, *rows, *summary):
            del row[2]
    title = f"{DOMAINS[domain]}: normalized score"
    return _table(title, header, rows, notes, summary, kind="normalized", part=domain)


def _raw_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)
    rows = [
        [grid.task_label(task), seed_range(grid, task, methods)]
        + [number(data_return(grid, task), grid.raw_digits(task))]
        + [raw_cell(grid, scores.get((task, method))) for method in methods]
        for task in tasks
    ]
    notes = [
        context_note(grid, tasks),
        f"Mean ± deviation over training seeds. {data_note(domain)}",
        marks(rows),
        *constants(grid, domain),
        *far_targets(grid, tasks),
    ]
    data = "Data (clipped)" if FAMILIES[domain].clipped_rewards else "Data"
    header = ["Task", "Seeds", data, *(grid.labels[method] for method in methods)]
    return _table(f"{DOMAINS[domain]}: raw return", header, rows, notes, kind="raw", part=domain)


def _consistent_table(grid: Grid, domain: str) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)
    rows = []
    for task in tasks:
        for protocol, measure, episodes in (
            ("headline", raw, [result.evaluation.final for result in grid.on(task)]),
            ("consistent", consistent, [result.evaluation.consistent for result in grid.on(task)]),
        ):
            if targets := dict.fromkeys(f"{e.target:g}".replace("-", "−") for e in episodes if e):
                values = (grid.values(measure, method, [task]) for method in methods)
                cells = (spread(*mean_and_std(one), grid.raw_digits(task)) for one in values)
                rows.append([grid.task_label(task), protocol, ", ".join(targets), *cells])
    notes = [
        context_note(grid, tasks),
        "Both rows are raw returns. The headline asks for a raw score and subtracts raw rewards, "
        "although the model learned from clipped ones. The consistent protocol asks for the data's "
        "best clipped return and subtracts clipped rewards.",
    ]
    header = ["Task", "Protocol", "Target", *(grid.labels[method] for method in methods)]
    title = f"{DOMAINS[domain]}: raw return under both protocols"
    return Table(
        title, header, rows, notes, words=2, groups=1, kind="protocols", part=domain, csv="runs.csv"
    )


def _gain_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = grid.referenced(grid.domains[domain])
    paired = [key for key, score in scores.items() if not isnan(score.paired_gain)]
    methods = [method for method in grid.methods(tasks) if method in {m for _, m in paired}]
    rows = [
        [grid.task_label(task), *(_gain_cell(scores.get((task, m))) for m in methods)]
        for task in tasks
        if task in dict(paired)
    ]
    means = [scores.get((AVERAGE, method)) for method in methods]
    summary = []
    if averaged := grid.common(tasks)[1]:
        if len(tasks) > 1:
            summary.append([average_name(averaged), *map(_gain_cell, means)])
        percents = (mean.paired_gain_percent if mean else nan for mean in means)
        summary.append(["In percent", *(number(one, sign="+", unit="%") for one in percents)])
    notes = [context_note(grid, tasks), f"Normalized points, {PAIRED}", *average_note(grid, tasks)]
    if any(mean and isnan(mean.paired_gain_percent) for mean in means):
        notes.append(
            f"No percentage is given where {grid.baseline_label} scores below {NEAR_ZERO:g}, or "
            "within two standard errors of zero."
        )
    title = grid.baseline_label.amid(f"{DOMAINS[domain]}: gain over ")
    header = ["Task", *(grid.labels[method] for method in methods)]
    return _table(title, header, rows, notes, summary, kind="gain", part=domain)


def _raw_gain_table(grid: Grid, domain: str, scores: Scores) -> Table:
    tasks = [task for task in grid.domains[domain] if not grid.referenced([task])]
    methods = [method for method in grid.methods(tasks) if method != grid.baseline]

    def cell(task: str, method: str) -> str:
        score = scores.get((task, method))
        return bounded(score.raw_gain, grid.raw_digits(task), "+") if score else ABSENT

    rows = [[grid.task_label(task), *(cell(task, m) for m in methods)] for task in tasks]
    notes = [
        context_note(grid, tasks),
        f"Raw returns, {PAIRED} These tasks have no reference scores, so they enter no average.",
    ]
    title = grid.baseline_label.amid(f"{DOMAINS[domain]}: raw gain over ")
    header = ["Task", *(grid.labels[method] for method in methods)]
    return _table(title, header, rows, notes, kind="raw-gain", part=domain)
