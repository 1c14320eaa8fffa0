"""The notes that several tables and the page share."""

from collections import Counter
from collections.abc import Iterable

from condt.report.analysis import caveats
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.wording import counted, listed

DATA_KINDS = {
    "official": "official data",
    "mixture": "our approximation of the paper's mixtures",
    "replica": "replicas (not official data, but new episodes from the policies that made it)",
    "sample": "small samples of official data",
    "local": "local data",
    "minari": "Minari's data (not D4RL's)",
    "collected": "data collected from bundled policies",
}


def suite_and_data(grid: Grid, tasks: Iterable[str], methods: Iterable[str] = ()) -> str:
    """With the caveats of these tasks. Every table's notes start so."""
    tasks = list(tasks)
    kinds = " and ".join(DATA_KINDS[kind] for kind in grid.data_kinds(tasks))
    opening = f"Suite {grid.plan.request.suite}, on {kinds}."
    return " ".join([opening, *caveats.sentences(grid, tasks, methods)])


def context_note(grid: Grid, tasks: list[str], methods: Iterable[str] = ()) -> str:
    """The suite, its data, and anything that limits comparing the scores on these tasks."""
    runs = [run for run in grid.planned_runs if run.task in tasks]
    sentences = [suite_and_data(grid, tasks, methods)]
    changed = [grid.task_label(task) for task in tasks if grid.plan.tasks[task].changes()]
    if changed:
        sentences.append(f"The data is changed in {'; '.join(changed)}.")
    caps = dict.fromkeys(f"{r.task} at {step_cap(r)} steps" for r in runs if step_cap(r))
    if caps:
        sentences.append(
            f"Episodes are capped ({', '.join(caps)}), so those scores are not comparable with "
            "full episodes."
        )
    held: dict[float, dict[str, None]] = {}
    for run in (run for run in runs if run.settings.training.held_out):
        held.setdefault(run.settings.training.held_out, {})[grid.labels[run.method]] = None
    for fraction, labels in held.items():
        sentences.append(
            f"{listed([*labels])} held {100 * fraction:g}% of the episodes out of training."
        )
    if any(
        run.settings.training.held_out and parent.dataset.id != run.dataset.id
        for run in runs
        for parent in run.parents
    ):
        sentences.append("A warm start's earlier data may include the episodes that it holds out.")
    if any(run.self_reported for run in runs):
        sentences.append("A self-reported score was measured by its baseline's own code.")
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, list(grid.plan.methods)))
    if gaps:
        counts = ", ".join(f"{count} {kind}" for kind, count in gaps.items())
        sentences.append(f"Runs left out: {counts}; problems.csv names them.")
    mixed = (p.run for p in grid.problems if p.kind == "mixed version" and p.scored)
    count = len({str(run) for run in mixed if run.task in tasks and not run.is_variant})
    if count:
        sentences.append(
            f"The scores include {counted(count, 'run')} of mixed version, such as another "
            "precision or library version than the task's other runs."
        )
    noisy = (p.run for p in grid.problems if p.kind == "not repeatable" and p.run.task in tasks)
    sentences += dict.fromkeys(f"{run.env} does not repeat from its seed." for run in noisy)
    return " ".join(sentences)


def unnormalized_note(grid: Grid, tasks: list[str]) -> list[str]:
    """For a table of normalized scores: a note, if some of these tasks have none."""
    raw = [task for task in tasks if not grid.normalizable([task])]
    return [f"Left out because they have no reference scores: {', '.join(raw)}."] if raw else []
