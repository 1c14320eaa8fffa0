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

from condt.config.catalogue import Catalogue
from condt.config.listing import listing
from condt.config.tasks import Task
from condt.data.commands import inspect
from condt.errors import InputError
from condt.evaluation.play import play
from condt.extend.check.commands import check
from condt.files import FREE_MEMORY, HOME, MAKE_ROOM, NO_ROOM, directory_lock, reserve_stdout
from condt.jobs import attempts, stages
from condt.jobs.arguments import for_snakemake, refuse_repeats, snakemake_variables
from condt.jobs.environments import check_environments
from condt.jobs.estimate import in_words, storage, time_left
from condt.jobs.frozen import frozen_plan
from condt.jobs.hardware import (
    ON_THE_CPU,
    torch_advice,
    torch_has_cuda,
    usable_cpus,
    visible_gpus,
)
from condt.jobs.selftest import selftest
from condt.jobs.shards import own_shard
from condt.jobs.slots import gpu_slot
from condt.jobs.status import State, overview, status_of, tuning_choices
from condt.jobs.summary import facts, obstacles, report_log, this_machine, time_table
from condt.report.commands import compare
from condt.runs.plan import Plan, make_plan, plan_run, require_results, with_parents
from condt.runs.planner import as_stored
from condt.runs.request import read_request
from condt.runs.run import Folders, Run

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
Shard = Annotated[str | None, typer.Option(help="One part of the grid, such as 2/4.")]
Settings = Annotated[str | None, typer.Option(help="Changes, such as '{lr: 1e-3}'.")]
DataDir = Annotated[Path | None, typer.Option(help="Downloaded and local datasets.")]
Seeds = Annotated[str | None, typer.Option(help="A count, or a list such as '4,5'.")]
ResultsDir = Annotated[Path | None, typer.Option(help="Results, and their cache.")]
ReportsDir = Annotated[Path | None, typer.Option(help="A folder for each suite's report.")]

# All that follows the command's name is for another program.
PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
EXTERNAL_BYTES = 4 << 30  # the GPU memory that an external baseline is assumed to need


@app.command(name="run", context_settings=PASS_ON)
def run_workflow() -> None:
    """Run the workflow in this folder, with Snakemake's arguments: condt run --cores 8 all"""
    arguments = sys.argv[sys.argv.index("run") + 1 :]  # as typed: the parser would drop a `--`
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    os.execve(sys.executable, [*command, *for_snakemake(arguments)], snakemake_variables())


@app.command()
def status(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    shard: Shard = None,
    settings: Settings = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
) -> None:
    """Show which runs are finished, diverged, running, interrupted, failed and waiting."""
    part = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds, "shard": shard}
    rest = {"settings": settings, "data_dir": data_dir, "results_dir": results_dir}
    plan = own_shard(make_plan(part | rest))
    typer.echo(f"Suite '{plan.request.suite}' in {plan.request.results_dir}\n")
    statuses = [status_of(run, plan.request) for run in plan.all_runs]
    typer.echo(overview(statuses))
    if plan.tuning:
        typer.echo("\n".join(["", *tuning_choices(plan.tuning)]))
    jobs = sum(status.state == State.RUNNING for status in statuses) or usable_cpus()
    times = time_left(plan, statuses, len(visible_gpus()), jobs)
    if times:
        total = sum(time.seconds for time in times.values())
        typer.echo(f"\nTime left: about {in_words(total)}, {jobs} at a time.")


