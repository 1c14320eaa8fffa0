"""What the workflow says before it starts."""

from collections import Counter

from condt.spec.hardware import ON_THE_CPU, torch_advice, torch_has_cuda, usable_cpus, visible_cards
from condt.spec.plan import Plan
from condt.spec.run import Run
from condt.spec.storage import Storage

CPU_FLOPS = 5e10  # about what one core sustains in training


def summarise(plan: Plan, storage: Storage, cluster: bool = False) -> str:
    unfinished = plan.unfinished
    device, on_cpu = ("whatever the cluster gives each job", False) if cluster else _device()
    datasets = {run.task: run.dataset.description for run in plan.runs}
    width = max(map(len, datasets))
    lines = [
        f"condt suite '{plan.request.suite}': {plan.description}",
        f"  Runs     {len(plan.runs)}, of which {len(unfinished)} are still to do",
        f"  Methods  {', '.join(plan.methods)}",
        f"  Seeds    {', '.join(map(str, plan.seeds))}",
        f"  Device   {device}",
        f"  Data     {storage.describe()}",
        *(f"    {task:<{width}}  {description}" for task, description in datasets.items()),
        f"  Report   {plan.report_dir}",
        "Choose another suite with --config suite=NAME, and a part of one with tasks=, methods= "
        "and seeds=. `condt list` shows them all, and `condt status` how far the runs are.",
    ]
    flops = sum(_transformer_flops(run) for run in unfinished if not run.outside)
    hours = flops / CPU_FLOPS / usable_cpus() / 3600
    if on_cpu and hours > 4:
        lines.append(
            f"WARNING: there is no GPU. On these processors, expect {hours:,.0f} hours or more. "
            "Use a machine with a GPU, or a part of the suite."
        )
    return "\n".join(lines) + "\n"


def _device() -> tuple[str, bool]:
    """What the jobs will compute on, and whether that is the processor."""
    if not (cards := visible_cards()):
        return f"CPU, {usable_cpus()} cores (no GPU is visible)", True
    counts = Counter(card.name for card in cards)
    names = ", ".join(f"{count} × {name}" for name, count in counts.items())
    if not torch_has_cuda():
        mend = f"{torch_advice(cards[0])} {ON_THE_CPU}"
        return f"WARNING: torch cannot use {names}, so its jobs will stop. {mend}", False
    return f"{names}, fed by {usable_cpus()} cores", False


def _transformer_flops(run: Run) -> float:
    """Six operations for each weight and token, at two tokens a step."""
    model, training = run.settings.model, run.settings.training
    weights = 12 * model.layers * model.width**2
    return 6 * weights * 2 * model.context * training.batch * training.steps
