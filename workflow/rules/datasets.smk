from condt.runs.plan import with_parents

RUNS["dataset"] = grouped(with_parents(plan.possible_runs), attrgetter("store_key"))


rule datasets:
    """Prepare every dataset of the suite, for a machine that will then be offline."""
    input:
        announced(sorted({str(request.store(run.store_key)) for run in with_parents(plan.all_runs)})),


def dataset_threads(wildcards):
    """A replica is drawn on all cores, or on a cluster's login node on --local-cores."""
    if run_of("dataset", wildcards).dataset.kind != "replica":
        return 1
    if local_gpus() is None:
        return workflow.resource_settings.local_cores or 1
    return min(workflow.cores, usable_cpus())


rule dataset:
    output:
        update(directory(str(request.store("{key}")))),
    localrule: True  # a cluster's nodes often have no internet
    priority: 4  # the highest, so that a dead host shows at once
    threads: dataset_threads
    params:
        command=job_command("dataset"),
    message:
        "Preparing dataset {wildcards.key}"
    shell:
        STAGE


restrict_rule("dataset", (path for path in map(request.store, RUNS["dataset"]) if not path.exists()))
