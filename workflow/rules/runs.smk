UNFINISHED = {run.result_key: run for run in plan.unfinished}
UNTRAINED = {
    run.training_key: run
    for run in UNFINISHED.values()
    if not request.checkpoint(run.training_key).exists()
}


def processors(run):
    return min(run.settings.training.threads, usable_cpus())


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
    threads: lambda wildcards: processors(UNTRAINED[wildcards.key])
    resources:
        cpus=lambda wildcards, threads: threads,
    message:
        "Training {wildcards.key}"
    shell:
        "{params.command} > {log:q} 2>&1"


rule evaluate:
    input:
        lambda wildcards: str(request.store(UNFINISHED[wildcards.key].store_key)),
        lambda wildcards: str(request.checkpoint(UNFINISHED[wildcards.key].training_key)),
    output:
        str(request.result("{key}")),
    log:
        str(request.cache / "logs" / "{key}.evaluate.log"),
    wildcard_constraints:
        key=any_of(UNFINISHED),
    params:
        command=lambda wildcards: condt("evaluate", UNFINISHED[wildcards.key]),
    threads: lambda wildcards: processors(UNFINISHED[wildcards.key])
    resources:
        cpus=lambda wildcards, threads: threads,
    priority: 1  # results first, so that a grid which is part done can be reported
    message:
        "Evaluating {wildcards.key}"
    shell:
        "{params.command} > {log:q} 2>&1"
