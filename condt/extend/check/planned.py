"""Which checks the workflow runs before it trains a user's method. Light, for planning."""

from pathlib import Path

from condt.config.roles import ROLES
from condt.identity import identity
from condt.runs.plan import Plan
from condt.runs.run import Run


def check_marker(run: Run, plan: Plan) -> Path | None:
    """The file that says that its classes passed, if they must. Runs of one model share it."""
    settings = run.settings
    if not (settings.user_parts and plan.methods[run.base_method].check):
        return None
    parts = settings.model_dump(include={*ROLES, "options"})
    model = settings.model.model_dump(exclude={"dropout"})
    digest = identity(str(run.env), parts, model, settings.evaluation.options)
    return plan.request.cache / "checked" / f"{run.base_method}-{digest}"


def check_markers(plan: Plan) -> dict[Path, Run]:
    return {path: run for run in plan.possible_runs if (path := check_marker(run, plan))}
