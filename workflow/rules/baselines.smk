"""The outside baselines that the plan asks for. docs/baselines.md says how to write one."""

from condt.baselines.rule import Baseline, check_rule_file, draft

EXPORTS = {run.store_key for run in plan.possible_runs if run.outside}
HANDED_BACK = {
    request.trained(run).relative_to(request.handed_back).as_posix(): run
    for run in plan.possibly_unfinished
    if run.outside and not request.trained(run).exists()
}


envvars:
    INVOCATION,


rule export:
    input:
        str(request.store("{key}")),
    output:
        update(str(request.export("{key}"))),
    params:
        command=lambda wildcards, input, output: condt_line("export", "--", *input, *output),
    message:
        "Exporting dataset {wildcards.key}"
    shell:
        STAGE


rule keep:
    input:
        lambda wildcards: str(draft(HANDED_BACK[wildcards.key], request)),
    output:
        update(str(request.handed_back / "{key}")),
    localrule: True
    priority: 2
    params:
        command=lambda wildcards: stage_line("keep", HANDED_BACK[wildcards.key]),
    message:
        "Keeping {wildcards.key}"
    shell:
        STAGE


restrict_rule("export", (path for path in map(request.export, EXPORTS) if not path.exists()))
restrict_rule("keep", map(request.trained, HANDED_BACK.values()))


def include_baselines():
    global baseline
    for name, file in plan.rules.items():
        baseline = Baseline(plan, name)
        names, earlier = dict(globals()), len(workflow.rules)
        workflow.include(file)
        with plain_errors():
            check_rule_file(file, list(workflow.rules)[earlier:], names, globals())


include_baselines()
