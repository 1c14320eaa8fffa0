"""Stops a workflow whose results come from an earlier state of a user's environment or file."""

import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from condt.config.local_code import changed_files, edited, file_digest
from condt.envs.environment import CustomEnvironment
from condt.errors import InputError
from condt.runs.behaviour import Behaviour
from condt.runs.plan import Plan
from condt.runs.result import Result
from condt.runs.run import Run


def check_environments(plan: Plan) -> None:
    """An environment's code and files are in no identity, so its results stay in place."""
    present = cache(_present_behaviour)
    outdated: dict[str, list[Path]] = defaultdict(list)
    digest = cache(file_digest)
    for run in plan.possible_runs:
        # A warm start's result also records the files that its parents' classes read.
        has_classes = any(one.settings.user_parts for one in (run, *run.parents))
        result = _stored(run, plan) if has_classes or run.environment.is_custom else None
        if not result or not (stored := result.evaluation):
            continue
        trained_with = (result.training and result.training.machine.files) or {}
        for name in changed_files((stored.machine.files or {}) | trained_with, digest):
            outdated[name].append(plan.request.result(run.result_key))
            outdated[name] += [plan.request.trained(run)] * (name in trained_with)
        if not isinstance(run.env, CustomEnvironment):
            continue
        # Files too, because the fixed actions may never reach what was edited, such as a goal.
        changed = edited(stored.environment_code)
        if stored.behaviour and not changed:
            now = present(run.env.id, run.env.model_dump_json(), plan.request.behaviour(run))
            if now and not now.matches(stored.behaviour):
                changed = [f"The behaviour of {run.env}"]
        if changed:
            outdated[changed[0]].append(plan.request.result(run.result_key))
            outdated[changed[0]] += [plan.request.trained(run)] * run.self_reported
    if outdated:
        raise InputError(
            "\n".join(
                f"{what} has changed since it gave these files, and old and new scores cannot "
                "share a mean. Undo the change, or move the files away: the same command "
                "then does their runs again." + "".join(f"\n  {path}" for path in paths)
                for what, paths in outdated.items()
            )
        )


def _stored(run: Run, plan: Plan) -> Result | None:
    if (path := plan.request.result(run.result_key)).exists():
        with suppress(InputError):  # the report names a damaged result
            return Result.load(path)
    return None


def _present_behaviour(name: str, as_json: str, path: Path) -> Behaviour | None:
    """None where the simulator does not run, as on a machine that only draws the report."""
    command = [sys.executable, "-P", "-m", "condt.evaluation.behaviour", as_json, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not done.returncode:
        return Behaviour.load(path)
    reason = done.stderr.rpartition("Error: ")[2].strip().partition("\n")[0]
    print(
        f"{name} does not run here ({reason}), so its results are only checked against each other.",
        file=sys.stderr,
    )
    return None
