"""Splitting a grid among machines, in parts of about equal cost."""

from collections import Counter
from dataclasses import replace

from condt.errors import InputError
from condt.jobs.estimate import GPU, seconds
from condt.runs.plan import Plan


def own_shard(plan: Plan) -> Plan:
    """The plan of the shard that the config names. All methods of a task and seed stay together.

    While a tuning is unfinished, the shards split its runs and start no final run. So every shard
    chooses its winners from the same results.
    """
    if not plan.request.shard:
        return plan
    number, count = plan.request.shard
    runs = plan.tuning.runs if plan.tuning and plan.tuning.pending else plan.runs
    # A method that joins the suite from one machine's own config must not move the split.
    joined = () if plan.request.methods else plan.catalogue.joining(plan.request.suite)
    costs: Counter[tuple[str, int]] = Counter()
    for run in runs:
        cost = 0 if run.base_method in joined else round(1000 * sum(seconds(run, GPU)))
        costs[run.task, run.seed] += cost
    if count > len(costs) and not plan.awaits_tuning:
        raise InputError(
            f"This grid has {len(costs)} pairs of a task and a seed, so it has no {count} shards."
        )
    shards: list[list[tuple[str, int]]] = [[] for _ in range(count)]
    loads = [0] * count
    for group in sorted(costs, key=lambda group: (-costs[group], group)):
        lightest = loads.index(min(loads))
        shards[lightest].append(group)
        loads[lightest] += costs[group] or 1
    return replace(plan, shard=frozenset(shards[number - 1]))
