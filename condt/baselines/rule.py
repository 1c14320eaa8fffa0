"""What a baseline's Snakemake rule is given. Light, for planning."""

import json
from collections.abc import Callable
from typing import Any

from condt.spec.plan import Plan
from condt.spec.run import Run

JOB_FORMAT = 1


def describe_job(run: Run) -> str:
    """JSON of all that a rule may use beside the episodes. All of it is in the run's identity."""
    settings = run.settings
    job: dict[str, Any] = {
        "format": JOB_FORMAT,
        "seed": run.seed,
        "env": run.env if isinstance(run.env, str) else run.env.recipe(),
        "steps": settings.training.steps,
        "threads": settings.training.threads,
        "options": settings.options,
    }
    if run.self_reported:
        evaluation = settings.evaluation
        job |= {"starts": run.starts(evaluation.episodes), "step_limit": run.step_limit}
        job |= {"target": evaluation.target}
        if run.environment.domain == "atari":
            job |= evaluation.model_dump(include={"sticky_actions", "max_noops"})
    return json.dumps(job)


class Baseline:
    """The object that a rule's file knows as `baseline`. docs/baselines.md lists its attributes."""

    def __init__(self, plan: Plan, name: str) -> None:
        folders, home = plan.request, plan.request.handed_back(name)
        planned = [run for run in plan.runs if run.base_method == name]
        paths = {folders.trained(run).relative_to(home): run for run in planned}
        runs = {path.with_suffix("").as_posix(): run for path, run in paths.items()}

        def each(value: Callable[[Run], object]) -> Callable[[Any], object]:
            return lambda wildcards: value(runs[wildcards.key])

        self.dataset = each(lambda run: str(folders.export(run.store_key)))
        self.seed = each(lambda run: run.seed)
        self.job = each(describe_job)
        self.threads = each(lambda run: run.settings.training.threads)
        self.output = str(home / f"{{key}}{folders.trained(planned[0]).suffix}")
        self.log = str(folders.log(f"baselines/{name}/{{key}}", "rule"))
        self.folder = str(plan.rules[name].parent)
        # Named after the rule's files, so that what is installed here never outlives an edit.
        outside = planned[0].settings.outside
        assert outside is not None
        self.scratch = str(folders.cache / "scratch" / f"{name}-{outside.digest}")
