"""What the workflow says before it starts."""

from condt.spec.hardware import first_gpu, usable_cpus
from condt.spec.plan import Plan

# Tokens times weights times updates: above this, a run takes hours on one processor.
HEAVY_RUN = 1e13


def summarise(plan: Plan) -> str:
    request = plan.request
    unfinished = [run for run in plan.runs if not request.result(run.result_key).exists()]
    datasets = {run.task: run.dataset.description for run in plan.runs}
    width = max(map(len, datasets))
    gpu = first_gpu()
    lines = [
        f"condt suite '{request.suite}': {plan.description}",
        f"  Runs     {len(plan.runs)}, of which {len(unfinished)} are still to do",
        f"  Methods  {', '.join(plan.methods)}",
        f"  Seeds    {', '.join(map(str, plan.seeds))}",
        f"  Device   {gpu or f'CPU, {usable_cpus()} cores (no GPU found)'}",
        "  Data",
        *(f"    {task:<{width}}  {description}" for task, description in datasets.items()),
        f"  Report   {plan.report_dir}",
        "Choose another suite with --config suite=NAME, and a part of one with tasks=, methods= "
        "and seeds=. `condt list` shows them all.",
    ]
    return "\n".join(lines) + "\n"
