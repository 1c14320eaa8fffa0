"""The summaries that are printed before and after a workflow."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from math import floor, log10
from pathlib import Path

from tabulate import tabulate

from condt.config.catalogue import WARM_START
from condt.config.sources import (
    DopamineSource,
    FileSource,
    MinariSource,
    MixtureSource,
    ReplicaSource,
    Source,
)
from condt.errors import InputError
from condt.jobs.attempts import Attempt
from condt.jobs.estimate import CPU, Storage, TaskTime, in_words, seconds
from condt.jobs.hardware import Gpu, usable_cpus
from condt.jobs.status import State, status_of
from condt.runs.plan import Plan

SLOW_ON_A_CPU = 4 * 3600  # seconds on one core
MOST_NAMED = 20


def summarise(plan: Plan, storage: Storage, gpus: list[Gpu] | None, forced: int = 0) -> str:
    """`gpus` is None on a cluster. `forced` counts the finished files that will be made again."""
    datasets = {
        run.task: run.dataset.description for run in (*plan.all_runs, *plan.untrained_parents)
    }
    width = max(map(len, datasets), default=0)
    lines = facts(plan, storage, this_machine(gpus, usable_cpus()))
    lines += [f"    {task:<{width}}  {description}" for task, description in datasets.items()]
    if not plan.request.shard:
        lines.append(f"  Report   {plan.report_dir}")
    if forced:
        lines.append(f"  Forced   up to {forced} finished files are made again")
    lines.append(
        "Choose another suite with --config suite=NAME, and a part of one with tasks=, methods= "
        "and seeds=. `condt list` shows them all, `condt plan` the hours, and `condt status` how "
        "far the runs are."
    )
    lines += [f"WARNING: {warning}" for warning in plan.warnings]
    on_one_core = sum(sum(seconds(run, CPU)) for run in plan.unfinished if not run.is_external)
    if gpus == [] and on_one_core > SLOW_ON_A_CPU:
        lines.append(
            f"WARNING: there is no GPU, and this grid takes about {in_words(on_one_core)} on one "
            "core. `condt plan` gives the time for each task."
        )
    return "\n".join(lines) + "\n"


def this_machine(gpus: list[Gpu] | None, cores: int) -> str:
    if gpus is None:
        return "whatever the cluster gives each job"
    if not gpus:
        return f"CPU, {cores} cores (no GPU is visible)"
    names = (f"{count} × {name}" for name, count in Counter(g.name for g in gpus).items())
    return f"{', '.join(names)}, fed by {cores} cores"


def facts(plan: Plan, storage: Storage, device: str) -> list[str]:
    runs = str(len(plan.runs))
    if plan.tuning:
        tuning = len(plan.tuning.runs)
        runs = f"{len(plan.runs) + tuning} ({tuning} for tuning)"
    shard = plan.request.shard
    if shard:
        runs += f"; shard {shard[0]}/{shard[1]} has {len(plan.all_runs)}"
    lines = [title(plan), f"  Runs     {runs}, of which {len(plan.unfinished)} are still to do"]
    cells = Counter(f"{run.shown_method} on {run.task}" for run in plan.untrained_parents)
    if cells:
        lines.append(f"  Parents  {cells.total()} to train first, of {', '.join(cells)}")
    return [
        *lines,
        f"  Methods  {', '.join(plan.methods)}",
        f"  Seeds    {', '.join(map(str, plan.seeds))}",
        f"  Device   {device}",
        f"  Data     {storage.describe()}",
    ]


def time_table(times: dict[str, TaskTime]) -> str:
    """Each domain, followed by its tasks."""
    rows = []
    for domain in dict.fromkeys(time.domain for time in times.values()):
        tasks = {f"  {task}": time for task, time in times.items() if time.domain == domain}
        _, runs, totals = zip(*tasks.values(), strict=True)
        rows += [(domain, TaskTime(domain, sum(runs), sum(totals))), *tasks.items()]
    width = max(len(name) for name, _ in rows)
    return "\n".join(
        f"    {name:<{width}}  {time.runs:>5} runs  {in_words(time.seconds):>12}"
        for name, time in rows
    )


def obstacles(plan: Plan, storage: Storage) -> Iterator[str]:
    runs = [*plan.unfinished, *plan.untrained_parents]
    missing = {r.task for r in runs if not plan.request.store(r.store_key).exists()}
    checks = [partial(_locate, plan.all_tasks[name].source, plan) for name in sorted(missing)]
    for check in (partial(storage.check), *checks):
        try:
            check()
        except InputError as error:
            yield str(error)


def _locate(source: Source, plan: Plan) -> None:
    """Raises if a file that the user provides is not there."""
    match source:
        case FileSource() | MinariSource():
            source.locate(plan.request.data_dir)
        case ReplicaSource(download=None):
            source.file().locate(plan.request.data_dir)
        case DopamineSource():
            source.take_fingerprint(plan.request.data_dir)
        case MixtureSource():
            for part in source.parts:
                _locate(part.source, plan)


def closing_words(plan: Plan) -> str:
    """Name the runs that went wrong, whose own messages have long scrolled away."""
    statuses = (status_of(run, plan.request) for run in plan.all_runs)
    wrong = (State.DIVERGED, State.FAILED, State.INTERRUPTED)
    lines = [str(status) for status in statuses if status.state in wrong]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"and {len(lines) - MOST_NAMED} more, which `condt status` shows"]
    report = Attempt.load(report_log(plan))
    if report and report.error:
        lines.append(f"The report failed, and the last one is kept: {report.error}")
    return "".join(f"{line}\n" for line in lines)


def report_log(plan: Plan) -> Path:
    return plan.request.log(plan.report_dir.name, "report")


def after_shard(plan: Plan) -> str:
    then = "Copy all shards' results into one folder, and run `all` there without shard=."
    if plan.awaits_tuning:
        then = (
            "These were the tuning's runs. Give every machine the results of all shards, and run "
            "each shard again for the final runs."
        )
    return f"This shard is finished, and its results are in {plan.request.results_dir}. {then}\n"


def score_table(plan: Plan) -> str:
    """From the report's scores.csv, which must be current."""
    rows = [row for row in _rows(plan, "scores.csv") if row["task"] in plan.tasks]
    stated = {claim.name for claim in plan.reporting.claims}
    claims = [row for row in _rows(plan, "claims.csv") if row["claim"].lstrip("'") in stated]
    marks = {run.method: " (self-reported)" for run in plan.runs if run.self_reported}
    marks |= {run.method: WARM_START for run in plan.runs if run.parent}
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        method = row["method"] + marks.get(row["method"], "")
        cells[_task_label(row)][method] = _score_cell(row, len(plan.seeds))
    methods = list(dict.fromkeys(name for scores in cells.values() for name in scores))
    table = [[task, *(scores.get(name, "–") for name in methods)] for task, scores in cells.items()]
    over = f"mean ± std over {len(plan.seeds)} seeds" if len(plan.seeds) > 1 else "one seed"
    scored = {(row["task"], row["method"]): int(row["seeds"]) for row in rows}
    planned = Counter((run.task, run.method) for run in plan.runs if not run.is_variant)
    left_out = sum(count - scored.get(cell, 0) for cell, count in planned.items())
    lines = ["", title(plan), f"Scores, {over}:", ""]
    lines += [tabulate(table, ["", *methods], stralign="right", disable_numparse=True), ""]
    lines += [f"{row['statement']}: {row['verdict']}." for row in claims]
    if left_out:
        lines.append(f"Runs without a score: {left_out}. The report says why.")
    lines.append(f"The report is at {plan.report_dir / 'index.html'}")
    return "\n".join(lines) + "\n"


def _unit(row: dict[str, str]) -> str:
    return "normalized" if row["normalized_mean"] else "raw"


def _task_label(row: dict[str, str]) -> str:
    capped = ", capped" if row["capped"] == "True" else ""
    return f"{row['task']} ({_unit(row)}{capped})"


def _score_cell(row: dict[str, str], seeds: int) -> str:
    mean = row[f"{_unit(row)}_mean"]
    std = row[f"{_unit(row)}_deviation"]
    digits = 1
    if _unit(row) == "raw" and float(mean):  # enough for three significant figures
        digits = max(1, 2 - floor(log10(abs(float(mean)))))
    cell = f"{float(mean):.{digits}f}"
    if std:
        cell += f" ± {float(std):.{digits}f}"
    if int(row["seeds"]) < seeds:
        cell += f" (n={row['seeds']})"
    return cell


def _rows(plan: Plan, name: str) -> list[dict[str, str]]:
    with (plan.report_dir / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def title(plan: Plan) -> str:
    return ": ".join(filter(None, [f"condt suite '{plan.request.suite}'", plan.description]))
