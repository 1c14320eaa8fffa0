"""The plan, and what the rules share. condt/jobs/graph.py lists the files of every job."""

import os
import shlex
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

if not workflow.is_main_process:  # a cluster's job or a `run:` block: use the workflow's copy
    sys.path.insert(0, os.path.abspath(f".snakemake/condt/{os.environ['CONDT_INVOCATION']}"))

from condt.errors import InputError
from condt.extend.rule import INVOCATION
from condt.jobs import estimate, frozen, summary
from condt.jobs.arguments import config_as_typed, forced_files
from condt.jobs.environments import check_environments
from condt.jobs.graph import JobGraph, results_of
from condt.jobs.hardware import usable_cpus, visible_gpus
from condt.jobs.resources import total_gpu_mem_mb
from condt.report import layout
from condt.runs.plan import with_parents


@contextmanager
def plain_errors():
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    if workflow.is_main_process:
        plan = frozen.plan_once(config_as_typed(config, workflow.config_settings))
    else:
        plan = frozen.frozen_plan()


envvars:
    INVOCATION,


request = plan.request
RESULTS = results_of(plan, plan.all_runs)
PLACES = {run.result_key: index for index, run in enumerate(with_parents(plan.possible_runs))}

GPUS = visible_gpus() if workflow.is_main_process else []
if GPUS and "gpu_mem_mb" not in workflow.resource_settings.resources:
    workflow.register_resource("gpu_mem_mb", total_gpu_mem_mb(GPUS))
# Snakemake believes `--cores 8` on any machine. With --jobs, the user counts jobs instead.
if workflow.is_main_process and not workflow.resource_settings.nodes:
    workflow.register_resource("processors", usable_cpus())

# Before a baseline's own command, to give it a share of one GPU.
GPU_SLOT = f"{shlex.quote(sys.executable)} -P -m condt with-gpu"
GPU_SLOT += f" --jobs-per-gpu={request.jobs_per_gpu or 0} --"


@cache
def job_graph():
    """Only input functions and hooks may call this: Snakemake reads --forceall after the rules."""
    graph = JobGraph(plan)
    if workflow.is_main_process:
        frozen.record_forced(forced_files(graph, workflow.dag_settings, STAGES))
    graph.forced = frozen.recorded_forced()  # a cluster's job does not get the user's options
    return graph


def is_executing():
    """False for options that work on the whole graph, such as --rulegraph and --delete-all-output."""
    return workflow.executor_plugin is not None


def only_target(name):
    return set(workflow.dag_settings.targets or ["all"]) == {name}


def local_gpus():
    """None on a cluster. Snakemake knows its executor only once it has read the rules."""
    # A dry run replaces the executor, and then only this setting shows a remote one.
    remote = workflow.execution_settings.use_threads if workflow.dryrun else workflow.non_local_exec
    return None if remote else GPUS


def needed(files):
    """The files to ask Snakemake for. It cannot redo a finished file that it is not asked for."""
    if is_executing():
        files = [file for file in files if not job_graph().is_finished(file)]
    return [str(file) for file in files]


def job_inputs(stage):
    def inputs(wildcards):
        with plain_errors():
            job = job_graph().job(stage, wildcards.key)
        return needed(job.inputs) if needed([job.output]) else []

    return inputs


def run_of(stage, wildcards):
    return job_graph().job(stage, wildcards.key).runs[0]


def job_command(stage):
    def command(wildcards, threads):
        job = job_graph().job(stage, wildcards.key)
        line = f"{frozen.COMMAND} job {stage} {PLACES[job.runs[0].result_key]} --cores={threads}"
        if job.output in job_graph().forced:
            return f"{line} --force"
        # An output appears only when whole, so a job that is killed after that has still succeeded.
        # Ignore signals, so that Snakemake keeps such an output.
        return f"trap : INT TERM; {line} || test -e {shlex.quote(str(job.output))}"

    return command


def processors(wildcards, threads):
    return min(threads, usable_cpus())


@cache
def room_needed():
    return estimate.storage(plan, all_datasets=only_target(rules.datasets.rule.name))


@cache
def announce():
    """Input functions call this, since hooks run neither in a dry run nor if nothing is to do."""
    if not (workflow.is_main_process and is_executing()):
        return
    graph = job_graph()
    forced = len(graph.forced & graph.finished)
    print(summary.summarise(plan, room_needed(), local_gpus(), forced), file=sys.stderr)
    if workflow.dryrun or only_target(rules.datasets.rule.name):
        return
    result = request.result
    staying = [run for run in plan.possible_runs if result(run.result_key) not in graph.forced]
    with plain_errors():
        check_environments(replace(plan, possible_runs=staying))
    if only_target(rules.all.rule.name) and not graph.to_do(plan.all_runs):
        show_outcome(plan)


def show_outcome(plan):
    """Only what is current: options such as --until end a workflow early."""
    if plan.unfinished:
        return
    if request.shard:
        sys.stderr.write(summary.after_shard(plan))
    elif layout.stamp(plan).exists():
        with suppress(FileNotFoundError):  # a deleted table, which is about to be redrawn
            sys.stderr.write(summary.score_table(plan))
