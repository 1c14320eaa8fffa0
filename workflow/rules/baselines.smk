"""The external baselines that the plan asks for. docs/baselines.md says how to write one."""

from condt.extend.rule import Baseline, check_rule_file
from condt.jobs.graph import baseline_stage

# Snakemake leaves it None, and torch cannot export a model whose class has no module.
__name__ = "snakemake.workflow"


rule export:
    input:
        job_inputs("export"),
    output:
        update(str(request.export("{key}"))),
    params:
        command=job_command("export"),
    resources:
        processors=1,
    message:
        "Exporting dataset {wildcards.key}"
    shell:
        "{params.command}"


rule keep:
    input:
        job_inputs("keep"),
    output:
        update(str(request.rule_outputs / "{key}")),
    params:
        command=job_command("keep"),
    localrule: True
    priority: 2
    message:
        "Keeping {wildcards.key}"
    shell:
        "{params.command}"


# The stage of each rule, by the rule's name. A workflow that imports this one may rename them.
STAGES = {
    getattr(rules, stage).rule.name: stage
    for stage in ("dataset", "check_method", "train", "evaluate", "export", "keep")
}
BASELINE_SETUPS = {}  # by baseline, what its runs share, such as a virtual environment


def include_baseline(name, file):
    global baseline
    baseline = Baseline(plan, name)
    names, earlier = dict(globals()), len(workflow.rules)
    workflow.include(file)
    added = list(workflow.rules)[earlier:]
    with plain_errors():
        check_rule_file(file, added, names, globals())
    for one in added:
        STAGES[one.name] = baseline_stage(name)
        one.resources["processors"] = processors
        if baseline.scratch in one.output:
            BASELINE_SETUPS[name] = baseline.scratch


def include_baselines():
    """In a function, so that the loop's names stay free for the baselines' files."""
    for name, file in plan.rules.items():
        include_baseline(name, file)


include_baselines()
