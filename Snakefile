"""suite -> dataset -> train -> evaluate -> result -> report. See README.md."""

from snakemake.utils import min_version

min_version("9.14")


include: "workflow/rules/common.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/baselines.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/tuning.smk"
include: "workflow/rules/hooks.smk"


def final_files(wildcards):
    announce()
    if request.shard:
        return needed(RESULTS)
    return TUNED_REPORT if TUNING else current_report()


def shared_files(wildcards):
    announce()
    methods = {run.base_method for run in job_graph().to_do(plan.all_runs)}
    setups = [path for method in sorted(methods) for path in BASELINE_SETUPS.get(method, [])]
    return [*needed(job_graph().shared_files()), *setups]


rule all:
    input:
        final_files,
    default_target: True


rule datasets:
    """Prepare what the runs share, for shards in one folder or a machine that will be offline."""
    input:
        shared_files,
