"""From a checkpoint to a result: all that the report will need."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import torch
from gymnasium import Env

from condt.config.local_code import files_read, loaded_modules
from condt.data.steps import StepTable
from condt.data.store import Store
from condt.envs.environment import PACKAGES
from condt.envs.make import make_env
from condt.errors import InputError
from condt.evaluation.agent import NotFinite, agent_factory
from condt.evaluation.behaviour import are_independent, observe
from condt.evaluation.probe import probe
from condt.evaluation.rollout import Evaluator, Trial
from condt.models.model import DecisionTransformer
from condt.runs.inputs import episodes
from condt.runs.result import CurvePoint, DataSummary, Evaluation, Result
from condt.runs.run import Run
from condt.training.checkpoint import Checkpoint
from condt.training.devices import describe

logger = logging.getLogger(__name__)


def evaluate(run: Run, checkpoint: Checkpoint, store: Store, device: torch.device) -> Result:
    header = checkpoint.header
    checkpoint.check_inputs(episodes(run, store.digest))
    evaluation = None
    if not header.training.diverged:
        evaluation = unless_diverged(run, partial(_measure, run, checkpoint, store, device))
    return Result(
        revisions=run.revisions,
        run=run,
        data=header.data,
        training=header.training,
        evaluation=evaluation,
    )


def unless_diverged(run: Run, measure: Callable[[Evaluator], Evaluation]) -> Evaluation | None:
    """Call `measure`, and return None if the policy's actions are not finite.

    For a custom environment, it also records its behaviour and the digests of its modules.
    """
    evaluator, env = evaluator_of(run), run.env
    try:
        if isinstance(env, str):
            return measure(evaluator)
        behaviour, imported_first = observe(env), loaded_modules()
        if not (behaviour.repeats and are_independent(env)):
            logger.info(f"Instances of {env} may share a simulator, so episodes run one at a time")
            evaluator.at_once = 1
        with closing(evaluator):
            evaluation = measure(evaluator)
    except NotFinite as reason:
        logger.warning(f"{run} diverged: {reason}.")
        return None
    if not observe(env).matches(behaviour):
        raise InputError(
            f"The behaviour of {env} changed while {run} was evaluated. If you edited it, run "
            "the same command again. If not, make its reset() and close() clear all of its state."
        )
    code = loaded_modules() | imported_first
    return evaluation.model_copy(update={"environment_code": code or None, "behaviour": behaviour})


def _measure(
    run: Run, checkpoint: Checkpoint, store: Store, device: torch.device, evaluator: Evaluator
) -> Evaluation:
    started, settings = time.perf_counter(), run.settings.evaluation
    headline, consistent, sweep = plan_trials(run, store.summary)

    model = checkpoint.model().to(device)
    agent = agent_factory(model, run.settings)
    final, *others = evaluator.rollout(agent, [headline, *consistent, *sweep])

    *earlier, last = checkpoint.header.snapshots
    shorter, curve = replace(headline, seeds=headline.seeds[: settings.curve_episodes]), []
    for step in earlier:
        snapshot = agent_factory(checkpoint.model(step).to(device), run.settings)
        curve.append(CurvePoint(step=step, episodes=evaluator.rollout(snapshot, [shorter])[0]))
    curve.append(CurvePoint(step=last, episodes=final))

    untrained = DecisionTransformer.untrained(run, store).to(device).eval()
    machine = describe(device, *PACKAGES, precision=run.settings.training.precision)
    return Evaluation(
        final=final,
        consistent=others[0] if consistent else None,
        curve=curve,
        sweep=others[len(consistent) :],
        probe=probe(model, untrained, StepTable(store), run.seed_for("probe")),
        seconds=time.perf_counter() - started,
        machine=machine.model_copy(update={"files": files_read(run.settings.user_parts)}),
    )


def plan_trials(run: Run, data: DataSummary) -> tuple[Trial, list[Trial], list[Trial]]:
    """The headline, Atari's consistent protocol if the headline mixes units, and the sweep."""
    settings, clipped = run.settings.evaluation, run.environment.clipped_rewards
    target = data.return_p90 if settings.target is None else settings.target
    trial = partial(Trial, delayed=run.dataset.delayed_rewards)
    subtract_clipped = clipped and settings.subtract == "clipped"
    headline = trial(target, run.starts(settings.episodes), clipped=subtract_clipped)
    consistent = []
    if clipped and not headline.clipped:
        consistent.append(trial(data.return_max, headline.seeds, clipped=True))
    span = data.return_max - data.return_min
    targets = [data.return_min + fraction * span for fraction in settings.sweep]
    sweep = [trial(aim, run.starts(settings.sweep_episodes), clipped=clipped) for aim in targets]
    return headline, consistent, sweep


def evaluator_of(run: Run) -> Evaluator:
    clipped = run.environment.clipped_rewards
    return Evaluator(env_maker(run), run.step_limit, record_clipped=clipped)


def env_maker(run: Run) -> Callable[..., Env]:
    options = run.settings.evaluation.model_dump(include=set[str](run.environment.family.options))
    return partial(make_env, run.env, **options)
