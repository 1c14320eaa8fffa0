"""Stops a workflow whose results come from an earlier state of a user's environment or file."""

import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from condt.errors import InputError
from condt.runs.inputs import Input, differing, present, recorded
from condt.runs.plan import Plan
from condt.runs.result import Result
from condt.runs.run import Run

# Results on other episodes or another simulator may be other people's. The report sorts those out.
EDITABLE = ("module", "behaviour", "file")


def check_environments(plan: Plan) -> None:
    """These inputs are in no identity, so an outdated result is still in its place."""
    folders = plan.request
    play = cache(_play)
    outdated: dict[Input, list[Path]] = defaultdict(list)
    here = cache(lambda key, played: present([key], played))
    for run in plan.possible_runs:
        result = _stored(run, plan)
        if not (result and result.evaluation):
            continue
        played = folders.behaviour(run)
        if result.evaluation.behaviour and not isinstance(run.env, str):
            play(run.env.id, run.env.model_dump_json(), played)
        inputs = recorded(run, result.data, result.training, result.evaluation)
        trained_on = recorded(run, result.data, result.training)
        for key in inputs:
            if key.kind in EDITABLE and differing(inputs, here(key, played)):
                outdated[key].append(folders.result(run.result_key))
                if key in trained_on or run.self_reported:
                    outdated[key].append(folders.trained(run))
    if outdated:
        lines = []
        for key, paths in outdated.items():
            lines += [f"{key} has changed since it gave these files:", *(f"  {p}" for p in paths)]
        lines.append(
            "Old and new scores cannot share a mean. Undo the change, or move the files away: the "
            "same command then does their runs again."
        )
        raise InputError("\n".join(lines))


def _stored(run: Run, plan: Plan) -> Result | None:
    """None also for a run that can have no editable input. A warm start has its parents' too."""
    has_classes = any(one.settings.user_parts for one in (run, *run.parents))
    path = plan.request.result(run.result_key)
    if (has_classes or run.environment.is_custom) and path.exists():
        with suppress(InputError):  # the report names a damaged result
            return Result.load(path)
    return None


def _play(name: str, as_json: str, path: Path) -> None:
    """Record the environment's behaviour. A machine that only draws the report may lack it."""
    command = [sys.executable, "-P", "-m", "condt.evaluation.behaviour", as_json, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        path.unlink(missing_ok=True)
        reason = done.stderr.rpartition("Error: ")[2].strip().partition("\n")[0]
        print(
            f"{name} does not run here ({reason}), so its results are only checked against each "
            "other.",
            file=sys.stderr,
        )
