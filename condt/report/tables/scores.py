"""The tables of each domain's scores."""

from collections.abc import Iterator
from math import isnan, nan
from statistics import fmean

from condt.report.analysis.grid import DOMAINS, Grid, Measure, raw
from condt.report.analysis.scores import AVERAGE, Score, consistent, domain_scores
from condt.report.analysis.statistics import NEAR_ZERO, mean_and_std
from condt.report.analysis.wording import ABSENT, bounded, counted, number, span, spread
from condt.report.tables.formats import Bold, Table
from condt.report.tables.notes import context_note, far_targets, left_raw
from condt.spec.environments import Domain, environment, normalized_score

BOLD = "Bold marks the best mean, and all that a paired t-test at 5% cannot tell apart from it."
UNTESTED = "† Too few pairs of runs for that test, so the gap to the best may be noise."
PAIRED = "paired by seed, with 95% t intervals that are not corrected for the many comparisons."
REFERENCES_FROM = {"gym": "D4RL", "adroit": "D4RL", "atari": "Dopamine", "custom": "the task files"}


def domain_tables(grid: Grid, domain: Domain) -> Iterator[Table]:
    scores = domain_scores(grid, domain)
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


def _marks(rows: list[list[str]]) -> str:
    return BOLD + f" {UNTESTED}" * any("†" in cell for row in rows for cell in row)


def _gain(score: Score | None) -> str:
    return bounded(score.gain, sign="+") if score else ABSENT


def _data_mean(grid: Grid, task: str) -> float:
    return next((result.data.return_mean for result in grid.on(task)), nan)


def _seeds(grid: Grid, task: str) -> str:
    return span(len(grid.cell(task, method)) for method in grid.methods([task]))


def _normalized_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
    tasks = grid.referenced(grid.domains[domain])
    methods = grid.methods(tasks)

    def cell(task: str, method: str) -> str:
        if (score := scores.get((task, method))) is None:
            return ABSENT
        return _marked(grid, score, spread(score.normalized_mean, score.normalized_std))

    # Atari's data holds clipped rewards, which have no normalized score.
    data = {
        task: nan if domain == "atari" else normalized_score(spec.env, _data_mean(grid, task))
        for task, spec in grid.plan.tasks.items()
    }
    rows = [
        [
            grid.task_label(task),
            _seeds(grid, task),
            number(data[task]),
            *(cell(task, m) for m in methods),
        ]
        for task in tasks
    ]
    notes = [
        context_note(grid, tasks),
        "The last model at the target fixed in advance: mean ± deviation over training seeds. "
        f"Random play is 0 and {'a human' if domain == 'atari' else 'an expert'} is 100.",
        *left_raw(grid, grid.domains[domain]),
    ]
    summary = []
    if averaged := grid.common(tasks)[1]:
        name = f"{AVERAGE} of {counted(len(averaged), 'task')}"
        data_mean = number(fmean(data[task] for task in averaged))
        if len(tasks) > 1:
            summary.append([name, "", data_mean, *(cell(AVERAGE, method) for method in methods)])
        if (AVERAGE, grid.baseline) in scores and len(methods) > 1:
            gains = (_gain(scores.get((AVERAGE, method))) for method in methods)
            summary.append([f"Gain over {grid.baseline_label}", "", "", *gains])
            notes.append(f"Gains are {PAIRED}")
        if lacking := [task for task in tasks if task not in averaged]:
            notes.append(f"The average leaves out what some method lacks: {', '.join(lacking)}.")
    notes.insert(2, _marks(rows + summary))
    header = ["Task", "Seeds", "Data", *(grid.labels[method] for method in methods)]
    if domain == "atari":
        for row in (header, *rows, *summary):
            del row[2]
    return Table(f"{DOMAINS[domain]}: normalized score", header, rows, notes, summary)


