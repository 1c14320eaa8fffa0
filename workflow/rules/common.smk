"""The plan, and what the rules share.

A file's path holds the identity of all that decides it, so a file that exists is current.
Each rule therefore matches only the missing files: finished work has no rule that could redo
it, whatever is edited, touched or deleted upstream. Outputs are marked `update`, or Snakemake
would delete one that another process finished after the plan was made.
"""

import atexit
import os
import secrets
import shlex
import sys
from contextlib import ExitStack, contextmanager
from functools import cache

from condt.baselines.rule import INVOCATION, drafts
from condt.running.arguments import check_folders, config_as_typed
from condt.running.edits import edited_environments
from condt.running.hardware import usable_cpus
from condt.running.lifetime import clean_up, closing_words, drop_stale_locks, revive_preempted_jobs
from condt.running.server import serving
from condt.running.storage import estimate
from condt.running.summary import summarise
from condt.spec.errors import InputError
from condt.spec.files import holding
from condt.spec.plan import make_plan


@contextmanager
def plain_errors():
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    plan = make_plan(config_as_typed(config, workflow.config_settings))
    check_folders(plan.request)

request = plan.request
RESULTS = [str(request.result(run.result_key)) for run in plan.runs]
ON_CLUSTER = workflow.resource_settings.nodes is not None


def only_target(name):
    """Snakemake knows its targets only once it has read this file."""
    return set(workflow.dag_settings.targets) == {name}


@cache
def announce():
    """Print the summary, and give the room that the work needs."""
    needs = estimate(plan, all_datasets=only_target("datasets"))
    print(summarise(plan, needs, ON_CLUSTER), file=sys.stderr)
    return needs


def announced(files):
    """As a rule's input, so that a dry run shows the summary too."""

    def inputs(wildcards):
        if workflow.is_main_process:
            announce()
        return files

    return inputs


# A cluster's job reads this file again, only to find its own rule.
if workflow.is_main_process:
    ALIVE = drop_stale_locks()
    os.environ[INVOCATION] = secrets.token_hex(8)
    if ON_CLUSTER:
        revive_preempted_jobs()
    elif workflow.resource_settings.cores:
        # Snakemake believes `--cores 8` on any machine.
        workflow.global_resources["_cores"] = min(workflow.cores, usable_cpus())

    onstart:
        if not only_target("figures"):
            needs = announce()
            clean_up(plan)
            with plain_errors():
                needs.check()
                if edits := "\n".join(edited_environments(plan)):
                    raise InputError(edits)
            until_exit = ExitStack()
            atexit.register(until_exit.close)
            if plan.rules:
                until_exit.enter_context(holding(drafts(request)))
            if not ON_CLUSTER:
                until_exit.enter_context(serving())

    onsuccess:
        if not only_target("figures"):
            sys.stderr.write(closing_words(plan))

    onerror:
        if not only_target("figures"):
            sys.stderr.write(closing_words(plan))


def condt_line(*arguments):
    return shlex.join([sys.executable, "-m", "condt", *arguments])


# Before a baseline's own command, to give it a share of one GPU.
GPU_SLOT = condt_line("with-gpu", "--")
# An output appears only when whole, so a job that is killed after that has still succeeded. Its
# shell outlives a signal to the whole workflow to say so, or Snakemake would delete the output.
STAGE = "trap : INT TERM; {params.command} || test -e {output:q}"


def restrict_rule(name, files):
    """Let a rule make only these files.

    A wildcard constraint that lists them would be copied and parsed again for every job.
    """
    restricted, paths = workflow.get_rule(name), set(map(str, files))
    assert restricted.is_producer  # which is how Snakemake asks
    restricted.is_producer = paths.__contains__


def stage_line(command, run=None):
    """The shell line for a stage: of one run, or else of the whole request."""
    options = {"data-dir": request.data_dir, "results-dir": request.results_dir}
    if command == "dataset":
        arguments = [run.task]
    elif run:
        arguments = [run.task, run.method, str(run.seed)]
        planned = run.training_key if command == "train" else run.result_key
        options |= {"suite": request.suite, "planned": planned}
    else:
        arguments = []
        options |= {"suite": request.suite, "reports-dir": request.reports_dir}
        for key in ("tasks", "methods", "seeds"):
            if chosen := getattr(request, key):
                options[key] = f"[{','.join(map(str, chosen))}]"
    flags = [f"--{key}={value}" for key, value in options.items()]
    if command == "train":
        flags.append("--tensorboard" if request.tensorboard else "--no-tensorboard")
    return condt_line(command, *arguments, *flags)
