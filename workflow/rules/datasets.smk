STORES = {run.store_key: run for run in plan.all_runs}


rule datasets:
    """Prepare every dataset of the suite, for a machine that will then be offline."""
    input:
        announced([str(request.store(key)) for key in STORES]),


rule dataset:
    output:
        update(directory(str(request.store("{key}")))),
    localrule: True  # a cluster's nodes often have no internet
    params:
        command=lambda wildcards: stage_line("dataset", STORES[wildcards.key]),
    message:
        "Preparing dataset {wildcards.key}"
    shell:
        STAGE


restrict_rule("dataset", (path for path in map(request.store, STORES) if not path.exists()))
