"""The plan, and what the rules share.

A file's path holds the identity of all that decides it, so a file that exists is current.
Each rule therefore matches only the missing files: finished work has no rule that could redo
it, whatever is edited, touched or deleted upstream. Outputs are marked `update`, or Snakemake
would delete one that another process finished after the plan was made.
"""

import os
import shlex
import sys
from contextlib import contextmanager
from functools import cache
from operator import attrgetter

if not workflow.is_main_process:  # a cluster's job or a `run:` block: use the workflow's copy
    sys.path.insert(0, os.path.abspath(f".snakemake/condt/{os.environ['CONDT_INVOCATION']}"))

from condt.extend.rule import INVOCATION
from condt.jobs import frozen
from condt.jobs.arguments import check_folders, config_as_typed, refuse_forcing
from condt.jobs.environments import check_environments
from condt.jobs.estimate import storage
from condt.jobs.hardware import usable_cpus, visible_gpus
from condt.jobs.resources import total_gpu_mem_mb
from condt.jobs.shards import own_shard
from condt.jobs.summary import summarise
from condt.errors import InputError
from condt.runs.plan import make_plan, with_parents


@contextmanager
def plain_errors():
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    if workflow.is_main_process:
        plan = own_shard(make_plan(config_as_typed(config, workflow.config_settings)))
        check_folders(plan.request)
        frozen.freeze(plan)
    else:
        plan = frozen.frozen_plan()


envvars:
    INVOCATION,


request = plan.request
RESULTS = [str(request.result(run.result_key)) for run in plan.all_runs]
# For each rule and each value of its wildcard `key`, the runs that the job works for.
RUNS = {}
PLACES = {run.result_key: index for index, run in enumerate(with_parents(plan.possible_runs))}

GPUS = visible_gpus() if workflow.is_main_process else []
if GPUS and "gpu_mem_mb" not in workflow.global_resources:
    workflow.register_resource("gpu_mem_mb", total_gpu_mem_mb(GPUS))
if workflow.resource_settings.cores and not workflow.resource_settings.nodes:
    # Snakemake believes `--cores 8` on any machine, and has no public way to lower it. Its version
    # is pinned for this. With --jobs it counts jobs instead.
    workflow.global_resources["_cores"] = min(workflow.cores, usable_cpus())


def local_gpus():
    """None on a cluster. Snakemake knows its executor only once it has read the rules."""
    # A dry run replaces the executor. In the pinned Snakemake, only this setting shows a remote one.
    remote = workflow.execution_settings.use_threads if workflow.dryrun else workflow.non_local_exec
    return None if remote else GPUS


def only_target(name):
    return set(workflow.dag_settings.targets or ["all"]) == {name}


@cache
def announce():
    """Print the summary, and give the room that the work needs."""
    needs = storage(plan, all_datasets=only_target("datasets"))
    print(summarise(plan, needs, local_gpus()), file=sys.stderr)
    # Not in a hook, which Snakemake skips when every result exists.
    if not (workflow.dryrun or only_target("datasets")):
        with plain_errors():
            check_environments(plan)
    return needs


def announced(files):
    """As a rule's input, so that a dry run shows the summary too."""

    def inputs(wildcards):
        if workflow.is_main_process:
            announce()
        return files

    return inputs


def grouped(runs, key):
    groups = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def run_of(stage, wildcards):
    return RUNS[stage][wildcards.key][0]


def job_command(stage):
    return lambda wildcards: (
        f"{frozen.COMMAND} job {stage} {PLACES[run_of(stage, wildcards).result_key]}"
    )


# Before a baseline's own command, to give it a share of one GPU.
GPU_SLOT = f"{shlex.quote(sys.executable)} -P -m condt with-gpu"
GPU_SLOT += f" --jobs-per-gpu={request.jobs_per_gpu or 0} --"
# An output appears only when whole, so a job that is killed after that has still succeeded.
# Ignore signals, so that Snakemake keeps such an output.
STAGE = "trap : INT TERM; {params.command} --cores={threads} || test -e {output:q}"


@cache
def check_request():
    if workflow.is_main_process:
        with plain_errors():
            trainers = {*RUNS} - {"dataset", "check_method", "evaluate"}
            refuse_forcing(plan, workflow.dag_settings, trainers)


def restrict_rule(name, files):
    """Let a rule make only these files.

    The public way is a wildcard constraint that lists them, but Snakemake would copy and parse it
    again for every job. So this replaces a private method, and Snakemake's version is pinned.
    """
    restricted, paths = workflow.get_rule(name), set(map(str, files))

    def is_producer(path):
        check_request()  # every target but `figures` gets here, even a finished file
        return path in paths

    assert restricted.is_producer
    restricted.is_producer = is_producer
