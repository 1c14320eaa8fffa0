"""suite -> dataset -> train -> evaluate -> result -> report. See README.md."""

from snakemake.utils import min_version

min_version("9")


include: "workflow/rules/common.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/baselines.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/tuning.smk"
include: "workflow/rules/hooks.smk"


rule all:
    input:
        announced(RESULTS if request.shard else TUNED_REPORT if TUNING else REPORT),
    default_target: True
