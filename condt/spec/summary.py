"""What the workflow says before it starts."""

from condt.spec.hardware import first_gpu, usable_cpus
from condt.spec.plan import Plan
from condt.spec.run import Run
from condt.spec.storage import Storage

CPU_FLOPS = 5e10  # about what one core sustains in training


def summarise(plan: Plan, storage: Storage) -> str:
    unfinished, gpu = plan.unfinished, first_gpu()
    datasets = {run.task: run.dataset.description for run in plan.runs}
    width = max(map(len, datasets))
    lines = [
        f"condt suite '{plan.request.suite}': {plan.description}",
        f"  Runs     {len(plan.runs)}, of which {len(unfinished)} are still to do",
        f"  Methods  {', '.join(plan.methods)}",
        f"  Seeds    {', '.join(map(str, plan.seeds))}",
        f"  Device   {gpu or f'CPU, {usable_cpus()} cores (torch finds no GPU)'}",
        f"  Data     {storage.describe()}",
        *(f"    {task:<{width}}  {description}" for task, description in datasets.items()),
        f"  Report   {plan.report_dir}",
        "Choose another suite with --config suite=NAME, and a part of one with tasks=, methods= "
        "and seeds=. `condt list` shows them all.",
    ]
    hours = sum(map(_transformer_flops, unfinished)) / CPU_FLOPS / usable_cpus() / 3600
    if not gpu and hours > 4:
        lines.append(
            f"WARNING: there is no GPU. On these processors, expect {hours:,.0f} hours or more. "
            "Use a machine with a GPU, or a part of the suite."
        )
    return "\n".join(lines) + "\n"


def _transformer_flops(run: Run) -> float:
    """Six operations for each weight and token, at two tokens a step."""
    model, training = run.settings.model, run.settings.training
    weights = 12 * model.layers * model.width**2
    return 6 * weights * 2 * model.context * training.batch * training.steps
