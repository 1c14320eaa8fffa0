"""What an external baseline's Snakemake rule is given. Planning imports this module."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from condt.config.catalogue import code_digest
from condt.errors import InputError
from condt.runs.plan import Plan
from condt.runs.run import Folders, Run

JOB_FORMAT = 1
INVOCATION = "CONDT_INVOCATION"  # the variable that tells a job which workflow run started it
COPIES = Path(".snakemake/condt")  # holds a folder for each workflow run, for as long as that lasts


def drafts() -> Path:
    """Where rules write. It is unique to this invocation, so a killed rule's file is never used."""
    return COPIES / os.environ[INVOCATION] / "drafts"


def draft(run: Run, folders: Folders) -> Path:
    return drafts() / folders.trained(run).relative_to(folders.rule_outputs)


def rule_key(run: Run, folders: Folders) -> str:
    """The wildcard in the path of the rule's output."""
    return f"{run.task}/{folders.trained(run).stem}"


def copy_whole(policy: Path, target: Path) -> None:
    """Copy an ONNX graph with its weights inside. Torch writes them to a second file."""
    import onnx
    from google.protobuf.message import Error

    try:
        target.write_bytes(onnx.load(policy).SerializeToString())
    except (Error, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(
            f"The rule's output {policy.name} is not a complete ONNX model under 2 GB ({error}). "
            "Fix the rule. If it writes scores, add '#| hands_back: result' to its file."
        ) from None


def describe_job(run: Run) -> str:
    """The JSON that a rule gets beside the dataset. All of it is in the run's identity."""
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
        if run.dataset.delayed_rewards:
            job["delayed_rewards"] = True
        job |= evaluation.model_dump(include=set[str](run.environment.family.options))
    return json.dumps(job)


class Baseline:
    """The object that a rule's file knows as `baseline`. docs/baselines.md lists its attributes."""

    def __init__(self, plan: Plan, name: str) -> None:
        folders = plan.request
        planned = [run for run in plan.possible_runs if run.base_method == name]
        runs = {rule_key(run, folders): run for run in planned}

        def each(value: Callable[[Run], object]) -> Callable[[Any], object]:
            return lambda wildcards: value(runs[wildcards.key])

        self.dataset = each(lambda run: str(folders.export(run.store_key)))
        self.seed = each(lambda run: run.seed)
        self.job = each(describe_job)
        self.threads = each(lambda run: run.settings.training.threads)
        self.output = str(drafts() / name / f"{{key}}{folders.trained(planned[0]).suffix}")
        self.log = str(folders.log(f"baselines/{name}/{{key}}", "rule"))
        self.folder = str(plan.rules[name].parent)
        # Named after the rule's files, so that what is installed here never outlives an edit.
        outside = planned[0].settings.outside
        assert outside is not None
        self.scratch = str(folders.cache / "scratch" / f"{name}-{outside.digest}")


class Shared:
    """What `baseline` is in a file of rules that several baselines share."""

    def __init__(self, plan: Plan, file: Path) -> None:
        self.folder = str(file.parent)
        digest = code_digest(file.parent, [file])
        self.scratch = str(plan.request.cache / "scratch" / f"{file.stem}-{digest}")


def check_rule_file(
    path: Path,
    files: list[Path],
    rules: Iterable[Any],
    before: Mapping[str, object],
    after: Mapping[str, object],
) -> None:
    """`files` are those in the baseline's identity, and `rules` those that `path` added.

    `before` and `after` are the workflow's globals.
    """
    for name, value in before.items():
        if after.get(name) is not value and not name.startswith("__"):
            raise InputError(
                f"{path} defines '{name}', which the workflow or another baseline uses. Rename it."
            )
    known = {file.resolve() for file in files}
    for rule in rules:
        for used in filter(None, (rule.script, rule.notebook, rule.conda_env)):
            file = Path(path.parent, str(used)).resolve()
            if file.is_file() and file not in known:
                raise InputError(
                    f"{path} uses {used}, whose edits would retrain nothing. Name it "
                    f"{path.stem}{file.suffix}, or list it in the rule's header under 'shares'."
                )
