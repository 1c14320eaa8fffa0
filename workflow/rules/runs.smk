"""A command keeps its own log, since Snakemake would delete that of a job which is still running."""

from condt.extend.check.commands import check_marker
from condt.jobs import resources as needs


def by_checkpoint(runs):
    """Of the runs that share one, the first trains it. Inference-only methods come last."""
    ranked = sorted(runs, key=lambda run: run.trained_as is not None)
    return grouped((run for run in ranked if not run.is_external), attrgetter("training_key"))


UNFINISHED = [run for run in plan.possible_runs if not request.result(run.result_key).exists()]
UNTRAINED = [run for run in UNFINISHED if not run.is_external and not request.trained(run).exists()]
UNTRAINED += [parent for run in UNTRAINED for parent in request.awaited(run)]
UNCHECKED = [run for run in with_parents(plan.possible_runs) if (path := check_marker(run, plan)) and not path.exists()]
RUNS["check_method"] = grouped(UNCHECKED, lambda run: check_marker(run, plan).name)
RUNS["train"] = by_checkpoint(with_parents(plan.possible_runs))
RUNS["evaluate"] = grouped(plan.possible_runs, attrgetter("result_key"))


def store_and_check(run):
    return [str(path) for path in (request.store(run.store_key), check_marker(run, plan)) if path]


def training_inputs(wildcards):
    run = run_of("train", wildcards)
    return [*store_and_check(run), *(str(request.trained(parent)) for parent in run.parents[:1])]


def evaluation_inputs(wildcards):
    run = run_of("evaluate", wildcards)
    return [*store_and_check(run), str(request.trained(run))]


def stage_resources(stage):
    """An external baseline's policy is evaluated on the CPU."""

    def gpus(wildcards):
        return [] if run_of(stage, wildcards).is_external else local_gpus() or []

    return {
        "gpu": lambda wildcards: int(not run_of(stage, wildcards).is_external),
        "tasks": 1,  # or else SLURM may start the command several times
        "gpu_mem_mb": lambda w: needs.gpu_mem_mb(plan, run_of(stage, w), stage, gpus(w)),
        "mem_mb": lambda wildcards: needs.mem_mb(plan, run_of(stage, wildcards), stage),
        "runtime": lambda wildcards, attempt: needs.runtime(run_of(stage, wildcards), stage, attempt),
    }


rule check_method:
    output:
        update(str(request.cache / "checked" / "{key}")),
    localrule: True
    priority: 3  # a fault should show at once
    params:
        command=job_command("check_method"),
    message:
        "Checking {wildcards.key}"
    shell:
        STAGE


rule train:
    input:
        training_inputs,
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
        STAGE


rule evaluate:
    input:
        evaluation_inputs,
    output:
        update(str(request.result("{key}"))),
    params:
        command=job_command("evaluate"),
    threads: lambda wildcards: run_of("evaluate", wildcards).settings.training.threads
    resources:
        **stage_resources("evaluate"),
    priority: 1  # results first, so that a grid which is part done can be reported
    message:
        "Evaluating {wildcards.key}"
    shell:
        STAGE


restrict_rule("check_method", (check_marker(run, plan) for run in UNCHECKED))
restrict_rule("train", map(request.trained, UNTRAINED))
restrict_rule("evaluate", (request.result(run.result_key) for run in UNFINISHED))