@app.command(name="plan")
def show_plan(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    shard: Shard = None,
    settings: Settings = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, this machine's.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="By default, this machine's.")] = None,
) -> None:
    """Estimate a grid's time and disk space, and show what would stop it. Writes nothing."""
    part = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds, "shard": shard}
    rest = {"settings": settings, "data_dir": data_dir, "results_dir": results_dir}
    plan = own_shard(make_plan(part | rest))
    here = visible_gpus()
    cores = cores or max(usable_cpus(), gpus or 0)
    if gpus is None:
        machine = this_machine(here, cores)
    else:
        machine = f"{gpus} × H100, fed by {cores} cores" if gpus else f"CPU, {cores} cores"
    space = storage(plan)
    typer.echo("\n".join(facts(plan, space, machine)))

    # Runs that were timed on this machine's GPUs say nothing of another machine.
    measure = gpus is None or (gpus == 0 and not here)
    gpus = len(here) if gpus is None else gpus
    threads = max((run.settings.training.threads for run in plan.all_runs), default=1)
    statuses = [status_of(run, plan.request) for run in plan.all_runs]
    times = time_left(plan, statuses, gpus, max(cores // threads, 1), measure)
    if times:
        total = in_words(sum(time.seconds for time in times.values()))
        typer.echo(f"  Time     about {total}\n{time_table(times)}")
        typer.echo("This is a rough estimate, without downloads, baseline rules and the report.")
        if gpus:
            typer.echo("It starts from an H100's speed with MPS, and without compiling.")
    _warn([*plan.warnings, *obstacles(plan, space)])
    if here and not torch_has_cuda():
        typer.echo(
            f"WARNING: torch cannot use {here[0].name}. {torch_advice(here[0])} {ON_THE_CPU}"
        )


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        typer.echo(f"WARNING: {warning}")


@app.command(hidden=True)
def with_gpu(command: list[str], jobs_per_gpu: int = 0) -> None:
    """Run another program in a GPU slot."""
    with gpu_slot(lambda gpu: EXTERNAL_BYTES, jobs_per_gpu):
        raise typer.Exit(subprocess.call(command))


@app.command(hidden=True)
def job(
    stage: str, index: Annotated[int, typer.Argument()] = 0, cores: int = 1, force: bool = False
) -> None:
    """Do a job of a running workflow. `index` is its run's place among the possible runs."""
    logging.root.handlers[0].setLevel(logging.WARNING)  # progress goes to the job's log alone
    plan = frozen_plan()
    if stage == "figures":
        _warn(plan.warnings)
        _report(plan.after_tuning())
    elif stage == "report":
        with attempts.job(report_log(plan)):
            check_environments(plan)  # again, for an edit while the workflow ran
            _report(plan.after_tuning())
    else:
        stages.run_job(plan, stage, with_parents(plan.possible_runs)[index], cores, force)


@app.command()
def dataset(
    task: TaskName,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    cores: Annotated[int | None, typer.Option(min=1, help="For a replica; by default all.")] = None,
) -> None:
    """Download, import or collect a task's episodes into its store."""
    name = task.lower()
    folders = read_request({"data_dir": data_dir, "results_dir": results_dir})
    entry = as_stored(name, Catalogue.load().tasks[name], folders)
    store = stages.build_store(name, entry, folders, cores or usable_cpus())
    typer.echo(f"{store} is ready")


def _stage(work: Callable[[Run, Task, Folders], Path]) -> None:
    """Make a command of a stage that works on one run and returns the file that it wrote."""

    @app.command(name=work.__name__, help=work.__doc__)
    def command(
        task: TaskName,
        method: Method,
        seed: Seed,
        suite: Suite = None,
        settings: Settings = None,
        data_dir: DataDir = None,
        results_dir: ResultsDir = None,
        tensorboard: Annotated[
            bool | None, typer.Option(help="Write event files.", hidden=work is not stages.train)
        ] = None,
    ) -> None:
        config = {"suite": suite, "settings": settings, "tensorboard": tensorboard}
        folders = {"data_dir": data_dir, "results_dir": results_dir}
        plan, run = plan_run(config | folders, task, method, seed)
        if work is stages.train:
            for parent in plan.request.awaited(run):
                typer.echo(f"Training its parent first: {parent}")
                work(parent, plan.all_tasks[parent.task], plan.request)
        typer.echo(f"{work(run, plan.all_tasks[run.task], plan.request)} is ready")


_stage(stages.train)
_stage(stages.evaluate)


@app.command()
def report(
    suite: Suite = None,
    tasks: Names = None,
    methods: Names = None,
    seeds: Seeds = None,
    settings: Settings = None,
    data_dir: DataDir = None,
    results_dir: ResultsDir = None,
    reports_dir: ReportsDir = None,
) -> None:
    """Write a suite's tables and figures from the results that exist."""
    part = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
    folders = {"data_dir": data_dir, "results_dir": results_dir, "reports_dir": reports_dir}
    plan = make_plan(part | folders | {"settings": settings})
    _report(plan)
    _warn(plan.warnings)
    typer.echo(f"The report is at {plan.report_dir / 'index.html'}")


def _report(plan: Plan) -> None:
    require_results(plan)
    from condt.report.build import write_report

    with directory_lock(plan.report_dir):
        write_report(plan)


@app.command(hidden=True)
def files(suite: Suite = None) -> None:
    """List a suite's report and the results that it rests on, for `make publish`."""
    plan = make_plan({"suite": suite})
    results = (plan.request.result(run.result_key) for run in plan.all_runs)
    typer.echo("\n".join(map(str, [plan.report_dir, *filter(Path.exists, results)])))


def _sharing(name: str, about: str, place: str) -> None:
    """Make a command of a function of jobs/weights.py, which imports torch."""

    @app.command(name=name.replace("_", "-"), help=about)
    def command(
        folder: Annotated[Path, typer.Argument(help=place)],
        suite: Suite = None,
        tasks: Names = None,
        methods: Names = None,
        seeds: Seeds = None,
        settings: Settings = None,
        data_dir: DataDir = None,
        results_dir: ResultsDir = None,
    ) -> None:
        part = {"suite": suite, "tasks": tasks, "methods": methods, "seeds": seeds}
        rest = {"settings": settings, "data_dir": data_dir, "results_dir": results_dir}
        plan = make_plan(part | rest)
        from condt.jobs import weights

        done = getattr(weights, name)(plan, folder.expanduser())
        typer.echo("\n".join(done.lines(plan)))
        if done.refused or not done.placed:
            raise typer.Exit(1)


_sharing("export_weights", "Copy a suite's trained models to a folder.", "The folder to fill.")
_sharing("import_weights", "Check shared models, and add them here.", "A folder, or one file.")
app.command()(play)
app.command()(compare)
app.command()(check)
app.command()(selftest)
app.command()(inspect)


@app.command(name="list")
def list_catalogue(
    word: Annotated[str | None, typer.Argument(help="Part of a name, or a domain.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Describe every entry.")] = False,
) -> None:
    """Show the suites, methods and tasks that exist."""
    selection = None
    if word or everything:
        selection = (word or "").lower()
    typer.echo("\n".join(listing(Catalogue.load(), selection)))


def main() -> None:
    # Torch and the simulators make a million lasting objects, which the collector would search
    # again and again as they load, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if "--json" in sys.argv:
        reserve_stdout()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("condt").setLevel(logging.INFO)
    try:
        refuse_repeats(sys.argv, "--settings")
        app()
    except (InputError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in NO_ROOM
        sys.exit(f"Error: {error}" + (f". {MAKE_ROOM}" if full else ""))
    except MemoryError:
        sys.exit(f"Error: out of memory. {FREE_MEMORY}")
