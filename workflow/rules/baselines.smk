"""The external baselines that the plan asks for. docs/baselines.md says how to write one."""

from condt.extend.rule import Baseline, check_rule_file, draft

# Snakemake leaves it None, and torch cannot export a model whose class has no module.
__name__ = "snakemake.workflow"

EXTERNAL = [run for run in UNFINISHED if run.is_external]
EXTERNAL = [run for run in EXTERNAL if not request.trained(run).exists()]
RUNS["export"] = grouped(filter(attrgetter("is_external"), plan.possible_runs), attrgetter("store_key"))
RUNS["keep"] = grouped(
    EXTERNAL, lambda run: request.trained(run).relative_to(request.rule_outputs).as_posix()
)


rule export:
    input:
        str(request.store("{key}")),
    output:
        update(str(request.export("{key}"))),
    params:
        command=job_command("export"),
    message:
        "Exporting dataset {wildcards.key}"
    shell:
        STAGE


rule keep:
    input:
        lambda wildcards: str(draft(run_of("keep", wildcards), request)),
    output:
        update(str(request.rule_outputs / "{key}")),
    localrule: True
    priority: 2
    params:
        command=job_command("keep"),
    message:
        "Keeping {wildcards.key}"
    shell:
        STAGE


restrict_rule("export", (path for path in map(request.export, RUNS["export"]) if not path.exists()))
restrict_rule("keep", map(request.trained, EXTERNAL))


def include_baselines():
    global baseline
    for name, file in plan.rules.items():
        baseline = Baseline(plan, name)
        names, earlier = dict(globals()), len(workflow.rules)
        workflow.include(file)
        with plain_errors():
            check_rule_file(file, added := list(workflow.rules)[earlier:], names, globals())
        # A job without a key, such as one that installs packages, works for all the runs.
        runs = [run for run in EXTERNAL if run.base_method == name]
        RUNS.update({one.name: grouped(runs, baseline.key_of) | {None: runs} for one in added})


include_baselines()
