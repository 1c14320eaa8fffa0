"""A thin command for each stage. Heavy imports wait until a command needs them."""

import atexit
import gc
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from condt.baselines.commands import export
from condt.check.commands import admit, check
from condt.data.commands import inspect
from condt.report.commands import compare
from condt.running import stages
from condt.running.arguments import snakemake_variables
from condt.running.hardware import usable_cpus
from condt.running.play import play
from condt.running.selftest import selftest
from condt.running.slots import gpu_slot
from condt.running.status import overview, status_of, tuning_choices
from condt.running.storage import estimate
from condt.running.summary import facts, find_device, warnings
from condt.running.time_left import time_left
from condt.spec.errors import InputError, unknown
from condt.spec.files import FREE_MEMORY, HOME, MAKE_ROOM, NO_ROOM, alone_in
from condt.spec.loading.catalogue import Catalogue
from condt.spec.plan import make_plan, plan_run, read_request
from condt.spec.run import Folders, Run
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
Seeds = Annotated[str | None, typer.Option(help="A count, or a list such as '4,5'.")]
ResultsDir = Annotated[Path | None, typer.Option(help="Results, and their cache.")]
ReportsDir = Annotated[Path | None, typer.Option(help="A folder for each suite's report.")]

# All that follows the command's name is for another program.
PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
OUTSIDE_BYTES = 4 << 30  # the share of a GPU that an outside baseline is taken to need


@app.command(name="run", context_settings=PASS_ON)
def run_workflow() -> None:
    """Run the workflow in this folder, with Snakemake's arguments: condt run --cores 8 all"""
    arguments = sys.argv[sys.argv.index("run") + 1 :]  # as typed: the parser would drop a `--`
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    os.execve(sys.executable, [*command, *arguments], snakemake_variables())


@app.command()
def status(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
) -> None:
    """Show which runs are finished, diverged, running, interrupted, failed and waiting."""
    selection = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
    plan = make_plan(selection | {"data_dir": data_dir, "results_dir": results_dir})
    typer.echo(f"Suite '{plan.request.suite}' in {plan.request.results_dir}\n")
    typer.echo(overview(statuses := [status_of(run, plan.request) for run in plan.all_runs]))
    if plan.tuning:
        typer.echo("\n".join(["", *tuning_choices(plan.tuning)]))
    if left := time_left(statuses, plan.request):
        typer.echo(f"\n{left}")


@app.command(name="plan")
def show_plan(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    cores: Annotated[int | None, typer.Option(min=1, help="As for Snakemake; else all.")] = None,
) -> None:
    """Show what a grid will cost on this machine, and what would stop it. Writes nothing."""
    from condt.running.forecast import hours, obstacles

    selection = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
    plan = make_plan(selection | {"data_dir": data_dir, "results_dir": results_dir})
    storage, (device, _) = estimate(plan), find_device()
    typer.echo("\n".join(facts(plan, storage, device)))
    for warning in (*warnings(plan), *obstacles(plan, storage)):
        typer.echo(f"WARNING: {warning}")
    if not device.startswith("WARNING"):
        logging.getLogger("condt").setLevel(logging.WARNING)
        typer.echo(f"  Time     {hours(plan, cores or usable_cpus())}")


@app.command(hidden=True)
def with_gpu(command: list[str]) -> None:
    """Run another program in a GPU slot."""
    with gpu_slot(lambda gpu: OUTSIDE_BYTES):
        raise typer.Exit(subprocess.call(command))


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
    typer.echo(f"{stages.build_store(name, tasks[name], folders)} is ready")


def _stage(work: Callable[[Run, Task, Folders], Path], hidden: bool = False) -> None:
    """Make a command of a stage that works on one run and returns the file that it wrote."""

    @app.command(name=work.__name__, help=work.__doc__, hidden=hidden)
    def command(
        task: TaskName,
        method: Method,
        seed: Seed,
        suite: Suite = None,
        data_dir: DataDir = None,
        results_dir: ResultsDir = None,
        tensorboard: Annotated[
            bool | None, typer.Option(help="Write event files.", hidden=work is not stages.train)
        ] = None,
        planned: Annotated[str | None, typer.Option(hidden=True)] = None,
    ) -> None:
        config = {"suite": suite, "data_dir": data_dir, "results_dir": results_dir}
        plan, run = plan_run(config | {"tensorboard": tensorboard}, task, method, seed)
        if planned not in (None, run.training_key, run.result_key):
            raise InputError(f"The settings or code of {run} have changed. Run Snakemake again.")
        if planned:  # many jobs share Snakemake's terminal, so progress goes to the log alone
            logging.root.handlers[0].setLevel(logging.WARNING)
        path = work(run, plan.all_tasks[run.task], plan.request)
        if not planned:
            typer.echo(f"{path} is ready")


_stage(stages.train)
_stage(stages.evaluate)
_stage(stages.keep, hidden=True)


@app.command()
def report(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    reports_dir: ReportsDir = None,
) -> None:
    """Write a suite's tables and figures from the results that exist."""
    from condt.report.build import write_report

    selection = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
    folders = {"data_dir": data_dir, "results_dir": results_dir, "reports_dir": reports_dir}
    plan = make_plan(selection | folders)
    with alone_in(plan.report_dir):
        write_report(plan)


@app.command(hidden=True)
def files(suite: Suite = None) -> None:
    """List a suite's report and the results that it rests on, for `make publish`."""
    plan = make_plan({"suite": suite})
    results = (plan.request.result(run.result_key) for run in plan.all_runs)
    typer.echo("\n".join(map(str, [plan.report_dir, *filter(Path.exists, results)])))


app.command()(play)
app.command()(compare)
app.command()(check)
app.command()(selftest)
app.command(hidden=True)(admit)
app.command()(inspect)
app.command(hidden=True)(export)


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


def main() -> None:
    # Torch and the simulators make a million lasting objects, which the collector would search
    # again and again as they load, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("condt").setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in NO_ROOM
        sys.exit(f"Error: {error}" + (f". {MAKE_ROOM}" if full else ""))
    except MemoryError:
        sys.exit(f"Error: out of memory. {FREE_MEMORY}")
