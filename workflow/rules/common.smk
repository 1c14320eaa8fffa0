"""The plan, and what the rules share.

A file's path holds the identity of all that decides it, so a file that exists is current.
Each rule therefore matches only the missing files: finished work has no rule that could redo
it, whatever is edited, touched or deleted upstream.
"""

import re
import shlex
import sys
from contextlib import contextmanager
from itertools import pairwise

from condt.spec.errors import InputError
from condt.spec.hardware import usable_cpus
from condt.spec.plan import make_plan
from condt.spec.storage import estimate
from condt.spec.summary import summarise


@contextmanager
def plain_errors():
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


with plain_errors():
    plan = make_plan(config)

request = plan.request
RESULTS = [str(request.result(run.result_key)) for run in plan.runs]

# Snakemake does not tell a Snakefile its targets, and a dry run should show the summary too.
WORDS = {word for flag, word in pairwise(sys.argv) if flag not in ("--cores", "-c", "--jobs", "-j")}
TARGETS = WORDS & {"all", "datasets", "figures"}
if TARGETS != {"figures"}:
    needs = estimate(plan, all_datasets=TARGETS == {"datasets"})
    print(summarise(plan, needs), file=sys.stderr)

    onstart:
        with plain_errors():
            needs.check()


# Snakemake believes `--cores 8` on any machine. More jobs than processors only add memory.
if "cpus" not in workflow.global_resources:
    workflow.global_resources["cpus"] = usable_cpus()


def any_of(keys):
    """A wildcard constraint for exactly these keys."""
    return "|".join(map(re.escape, keys)) or "(?!)"


def condt(command, run=None):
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
    return shlex.join([sys.executable, "-m", "condt", command, *arguments, *flags])
