"""A command keeps its own log, since Snakemake would delete that of a job which is still running."""

EVALUATIONS = {run.result_key: run for run in plan.runs}
# Reversed, so that a checkpoint which variants share records the ordinary run.
TRAININGS = {run.training_key: run for run in reversed(plan.runs) if not run.outside}
UNFINISHED = plan.unfinished
UNTRAINED = [run for run in UNFINISHED if not run.outside and not request.trained(run).exists()]
# What the scheduler reserves for a job. The job itself uses the count in its own settings.
THREADS = max(run.settings.training.threads for run in plan.runs)


def store_and_checkpoint(wildcards):
    run = EVALUATIONS[wildcards.key]
    return [str(request.store(run.store_key)), str(request.trained(run))]


rule train:
    input:
        lambda wildcards: str(request.store(TRAININGS[wildcards.key].store_key)),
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
        store_and_checkpoint,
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


restrict_rule("train", map(request.trained, UNTRAINED))
restrict_rule("evaluate", (request.result(run.result_key) for run in UNFINISHED))