def _raw_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)

    def cell(task: str, method: str) -> str:
        if (score := scores.get((task, method))) is None:
            return ABSENT
        text = spread(score.raw_mean, score.raw_std, grid.raw_digits(task))
        return _marked(grid, score, text)

    rows = [
        [
            grid.task_label(task),
            _seeds(grid, task),
            number(_data_mean(grid, task), grid.raw_digits(task)),
        ]
        + [cell(task, method) for method in methods]
        for task in tasks
    ]
    notes = [
        context_note(grid, tasks),
        "Mean ± deviation over training seeds. Data is the mean return of the dataset's episodes"
        + (", with rewards clipped to ±1, unlike the scores." if domain == "atari" else "."),
        _marks(rows),
        *_constants(grid, domain),
        *far_targets(grid, tasks),
    ]
    data = "Data (clipped)" if domain == "atari" else "Data"
    header = ["Task", "Seeds", data, *(grid.labels[method] for method in methods)]
    return Table(f"{DOMAINS[domain]}: raw return", header, rows, notes)


def _constants(grid: Grid, domain: Domain) -> list[str]:
    scales = {}
    for task in grid.referenced(grid.domains[domain]):
        facts = environment(env := grid.plan.tasks[task].env)
        digits = max(2, grid.raw_digits(task))
        ends = (number(end, digits) for end in (facts.random_return, facts.expert_return))
        scales[task if domain == "custom" else env] = " and ".join(ends)
    listed = "; ".join(f"{name} {ends}" for name, ends in scales.items())
    note = (
        f"The returns that are normalized to 0 and 100, from {REFERENCES_FROM[domain]}: {listed}."
    )
    return [note] if scales else []


def _summarised(grid: Grid, measure: Measure, task: str, method: str, digits: int) -> str:
    values = grid.values(measure, method, [task])
    return spread(*mean_and_std(values), digits)


def _consistent_table(grid: Grid, domain: Domain) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)
    rows = []
    for task in tasks:
        digits = grid.raw_digits(task)
        for protocol, measure, episodes in (
            ("headline", raw, [result.evaluation.final for result in grid.on(task)]),
            ("consistent", consistent, [result.evaluation.consistent for result in grid.on(task)]),
        ):
            if targets := dict.fromkeys(f"{e.target:g}".replace("-", "−") for e in episodes if e):
                cells = (_summarised(grid, measure, task, method, digits) for method in methods)
                rows.append([grid.task_label(task), protocol, ", ".join(targets), *cells])
    notes = [
        context_note(grid, tasks),
        "Both rows are raw returns. The headline asks for a raw score and subtracts raw rewards, "
        "although the model learned from clipped ones. The consistent protocol asks for the data's "
        "best clipped return and subtracts clipped rewards.",
    ]
    header = ["Task", "Protocol", "Target", *(grid.labels[method] for method in methods)]
    return Table(
        f"{DOMAINS[domain]}: raw return under both protocols", header, rows, notes, words=2
    )


def _gain_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
    tasks = grid.referenced(grid.domains[domain])
    methods = [method for method in grid.methods(tasks) if method != grid.baseline]
    rows = [[grid.task_label(t), *(_gain(scores.get((t, m))) for m in methods)] for t in tasks]
    means = [scores.get((AVERAGE, method)) for method in methods]
    percents = [number(s.paired_gain_percent if s else nan, sign="+", unit="%") for s in means]
    summary = []
    if averaged := grid.common(tasks)[1]:
        if len(tasks) > 1:
            summary.append([f"{AVERAGE} of {counted(len(averaged), 'task')}", *map(_gain, means)])
        summary.append(["In percent", *percents])
    notes = [context_note(grid, tasks), f"Normalized points, {PAIRED}"]
    if summary and any(s and isnan(s.paired_gain_percent) for s in means):
        notes.append(
            f"No percentage is given where {grid.baseline_label} scores below {NEAR_ZERO:g}, or "
            "within two standard errors of zero."
        )
    title = f"{DOMAINS[domain]}: gain over {grid.baseline_label}"
    return Table(title, ["Task", *(grid.labels[m] for m in methods)], rows, notes, summary)


def _raw_gain_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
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
    title = f"{DOMAINS[domain]}: raw gain over {grid.baseline_label}"
    return Table(title, ["Task", *(grid.labels[method] for method in methods)], rows, notes)
