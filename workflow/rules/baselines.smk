"""The external baselines that the plan asks for. docs/baselines.md says how to write one."""

from condt.extend.rule import Baseline, Shared, check_rule_file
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


def include_rules(name, file, given):
    """Returns the scratch path, if one of the file's rules makes it."""
    global baseline
    baseline = given
    names, earlier = dict(globals()), len(workflow.rules)
    workflow.include(file)
    added = list(workflow.rules)[earlier:]
    with plain_errors():
        check_rule_file(file, plan.catalogue.files_of_rule(name), added, names, globals())
    for one in added:
        one.resources["processors"] = processors
        if isinstance(given, Baseline):  # a shared rule belongs to no run
            STAGES[one.name] = baseline_stage(name)
    return [given.scratch] if any(given.scratch in one.output for one in added) else []


def include_baselines():
    """In a function, so that the loop's names stay free for the baselines' files."""
    shared_setups = {}  # by each shared file of rules, which is included once
    for name, file in plan.rules.items():
        BASELINE_SETUPS[name] = []
        for path in plan.catalogue.shared_files(name):
            if path.suffix == ".smk":
                path = path.resolve()
                if path not in shared_setups:
                    shared_setups[path] = include_rules(name, path, Shared(plan, path))
                BASELINE_SETUPS[name] += shared_setups[path]
        BASELINE_SETUPS[name] += include_rules(name, file, Baseline(plan, name))


include_baselines()
