"""From a checkpoint to a result: all that the report will need."""

import time
from collections.abc import Callable
from functools import partial

import torch
from gymnasium import Env

from condt.data.steps import StepTable
from condt.data.store import Store
from condt.envs import make_env
from condt.evaluation.probe import probe
from condt.evaluation.rollout import Arena, Trial
from condt.models.model import DecisionTransformer
from condt.spec.errors import InputError
from condt.spec.identity import REVISIONS
from condt.spec.result import CurvePoint, DataSummary, Evaluation, Result
from condt.spec.run import Run
from condt.training.checkpoint import Checkpoint
from condt.training.devices import describe

SIMULATORS = ("gymnasium", "mujoco", "gymnasium-robotics", "ale-py", "opencv-python-headless")


def evaluate(run: Run, checkpoint: Checkpoint, store: Store, device: torch.device) -> Result:
    header = checkpoint.header
    if header.data.digest != store.digest:
        raise InputError(
            f"{run} was trained on other episodes than its store now holds, as when data is "
            "collected again on another processor. Delete its checkpoint to train it again."
        )
    diverged = header.training.diverged
    return Result(
        revisions=REVISIONS,
        run=run,
        data=header.data,
        training=header.training,
        evaluation=None if diverged else _measure(run, checkpoint, store, device),
    )


def _measure(run: Run, checkpoint: Checkpoint, store: Store, device: torch.device) -> Evaluation:
    started, settings = time.perf_counter(), run.settings.evaluation
    arena = arena_of(run)
    headline, consistent, sweep = plan_trials(run, store.summary)

    model = checkpoint.model().to(device)
    final, *others = arena.play(model, [headline, *consistent, *sweep])

    *earlier, last = checkpoint.header.snapshots
    shorter = Trial(headline.target, headline.seeds[: settings.curve_episodes], headline.clipped)
    curve = [
        CurvePoint(step=step, episodes=arena.play(checkpoint.model(step).to(device), [shorter])[0])
        for step in earlier
    ]
    curve.append(CurvePoint(step=last, episodes=final))

    untrained = DecisionTransformer.untrained(run, store).to(device).eval()
    return Evaluation(
        final=final,
        consistent=others[0] if consistent else None,
        curve=curve,
        sweep=others[len(consistent) :],
        probe=probe(model, untrained, StepTable(store), run.seed_for("probe")),
        seconds=time.perf_counter() - started,
        machine=describe(device, *SIMULATORS, precision=run.settings.training.precision),
    )


def plan_trials(run: Run, data: DataSummary) -> tuple[Trial, list[Trial], list[Trial]]:
    """The headline; Atari's other protocol, if the headline mixes units; and the sweep."""
    settings, atari = run.settings.evaluation, run.environment.domain == "atari"
    target = data.return_p90 if settings.target is None else settings.target
    headline = Trial(target, run.starts(settings.episodes), clipped=settings.subtract == "clipped")
    consistent = []
    if atari and not headline.clipped:
        consistent.append(Trial(data.return_max, headline.seeds, clipped=True))
    span = data.return_max - data.return_min
    sweep = [
        Trial(data.return_min + place * span, run.starts(settings.sweep_episodes), clipped=atari)
        for place in settings.sweep
    ]
    return headline, consistent, sweep


def arena_of(run: Run) -> Arena:
    return Arena(env_maker(run), run.step_limit, record_clipped=run.environment.domain == "atari")


def env_maker(run: Run) -> Callable[..., Env]:
    if run.environment.domain != "atari":
        return partial(make_env, run.env)
    options = run.settings.evaluation.model_dump(include={"sticky_actions", "max_noops", "resize"})
    return partial(make_env, run.env, **options)
