"""A command keeps its own log, since Snakemake would delete that of a job which is still running."""

from condt.check.planned import receipt, receipts


def by_checkpoint(runs):
    """Of the runs that share one, the first trains it. One that only acts anew comes last."""
    ranked = sorted(runs, key=lambda run: run.trained_as is not None)
    return {run.training_key: run for run in reversed(ranked) if not run.outside}


EVALUATIONS = {run.result_key: run for run in plan.possible_runs}
TRAININGS = by_checkpoint(plan.possible_runs)
UNFINISHED = plan.possibly_unfinished
UNTRAINED = [run for run in UNFINISHED if not run.outside and not request.trained(run).exists()]
# What the scheduler reserves for a job. The job itself uses the count in its own settings.
THREADS = max(run.settings.training.threads for run in plan.possible_runs)


def store_and_receipt(run):
    return [str(path) for path in (request.store(run.store_key), receipt(run, plan)) if path]


def evaluation_inputs(wildcards):
    run = EVALUATIONS[wildcards.key]
    return [*store_and_receipt(run), str(request.trained(run))]


rule check_method:
    output:
        update(str(request.cache / "checked" / "{key}")),
    localrule: True
    priority: 3  # a fault should show at once
    params:
        command=lambda wildcards, output: condt_line(
            "admit", "--", request.model_dump_json(), *output
        ),
    message:
        "Checking {wildcards.key}"
    shell:
        STAGE


rule train:
    input:
        lambda wildcards: store_and_receipt(TRAININGS[wildcards.key]),
    output:
        update(str(request.checkpoint("{key}"))),
    params:
        command=lambda wildcards: stage_line("train", TRAININGS[wildcards.key]),
    threads: THREADS
    message:
        "Training {wildcards.key}"
    shell:
        STAGE


rule evaluate:
    input:
        evaluation_inputs,
    output:
        update(str(request.result("{key}"))),
    params:
        command=lambda wildcards: stage_line("evaluate", EVALUATIONS[wildcards.key]),
    threads: THREADS
    priority: 1  # results first, so that a grid which is part done can be reported
    message:
        "Evaluating {wildcards.key}"
    shell:
        STAGE


restrict_rule("check_method", (path for path in receipts(plan) if not path.exists()))
restrict_rule("train", map(request.trained, UNTRAINED))
restrict_rule("evaluate", (request.result(run.result_key) for run in UNFINISHED))
