"""What the workflow says before it starts."""

from collections import Counter

from condt.running.costs import flops
from condt.running.edits import edited_environments
from condt.running.hardware import (
    ON_THE_CPU,
    torch_advice,
    torch_has_cuda,
    usable_cpus,
    visible_gpus,
)
from condt.running.storage import Storage
from condt.spec.plan import Plan

SLOW_ON_A_CPU = 1e15  # operations in all, which take a core some hours


def summarise(plan: Plan, storage: Storage, cluster: bool = False) -> str:
    device, on_cpu = ("whatever the cluster gives each job", False) if cluster else find_device()
    datasets = {run.task: run.dataset.description for run in plan.all_runs}
    width = max(map(len, datasets))
    lines = [
        *facts(plan, storage, device),
        *(f"    {task:<{width}}  {description}" for task, description in datasets.items()),
        f"  Report   {plan.report_dir}",
        "Choose another suite with --config suite=NAME, and a part of one with tasks=, methods= "
        "and seeds=. `condt list` shows them all, `condt plan` the hours, and `condt status` how "
        "far the runs are.",
        *(f"WARNING: {warning}" for warning in warnings(plan)),
    ]
    if on_cpu and sum(flops(run) for run in plan.unfinished if not run.outside) > SLOW_ON_A_CPU:
        lines.append(
            "WARNING: there is no GPU, and this grid is large. "
            "`condt plan` measures its hours on these processors."
        )
    return "\n".join(lines) + "\n"


def warnings(plan: Plan) -> list[str]:
    return [*plan.warnings, *edited_environments(plan)]


def facts(plan: Plan, storage: Storage, device: str) -> list[str]:
    tuning = f" ({len(plan.tuning.runs)} for tuning)" if plan.tuning else ""
    return [
        f"condt suite '{plan.request.suite}': {plan.description}",
        f"  Runs     {len(plan.all_runs)}{tuning}, of which {len(plan.unfinished)} are still to do",
        f"  Methods  {', '.join(plan.methods)}",
        f"  Seeds    {', '.join(map(str, plan.seeds))}",
        f"  Device   {device}",
        f"  Data     {storage.describe()}",
    ]


def find_device() -> tuple[str, bool]:
    """What the jobs will compute on, and whether that is the processor."""
    if not (gpus := visible_gpus()):
        return f"CPU, {usable_cpus()} cores (no GPU is visible)", True
    counts = Counter(gpu.name for gpu in gpus)
    names = ", ".join(f"{count} × {name}" for name, count in counts.items())
    if not torch_has_cuda():
        mend = f"{torch_advice(gpus[0])} {ON_THE_CPU}"
        return f"WARNING: torch cannot use {names}, so its jobs will stop. {mend}", False
    return f"{names}, fed by {usable_cpus()} cores", False
