"""The notes that tables, figures and the page share."""

from collections import Counter
from collections.abc import Iterable

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.wording import listed
from condt.runs.comparable import Scored

DATA_KINDS = {
    "official": "official data",
    "mixture": "our approximation of the paper's mixtures",
    "replica": "replicas (not official data)",
    "sample": "small samples of official data",
    "local": "local data",
    "minari": "Minari's data (not D4RL's)",
    "collected": "data collected from bundled policies",
}
DIVERGED = (
    "A mean that omits diverged runs flatters its method. It is never bold or drawn as a score, "
    "and gives no gain and no aggregate."
)
READINGS = (
    "A verdict is by the paper's protocol. The other readings ask for the data's best return (the "
    "target), average the last three snapshots (the snapshot), or leave out one task."
)


def context_note(grid: Grid, tasks: Iterable[str], methods: Iterable[str]) -> str:
    """For a table or figure of these tasks and methods: its suite, its data and its caveats."""
    tasks = list(dict.fromkeys(tasks))
    methods = list(dict.fromkeys(methods))
    kinds = " and ".join(DATA_KINDS[kind] for kind in grid.data_kinds(tasks))
    sentences = [f"Suite {grid.plan.request.suite}, on {kinds}.", *limits(grid, tasks, methods)]
    if grid.diverged(tasks, *grid.plan.methods, *methods):
        sentences.append(DIVERGED)
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, methods))
    if gaps:
        counts = ", ".join(f"{count} {kind}" for kind, count in gaps.items())
        sentences.append(f"Runs left out: {counts}; problems.csv names them.")
    return " ".join(sentences)


def limits(grid: Grid, tasks: list[str], methods: list[str]) -> list[str]:
    """A sentence for each thing that limits comparing these runs."""
    results = grid.results_of(tasks, methods)
    runs = [result.run for result in results]
    sentences = [f"{x[0].upper()}{x[1:]}." for x in caveats.of_tasks(grid, tasks, methods)]
    changed = [grid.task_label(r.task) for r in runs if grid.plan.tasks[r.task].changes()]
    if changed:
        sentences.append(f"The data is changed in {'; '.join(dict.fromkeys(changed))}.")
    caps = dict.fromkeys(f"{r.task} at {step_cap(r)} steps" for r in runs if step_cap(r))
    if caps:
        sentences.append(
            f"Episodes are capped ({', '.join(caps)}), so those scores are not comparable with "
            "full episodes."
        )
    holding = [run for run in runs if run.settings.training.held_out]
    held: dict[float, dict[str, None]] = {}
    for run in holding:
        held.setdefault(run.settings.training.held_out, {})[grid.run_label(run)] = None
    for fraction, labels in held.items():
        sentences.append(
            f"{listed([*labels])} held {100 * fraction:g}% of the episodes out of training."
        )
    if any(parent.dataset.id != run.dataset.id for run in holding for parent in run.parents):
        sentences.append("A warm start's earlier data may include the episodes that it holds out.")
    if any(run.self_reported for run in runs):
        sentences.append("A self-reported score was measured by its baseline's own code.")
    for task in tasks:
        behaviours = (r.evaluation.behaviour for r in results if r.run.task == task)
        if any(behaviour and not behaviour.repeats for behaviour in behaviours):
            sentences.append(f"{grid.plan.tasks[task].env} does not repeat from its seed.")
    if _differ_in_versions(results):
        sentences.append("Some runs of one task differ in library versions (mixed version).")
    return sentences


def _differ_in_versions(results: list[Scored]) -> bool:
    """Precision has a caveat of its own."""
    versions = {
        (result.run.task, key, value)
        for result in results
        for key, value in result.inputs.items()
        if key.kind in ("rounding", "simulator") and key.name != "precision"
    }
    return len(versions) > len({(task, key) for task, key, _ in versions})


def average_note(grid: Grid, averaged: list[str]) -> list[str]:
    """For means over these tasks, on a grid that may be part-done."""
    notes = []
    for domain, planned in grid.domains.items():
        used = [task for task in planned if task in averaged]
        if used and used != planned:
            notes.append(f"An average in {FAMILIES[domain].title} covers only {listed(used)}.")
    if grid.unscored(averaged, list(grid.plan.methods)):
        notes.append(
            "An average uses only the seeds that a method shares with the baseline. A method with "
            "too few runs on one of its tasks has none."
        )
    return notes


def unnormalized_note(grid: Grid, tasks: list[str]) -> list[str]:
    """For a table of normalized scores: a note, if some of these tasks have none."""
    raw = [task for task in tasks if not grid.normalizable([task])]
    return [f"Left out because they have no reference scores: {', '.join(raw)}."] if raw else []
