"""Turns an external baseline's output, a policy or its own scores, into an ordinary result."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field, StrictFloat

from condt.config.yaml_files import read_small
from condt.data.store import Store
from condt.envs.environment import PACKAGES
from condt.errors import InputError
from condt.evaluation.evaluate import plan_trials, unless_diverged
from condt.evaluation.onnx_policy import OnnxActor, OnnxPolicy
from condt.evaluation.rollout import Evaluator, Trial
from condt.runs.result import Episodes, Evaluation, Machine, Result
from condt.runs.run import Run
from condt.schema import Count, Record, parse
from condt.training.devices import describe

UNKNOWN = "not recorded"


class SelfReported(Record):
    """The episodes of a rule that evaluates its own policy."""

    format: Literal[1] = 1
    returns: Annotated[list[StrictFloat], Field(fail_fast=True)]
    lengths: Annotated[list[Count], Field(fail_fast=True)]
    versions: dict[str, str] = Field(default_factory=dict)


def evaluate_external(run: Run, path: Path, store: Store) -> Result:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Run the workflow with methods={run.base_method}.")
    headline, _, _ = plan_trials(run, store.summary)
    evaluation = unless_diverged(
        run,
        (lambda _: _read_scores(run, path, headline))
        if run.self_reported
        else partial(_roll_out, run, path, headline),
    )
    return Result(
        revisions=run.revisions, run=run, data=store.summary, training=None, evaluation=evaluation
    )


def _roll_out(run: Run, path: Path, headline: Trial, evaluator: Evaluator) -> Evaluation:
    started = time.perf_counter()
    actor = partial(OnnxActor, OnnxPolicy(path, run.environment.spaces))
    [final] = evaluator.rollout(actor, [headline])
    machine = describe(torch.device("cpu"), *PACKAGES, "onnxruntime")
    seconds = time.perf_counter() - started
    return Evaluation(final=final, curve=[], sweep=[], probe=None, seconds=seconds, machine=machine)


def _read_scores(run: Run, path: Path, headline: Trial) -> Evaluation:
    content, fix = read_small(path), "Fix the baseline's rule, or delete the file."
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). {fix}") from None
    reported, episodes = parse(SelfReported, data, path), len(headline.seeds)
    if {len(reported.returns), len(reported.lengths)} != {episodes}:
        raise InputError(
            f"{path} has {len(reported.returns)} returns and {len(reported.lengths)} lengths, but "
            f"the job has {episodes} starts. {fix}"
        )
    if (longest := max(reported.lengths)) > run.step_limit:
        raise InputError(
            f"{path} has an episode of {longest} steps, but the job's step_limit is "
            f"{run.step_limit}. {fix}"
        )
    final = Episodes(target=headline.target, returns=reported.returns, lengths=reported.lengths)
    machine = Machine(device=UNKNOWN, precision=UNKNOWN, versions=reported.versions)
    return Evaluation(final=final, curve=[], sweep=[], probe=None, seconds=None, machine=machine)
