"""Which checks the workflow runs before it trains a user's method. Light, for planning."""

from pathlib import Path

from condt.spec.identity import identity
from condt.spec.plan import Plan
from condt.spec.roles import ROLES
from condt.spec.run import Run


def cases(plan: Plan, method: str) -> dict[str, Run]:
    """One of its runs for each environment and set of options, by a digest with its code."""
    runs = (run for run in plan.possible_runs if run.base_method == method)
    return {_digest(run): run for run in runs}


def _digest(run: Run) -> str:
    settings = run.settings
    parts = settings.model_dump(include={*ROLES, "options"})
    return identity(str(run.env), parts, settings.evaluation.options)


def receipts(plan: Plan) -> dict[str, Path]:
    """For each method that needs a check, the file that says it has passed."""
    theirs = {run.base_method for run in plan.possible_runs if run.settings.user_parts}
    return {
        name: plan.request.cache / "checked" / f"{name}-{identity(sorted(cases(plan, name)))}"
        for name, method in plan.methods.items()
        if name in theirs and method.check
    }
