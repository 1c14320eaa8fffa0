"""A thin command for each stage. Heavy imports wait until a command needs them."""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from condt.report.commands import compare
from condt.spec.catalogue import Catalogue
from condt.spec.environments import environment
from condt.spec.errors import InputError, unknown
from condt.spec.plan import make_plan, read_request
from condt.spec.run import Folders, Run, store_key
from condt.spec.tasks import Task

app = typer.Typer(
    help="Contrastive Decision Transformers, reproduced. Snakemake runs these stages for you.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Suite = Annotated[str | None, typer.Option(help="The suite whose settings apply.")]
TaskName = Annotated[str, typer.Argument(help="A task; see `condt list`.")]
Method = Annotated[str, typer.Argument(help="A method; see `condt list`.")]
Seed = Annotated[int, typer.Argument(help="The training seed.")]
Names = Annotated[str | None, typer.Option(help="Only these, separated by commas.")]
DataDir = Annotated[Path | None, typer.Option(help="Downloaded and local datasets.")]
ResultsDir = Annotated[Path | None, typer.Option(help="Results, and their cache.")]
ReportsDir = Annotated[Path | None, typer.Option(help="A folder for each suite's report.")]


@app.command()
def dataset(
    task: TaskName,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
) -> None:
    """Download, import or collect a task's episodes into its store."""
    tasks, name = Catalogue.load().tasks, task.lower()
    if name not in tasks:
        raise InputError(unknown("task", task, tasks))
    folders = read_request({"data_dir": data_dir, "results_dir": results_dir})
    typer.echo(f"{_build_store(name, tasks[name], folders)} is ready")


def _stage(work: Callable[[Run, Task, Folders], Path]) -> None:
    """Make a command of a stage that works on one run and returns the file that it wrote."""

    @app.command(name=work.__name__, help=work.__doc__)
    def command(
        task: TaskName,
        method: Method,
        seed: Seed,
        suite: Suite = None,
        data_dir: DataDir = None,
        results_dir: ResultsDir = None,
        planned: Annotated[str | None, typer.Option(hidden=True)] = None,
    ) -> None:
        selection = {"suite": suite, "tasks": [task], "methods": [method], "seeds": [seed]}
        plan = make_plan(selection | {"data_dir": data_dir, "results_dir": results_dir})
        run, *others = [run for run in plan.runs if run.task == task.lower()] or plan.runs
        if others:
            raise InputError(f"'{task}' names several tasks. Choose one: {', '.join(plan.tasks)}.")
        if planned not in (None, run.training_key, run.result_key):
            raise InputError(f"The settings of {run} changed while it waited. Run Snakemake again.")
        typer.echo(f"Wrote {work(run, plan.tasks[run.task], plan.request)}")


@_stage
def train(run: Run, task: Task, folders: Folders) -> Path:
    """Train one run, and write its checkpoint."""
    from condt.data.store import Store
    from condt.training.devices import prepare_device
    from condt.training.trainer import Trainer

    store = Store(_build_store(run.task, task, folders))
    checkpoint = Trainer(run, store, prepare_device(run.settings.training.threads)).train()
    checkpoint.save(path := folders.checkpoint(run.training_key))
    return path


@_stage
def evaluate(run: Run, task: Task, folders: Folders) -> Path:
    """Evaluate one trained run, and write its result."""
    from condt.data.store import Store
    from condt.evaluation.evaluate import evaluate
    from condt.training.checkpoint import Checkpoint
    from condt.training.devices import prepare_device

    checkpoint = Checkpoint.load(folders.checkpoint(run.training_key))
    store = Store(_build_store(run.task, task, folders))
    result = evaluate(run, checkpoint, store, prepare_device(run.settings.training.threads))
    result.save(path := folders.result(run.result_key))
    return path


@app.command()
def report(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Annotated[str | None, typer.Option(help="A count, or a list such as '4,5'.")] = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    reports_dir: ReportsDir = None,
) -> None:
    """Write a suite's tables and figures from the results that exist."""
    from condt.report.build import write_report

    selection = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
    folders = {"data_dir": data_dir, "results_dir": results_dir, "reports_dir": reports_dir}
    write_report(make_plan(selection | folders))


app.command()(compare)


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A D4RL-layout HDF5 file, or a store's folder.")],
    env: Annotated[str | None, typer.Option(help="Needed if the file has no timeouts.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count a dataset's episodes and steps, and give its range of returns."""
    from condt.data.sources.hdf5 import read_episodes
    from condt.data.store import Store, write_store

    with TemporaryDirectory() as scratch:
        folder = file if file.is_dir() else Path(scratch) / "store"
        if not file.is_dir():
            write_store(folder, read_episodes(file, environment(env) if env else None))
        summary = Store(folder).summary
    facts = summary.model_dump(exclude={"digest", "longest", "return_p90"})
    lines = "\n".join(f"{key}: {round(value, 2)}" for key, value in facts.items())
    typer.echo(json.dumps(facts) if as_json else lines)


@app.command(name="list")
def list_catalogue() -> None:
    """Show the suites, methods and tasks that exist."""
    catalogue = Catalogue.load()
    sections = {
        "Suites": {name: suite.description for name, suite in catalogue.suites.items()},
        "Methods": {name: method.label for name, method in catalogue.methods.items()},
        "Tasks": {name: task.source.describe()[1] for name, task in catalogue.tasks.items()},
    }
    for title, entries in sections.items():
        typer.echo(title)
        for name, text in entries.items():
            typer.echo(f"  {name:<{max(map(len, entries))}}  {text}")


def _build_store(name: str, task: Task, folders: Folders) -> Path:
    from condt.data.sources import episodes_of
    from condt.data.store import write_store

    path = folders.store(store_key(name, task.identity(folders.data_dir)))
    if not path.exists():
        write_store(path, episodes_of(task, folders.data_dir))
    return path


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("condt").setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
