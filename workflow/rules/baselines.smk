"""The outside baselines that the plan asks for. docs/baselines.md says how to write one."""

from condt.baselines.rule import Baseline

EXPORTS = {run.store_key for run in plan.runs if run.outside}


rule export:
    input:
        str(request.store("{key}")),
    output:
        update(str(request.export("{key}"))),
    wildcard_constraints:
        key=any_of(key for key in EXPORTS if not request.export(key).exists()),
    params:
        python=sys.executable,
    message:
        "Exporting dataset {wildcards.key}"
    shell:
        "{params.python:q} -m condt export -- {input:q} {output:q}"


for name, file in plan.rules.items():
    baseline = Baseline(plan, name)

    include: file
