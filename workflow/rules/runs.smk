"""A dataset, a training and an evaluation for each run.

Outputs are marked `update`, so Snakemake keeps the old file if a forced job fails, and keeps a
file that another process finishes meanwhile. Each command writes its own log, since Snakemake
would delete the log of a job that another process is still running.
"""

from condt.jobs import resources as needs


def dataset_threads(wildcards):
    """A replica is drawn on all cores, or on a cluster's login node on --local-cores."""
    if run_of("dataset", wildcards).dataset.kind != "replica":
        return 1
    if local_gpus() is None:
        return workflow.resource_settings.local_cores or 1
    return min(workflow.resource_settings.cores or 1, usable_cpus())


def stage_resources(stage):
    """An external baseline's policy is evaluated on the CPU."""

    def gpu_mem_mb(wildcards):
        run = run_of(stage, wildcards)
        return 0 if run.is_external else needs.gpu_mem_mb(plan, run, stage, local_gpus() or [])

    return {
        "processors": processors,
        "tasks": 1,  # or else SLURM may start the command several times
        "gpu": lambda wildcards: 0 if run_of(stage, wildcards).is_external else 1,
        "gpu_mem_mb": gpu_mem_mb,
        "mem_mb": lambda wildcards: needs.mem_mb(plan, run_of(stage, wildcards), stage),
        "runtime": lambda wildcards, attempt: needs.runtime(run_of(stage, wildcards), stage, attempt),
    }


rule dataset:
    input:
        job_inputs("dataset"),
    output:
        update(directory(str(request.store("{key}")))),
    params:
        command=job_command("dataset"),
    threads: dataset_threads
    resources:
        processors=processors,
    localrule: True  # a cluster's nodes often have no internet
    priority: 4  # the highest, so that a dead host shows at once
    message:
        "Preparing dataset {wildcards.key}"
    shell:
        "{params.command}"


rule train:
    input:
        job_inputs("train"),
    output:
        update(str(request.checkpoint("{key}"))),
    params:
        command=job_command("train"),
    threads: lambda wildcards: run_of("train", wildcards).settings.training.threads
    resources:
        **stage_resources("train"),
    message:
        "Training {wildcards.key}"
    shell:
        "{params.command}"


rule evaluate:
    input:
        job_inputs("evaluate"),
    output:
        update(str(request.result("{key}"))),
    wildcard_constraints:
        key=r"(?!cache/).+/seed\d+-\w+-\w+",
    params:
        command=job_command("evaluate"),
    threads: lambda wildcards: run_of("evaluate", wildcards).settings.training.threads
    resources:
        **stage_resources("evaluate"),
    priority: 1  # results first, so that a grid which is part done can be reported
    message:
        "Evaluating {wildcards.key}"
    shell:
        "{params.command}"


rule check_method:
    """Check a user's classes, or a warm start, before their first training."""
    input:
        job_inputs("check_method"),
    output:
        update(str(request.cache / "checked" / "{key}")),
    params:
        command=job_command("check_method"),
    resources:
        processors=1,
    localrule: True
    priority: 3  # a fault should show at once
    message:
        "Checking {wildcards.key}"
    shell:
        "{params.command}"
