"""The page's own tables: scores whose cells expand to show their runs, and each task's settings."""

import json
from collections.abc import Iterator
from math import isnan

from condt.config.values import usual_name
from condt.envs.environment import FAMILIES
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.notes import average_note, context_note
from condt.report.analysis.wording import ABSENT, number
from condt.report.table import Table, frame
from condt.report.topics import scores as topic
from condt.report.topics.frames import flat_settings
from condt.report.topics.scores import AVERAGE, Scores


class Cell(str):
    """A score above its raw return. As text it is the longer line, which sets its width."""

    score: str
    raw: str
    task: str
    seeds: list[tuple[int, str, str]]  # each with its score and its raw return, shown on a click
    settings: dict[str, str]  # the main ones


def _cell(score: str, raw: str = "", task: str = "") -> Cell:
    cell = Cell(max(score, raw, key=len))
    cell.score = score
    cell.raw = raw
    cell.task = task
    cell.seeds = []
    cell.settings = {}
    return cell


def score_tables(grid: Grid) -> Iterator[tuple[Table, dict[str, str]]]:
    """A table for each domain, with its links to files."""
    for domain, scores in topic.by_domain(topic.numbers(grid)):
        tasks, _ = topic.shown(grid, grid.domains[domain])
        kinds = ["normalized", "raw"] if grid.normalizable(tasks) else ["raw"]
        table = _score_table(grid, domain, scores)
        links = {f"LaTeX, {kind}": f"tables/{kind}-{table.slug}.tex" for kind in kinds}
        yield table, links | {"CSV": "scores.csv", "CSV of runs": "runs.csv"}


def _score_table(grid: Grid, domain: str, scores: Scores) -> Table:
    planned = grid.domains[domain]
    tasks, methods = topic.shown(grid, planned)
    rows = [
        [grid.task_label(task)]
        + [_score_cell(grid, scores, task, method) for method in methods]
        + [_data_cell(grid, task), topic.seed_range(grid, task, methods)]
        for task in tasks
    ]
    averaged, _ = grid.common(grid.normalizable(planned))
    has_average = len(averaged) > 1
    if has_average:
        means = (topic.cell(grid, scores, AVERAGE, m) for m in methods)
        rows.append([topic.average_name(averaged), *means, "", ""])
    notes = [topic.MEAN]
    if grid.normalizable(tasks):
        notes.append("A cell has the normalized score above the raw return.")
    if grid.normalizable(tasks) != tasks:
        notes.append("A task without reference scores has only its raw return.")
    notes += [
        topic.data_note(domain),
        topic.bold_note(scores, [*tasks, AVERAGE] if has_average else tasks),
        *topic.reference_note(grid, domain),
        *(average_note(grid, averaged) if has_average else ()),
    ]
    cells = frame(["Task", *(grid.labels[method] for method in methods), "Data", "Seeds"], rows)
    context = context_note(grid, tasks, methods)
    title = FAMILIES[domain].title
    return Table(domain, title, cells, notes, context, summary_rows=int(has_average))


def _data_cell(grid: Grid, task: str) -> str:
    score = topic.data_score(grid, task)
    mean = topic.data_text(grid, task)
    if not grid.normalizable([task]) or grid.environment(task).family.repeated_rewards:
        return mean
    return _cell(number(score), f"{mean} clipped" if isnan(score) else mean)


def _score_cell(grid: Grid, scores: Scores, task: str, method: str) -> str:
    score = scores.get((task, method))
    if not score:
        return topic.cell(grid, scores, task, method)
    raw_only = not grid.normalizable([task])
    below = "" if raw_only else topic.raw_text(grid, score)
    cell = _cell(topic.cell(grid, scores, task, method, raw_only), below, task)
    [returns], [normalized] = (grid.values(c, method, [task]) for c in (RAW, NORMALIZED))
    for seed, value, points in zip(grid.plan.seeds, returns, normalized, strict=True):
        if not isnan(value):
            raw = number(value, grid.raw_digits(task))
            cell.seeds.append((seed, raw, "") if isnan(points) else (seed, number(points), raw))
    values = flat_settings(grid.results(task, method)[0].run.settings)
    main = ["training.rate", *(grid.plan.tuning.grid if grid.plan.tuning else ())]
    cell.settings = {usual_name(name): _as_yaml(values[name]) for name in main if name in values}
    return cell


def _as_yaml(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def settings_tables(grid: Grid) -> Iterator[tuple[str, Table]]:
    """For each task, the settings in which its methods differ. A note has the rest."""
    for task in grid.scored_tasks:
        flat = {r.run.method: flat_settings(r.run.settings) for r in grid.results(task)}
        differing = []
        shared = []
        for name in dict.fromkeys(name for values in flat.values() for name in values):
            texts = {m: _as_yaml(values[name]) for m, values in flat.items() if name in values}
            distinct = set(texts.values())
            if len(distinct) > 1:
                row = [texts.get(method, ABSENT) for method in flat]
                differing.append([usual_name(name), *row])
            else:
                shared.append(f"{usual_name(name)}={distinct.pop()}")
        cells = frame(["Setting", *(grid.labels[method] for method in flat)], differing)
        note = f"These settings are the same for every method that has them: {', '.join(shared)}."
        yield task, Table(f"settings-{task}", f"Settings on {task}", cells, [note])
