UNFINISHED = {run.result_key: run for run in plan.unfinished}
UNTRAINED = {
    run.training_key: run
    for run in UNFINISHED.values()
    if not request.checkpoint(run.training_key).exists()
}
# What the scheduler reserves for a job. The job itself uses the count in its own settings.
THREADS = min(max(run.settings.training.threads for run in plan.runs), usable_cpus())


def store_and_checkpoint(wildcards):
    run = UNFINISHED[wildcards.key]
    return [str(request.store(run.store_key)), str(request.checkpoint(run.training_key))]


rule train:
    input:
        lambda wildcards: str(request.store(UNTRAINED[wildcards.key].store_key)),
    output:
        str(request.checkpoint("{key}")),
    log:
        str(request.cache / "logs" / "{key}.train.log"),
    wildcard_constraints:
        key=any_of(UNTRAINED),
    params:
        command=lambda wildcards: condt("train", UNTRAINED[wildcards.key]),
    threads: THREADS
    resources:
        cpus=THREADS,
    message:
        "Training {wildcards.key}"
    shell:
        "{params.command} > {log:q} 2>&1"


rule evaluate:
    input:
        store_and_checkpoint,
    output:
        str(request.result("{key}")),
    log:
        str(request.cache / "logs" / "{key}.evaluate.log"),
    wildcard_constraints:
        key=any_of(UNFINISHED),
    params:
        command=lambda wildcards: condt("evaluate", UNFINISHED[wildcards.key]),
    threads: THREADS
    resources:
        cpus=THREADS,
    priority: 1  # results first, so that a grid which is part done can be reported
    message:
        "Evaluating {wildcards.key}"
    shell:
        "{params.command} > {log:q} 2>&1"
