"""The score of every run, and the tables of each domain."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from math import isnan, nan
from statistics import fmean

import numpy as np

from condt.report.formats import ABSENT, Bold, Table, counted, csv, number, span, spread
from condt.report.grid import BASELINE, DOMAINS, Grid, Measure, Scored, cap, normalized, raw
from condt.report.statistics import NEAR_ZERO, clear_of_zero, deviation, estimate, seed_counts
from condt.spec.environments import Domain, environment, normalized_score

AVERAGE = "Average"  # no task can have this name, since theirs are in lower case
DATA_KINDS = {
    "official": "official data",
    "mixture": "our approximation of the paper's mixtures",
    "sample": "small samples of official data",
    "local": "local data",
    "collected": "data collected from bundled policies",
}
RUN_COLUMNS = (
    *("task", "method", "seed", "raw_return", "normalized_score", "label", "domain", "env"),
    *("episodes", "target", "capped_at", "consistent_raw_return", "consistent_target"),
    *("data_kind", "data_description", "data_return_mean", "data_rewards", "data_digest"),
    *("parameters", "training_seconds", "evaluation_seconds", "device", "result"),
)


@dataclass(frozen=True)
class Score:
    """One method on one task, or on average over several. NaN stands for what is undefined."""

    domain: Domain
    task: str
    method: str
    label: str
    normalized_mean: float
    normalized_deviation: float
    raw_mean: float
    raw_deviation: float
    seeds: int  # of an average, the fewest on any task
    tasks: int
    gain_points: float
    gain_percent: float
    among_best: bool
    data_kind: str
    capped: bool


def consistent(result: Scored) -> float:
    episodes = result.evaluation.consistent
    return episodes.mean_return if episodes else nan


def runs_csv(grid: Grid) -> str:
    def row(result: Scored) -> tuple[object, ...]:
        run, evaluation = result.run, result.evaluation
        return (
            *(run.task, run.method, run.seed, raw(result), normalized(result)),
            *(grid.labels[run.method], run.environment.domain, run.env),
            *(len(evaluation.final.returns), evaluation.final.target, cap(run), consistent(result)),
            evaluation.consistent and evaluation.consistent.target,
            *(run.dataset.kind, run.dataset.description, result.data.return_mean),
            *("clipped" if run.environment.discrete else "raw", result.data.digest),
            *(result.training.parameters, result.training.seconds, evaluation.seconds),
            *(result.training.machine.device, f"{run.result_key}.json"),
        )

    return csv(RUN_COLUMNS, map(row, grid.scored))


def scores_csv(grid: Grid) -> str:
    scores = (score for domain in grid.domains for score in _scores(grid, domain).values())
    return csv(list(Score.__annotations__), map(astuple, scores))


def _scores(grid: Grid, domain: Domain) -> dict[tuple[str, str], Score]:
    rows = {
        task: ([method for method in grid.plan.methods if grid.cell(task, method)], [task])
        for task in grid.domains[domain]
    } | {AVERAGE: grid.common(grid.domains[domain])}
    return {
        (name, score.method): score
        for name, (methods, tasks) in rows.items()
        if methods
        for score in _row(grid, domain, name, methods, tasks)
    }


def _row(
    grid: Grid, domain: Domain, name: str, methods: list[str], tasks: list[str]
) -> Iterator[Score]:
    values = {method: grid.values(normalized, method, tasks) for method in methods}
    means = {method: float(estimate(values[method]).value) for method in methods}
    best = max(methods, key=means.__getitem__)
    base = means.get(BASELINE, nan)
    has_percent = BASELINE in values and clear_of_zero(values[BASELINE])
    for method in methods:
        runs = [result.run for task in tasks for result in grid.cell(task, method)]
        returns = grid.values(raw, method, tasks)
        yield Score(
            domain=domain,
            task=name,
            method=method,
            label=grid.labels[method],
            normalized_mean=means[method],
            normalized_deviation=deviation(values[method]),
            raw_mean=nan if name == AVERAGE else float(np.nanmean(returns)),
            raw_deviation=nan if name == AVERAGE else deviation(returns),
            seeds=int(seed_counts(returns).min()),
            tasks=len(tasks),
            gain_points=means[method] - base,
            gain_percent=100 * (means[method] / base - 1) if has_percent else nan,
            among_best=not estimate(values[best] - values[method]).interval().low > 0,
            data_kind=" and ".join(dict.fromkeys(run.dataset.kind for run in runs)),
            capped=any(map(cap, runs)),
        )


def domain_tables(grid: Grid, domain: Domain) -> Iterator[Table]:
    scores = _scores(grid, domain)
    yield _normalized_table(grid, domain, scores)
    yield _raw_table(grid, domain, scores)
    tasks = grid.domains[domain]
    if any(result.evaluation.consistent for task in tasks for result in grid.on(task)):
        yield _consistent_table(grid, domain)
    gains = (score.gain_points for score in scores.values() if score.method != BASELINE)
    if len(tasks) > 1 and not all(map(isnan, gains)):
        yield _gain_table(grid, domain, scores)


def basis(grid: Grid, tasks: list[str]) -> str:
    """What every table and figure must say of the scores on these tasks."""
    runs = [run for run in grid.plan.runs if run.task in tasks]
    kinds = dict.fromkeys(DATA_KINDS[run.dataset.kind] for run in runs)
    sentences = [f"Suite {grid.plan.request.suite}, on {' and '.join(kinds)}."]
    if caps := dict.fromkeys(f"{run.task} at {cap(run)} steps" for run in runs if cap(run)):
        sentences.append(
            f"Episodes are capped ({', '.join(caps)}), so those scores are not comparable with "
            "full episodes."
        )
    if gaps := Counter(problem.kind for problem in grid.unscored(tasks, list(grid.plan.methods))):
        counts = ", ".join(f"{count} {kind}" for kind, count in gaps.items())
        sentences.append(f"Runs left out: {counts}; problems.csv names them.")
    mixed = (p.run for p in grid.problems if p.kind == "mixed version" and p.scored)
    if count := len({str(run) for run in mixed if run.task in tasks}):
        sentences.append(f"Runs of mixed version that count: {count}; problems.csv names them.")
    return " ".join(sentences)


def raw_digits(grid: Grid, task: str) -> int:
    facts = environment(grid.plan.tasks[task].env)
    return 0 if facts.expert_return - facts.random_return > 1000 else 1


def _short(grid: Grid, score: Score) -> str:
    """The count of seeds, beside a mean that has fewer than another in its table."""
    tasks = grid.domains[score.domain]
    most = max(len(grid.cell(task, method)) for task in tasks for method in grid.plan.methods)
    return f" (n={score.seeds})" if score.seeds < most else ""


def _gain(score: Score | None) -> str:
    if score is None or score.method == BASELINE:
        return ABSENT
    percent = "" if isnan(score.gain_percent) else f" ({number(score.gain_percent, sign='+')}%)"
    return number(score.gain_points, sign="+") + percent


def _data_mean(grid: Grid, task: str) -> float:
    return next((result.data.return_mean for result in grid.on(task)), nan)


def _seeds(grid: Grid, task: str) -> str:
    return span(len(grid.cell(task, method)) for method in grid.methods([task]))


def _normalized_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)

    def cell(task: str, method: str) -> str:
        if (score := scores.get((task, method))) is None:
            return ABSENT
        text = spread(score.normalized_mean, score.normalized_deviation) + _short(grid, score)
        return Bold(text) if score.among_best else text

    # Atari's data holds clipped rewards, which have no normalized score.
    data = {
        task: nan if domain == "atari" else normalized_score(spec.env, _data_mean(grid, task))
        for task, spec in grid.plan.tasks.items()
    }
    rows = [
        [task, _seeds(grid, task), number(data[task]), *(cell(task, m) for m in methods)]
        for task in tasks
    ]
    notes = [
        basis(grid, tasks),
        "The last model at the target fixed in advance: mean ± deviation over training seeds. "
        f"Random play is 0 and {'a human' if domain == 'atari' else 'an expert'} is 100.",
        "Bold marks the best mean, and all that a paired t-test at 5% cannot tell apart from it.",
    ]
    summary = []
    if averaged := grid.common(tasks)[1]:
        name = f"{AVERAGE} of {counted(len(averaged), 'task')}"
        data_mean = number(fmean(data[task] for task in averaged))
        if len(tasks) > 1:
            summary.append([name, "", data_mean, *(cell(AVERAGE, method) for method in methods)])
        if (AVERAGE, BASELINE) in scores:
            gains = (_gain(scores.get((AVERAGE, method))) for method in methods)
            summary.append([f"Gain over {grid.labels[BASELINE]}", "", "", *gains])
        if lacking := [task for task in tasks if task not in averaged]:
            notes.append(f"The average leaves out what some method lacks: {', '.join(lacking)}.")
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
        text = spread(score.raw_mean, score.raw_deviation, raw_digits(grid, task))
        return (Bold if score.among_best else str)(text + _short(grid, score))

    rows = [
        [task, _seeds(grid, task), number(_data_mean(grid, task), raw_digits(grid, task))]
        + [cell(task, method) for method in methods]
        for task in tasks
    ]
    names = dict.fromkeys(grid.plan.tasks[task].env for task in tasks)
    constants = "; ".join(
        f"{name} {number(facts.random_return, 2)} and {number(facts.expert_return, 2)}"
        for name, facts in ((name, environment(name)) for name in names)
    )
    notes = [
        basis(grid, tasks),
        "Mean ± deviation over training seeds; bold as for the normalized scores. Data is the mean "
        "return of the dataset's episodes"
        + (", with rewards clipped to ±1, unlike the scores." if domain == "atari" else "."),
        f"The returns that are normalized to 0 and 100, from "
        f"{'Dopamine' if domain == 'atari' else 'D4RL'}: {constants}.",
    ]
    data = "Data (clipped)" if domain == "atari" else "Data"
    header = ["Task", "Seeds", data, *(grid.labels[method] for method in methods)]
    return Table(f"{DOMAINS[domain]}: raw return", header, rows, notes)


def _summarised(grid: Grid, measure: Measure, task: str, method: str, digits: int) -> str:
    values = grid.values(measure, method, [task])
    return spread(float(estimate(values).value), deviation(values), digits)


def _consistent_table(grid: Grid, domain: Domain) -> Table:
    tasks = grid.domains[domain]
    methods = grid.methods(tasks)
    rows = []
    for task in tasks:
        digits = raw_digits(grid, task)
        for protocol, measure, episodes in (
            ("headline", raw, [result.evaluation.final for result in grid.on(task)]),
            ("consistent", consistent, [result.evaluation.consistent for result in grid.on(task)]),
        ):
            if targets := dict.fromkeys(f"{e.target:g}".replace("-", "−") for e in episodes if e):
                cells = (_summarised(grid, measure, task, method, digits) for method in methods)
                rows.append([task, protocol, ", ".join(targets), *cells])
    notes = [
        basis(grid, tasks),
        "Both rows are raw returns. The headline asks for a raw score and subtracts raw rewards, "
        "although the model learned from clipped ones. The consistent protocol asks for the data's "
        "best clipped return and subtracts clipped rewards.",
    ]
    header = ["Task", "Protocol", "Target", *(grid.labels[method] for method in methods)]
    return Table(
        f"{DOMAINS[domain]}: raw return under both protocols", header, rows, notes, words=2
    )


def _gain_table(grid: Grid, domain: Domain, scores: dict[tuple[str, str], Score]) -> Table:
    tasks = grid.domains[domain]
    methods = [method for method in grid.methods(tasks) if method != BASELINE]
    rows = [[task, *(_gain(scores.get((task, m))) for m in methods)] for task in tasks]
    baseline = grid.labels[BASELINE]
    notes = [
        basis(grid, tasks),
        f"Differences of mean normalized scores. No percentage is given where {baseline} scores "
        f"below {NEAR_ZERO:g}, or within two standard errors of zero.",
    ]
    header = ["Task", *(grid.labels[method] for method in methods)]
    return Table(f"{DOMAINS[domain]}: gain over {baseline}", header, rows, notes)
