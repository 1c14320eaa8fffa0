"""For `condt plan`: hours that were measured, and what would stop the grid."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean
from typing import Any

import torch

from condt.data.store import Store
from condt.running.costs import Cost, in_words, together
from condt.running.hardware import usable_cpus, visible_gpus
from condt.running.status import remaining
from condt.running.storage import TYPICAL_GAME_STEPS, Storage
from condt.running.timing import SimulatorPace, cost_of, time_model, time_simulator
from condt.spec.errors import InputError
from condt.spec.identity import identity
from condt.spec.plan import Plan
from condt.spec.result import Result
from condt.spec.roles import ROLES
from condt.spec.run import Run
from condt.spec.sources import (
    CollectedSource,
    DopamineSource,
    FileSource,
    MinariSource,
    MixtureSource,
    ReplicaSource,
    Source,
)

JOB_SECONDS = 0.4  # to schedule a job, build its model and write its file
FALLING = ("hopper", "walker2d")  # a trained policy lasts about half their step limit
# The settings that decide how long a step takes.
PACE: Any = {
    **dict.fromkeys(ROLES, True),
    "options": True,
    "model": {"layers", "heads", "width", "context", "activation", "dropout", "convolutions"},
    "contrast": {"schedule", "keep_loss", "batch", "views"},
    "training": {"batch", "threads", "precision"},
}


def hours(plan: Plan, cores: int) -> str:
    """Each distinct model and simulator is timed, as many at once as jobs will run."""
    runs = [run for run in plan.unfinished if not run.outside]
    left_out = " Baseline rules are not timed." * (len(runs) < len(plan.unfinished))
    if not runs:
        return f"none.{left_out}"
    cores, gpus = min(cores, usable_cpus()), len(visible_gpus())
    jobs = max(cores // max(run.settings.training.threads for run in runs), 1)
    models, tasks = {_model(run): run for run in runs}, {run.task: run for run in runs}
    envs = {repr(run.env): run.env for run in runs}
    torch.set_num_threads(1)
    with ProcessPoolExecutor(gpus or jobs, get_context("fork")) as pool:
        paces = dict(zip(models, pool.map(time_model, models.values()), strict=True))
        simulators = dict(zip(envs, pool.map(time_simulator, envs.values()), strict=True))
    simulator = {task: simulators[repr(run.env)] for task, run in tasks.items()}
    length = {task: _episode_length(plan, run) for task, run in tasks.items()}

    costs: list[Cost] = []
    trained = set()  # runs that differ only in how they act share a training
    for run in runs:
        steps = min(length[run.task], run.step_limit)
        cost = cost_of(run, paces[_model(run)], simulator[run.task], steps)
        cost = Cost(evaluate=cost.evaluate) if run.training_key in trained else cost
        costs.append(remaining(run, cost, plan.request))
        trained.add(run.training_key)
    data = {
        task: _collection_seconds(plan.all_tasks[task].source, simulator[task], length[task])
        * (not plan.request.store(run.store_key).exists())
        for task, run in tasks.items()
    }
    each = [sum(cost) + 2 * JOB_SECONDS for cost in costs]
    chains = (data[run.task] + seconds for run, seconds in zip(runs, each, strict=True))
    training = sum(cost.pretrain + cost.train for cost in costs)
    # Runs take turns on a GPU.
    total = max(together([*each, *data.values()], jobs), *chains, gpus and training / gpus)
    evaluation = sum(cost.evaluate for cost in costs)
    return (
        f"about {in_words(total)}, {jobs} at a time, besides downloads and the report.{left_out}"
        f"\n    One at a time: {in_words(sum(data.values()))} to draw data, {in_words(training)} "
        f"to train and {in_words(evaluation)} to evaluate"
    )


def obstacles(plan: Plan, storage: Storage) -> Iterator[str]:
    missing = {r.task for r in plan.unfinished if not plan.request.store(r.store_key).exists()}
    files = [partial(_locate, plan.all_tasks[name].source, plan) for name in sorted(missing)]
    for check in (partial(storage.check), *files):
        try:
            check()
        except InputError as error:
            yield str(error)


def _locate(source: Source, plan: Plan) -> None:
    """Raises if a file that the user provides is not there."""
    match source:
        case FileSource() | MinariSource():
            source.locate(plan.request.data_dir)
        case ReplicaSource(download=None):
            source.file().locate(plan.request.data_dir)
        case DopamineSource():
            source.take_fingerprint(plan.request.data_dir)
        case MixtureSource():
            for part in source.parts:
                _locate(part.source, plan)


def _model(run: Run) -> str:
    return identity(run.environment.domain, run.settings.model_dump(include=PACE))


def _episode_length(plan: Plan, run: Run) -> float:
    """That of the task's finished runs, or else of its data, or else a guess."""
    alike = (other for other in plan.all_runs if other.task == run.task)
    paths = (plan.request.result(other.result_key) for other in alike)
    played = (Result.load(path).evaluation for path in paths if path.exists())
    if lengths := [length for one in played if one for length in one.final.lengths]:
        return fmean(lengths)
    if (store := plan.request.store(run.store_key)).exists():
        return Store.in_cache(store).lengths.mean()
    return min(run.environment.step_limit / (2 if run.env in FALLING else 1), TYPICAL_GAME_STEPS)


def _collection_seconds(source: Source, simulator: SimulatorPace, length: float) -> float:
    """Seconds in the simulator, to make a source's episodes."""
    match source:
        case CollectedSource():
            steps = min(length, source.step_limit or length)
            return source.episodes * (simulator.reset + steps * simulator.step)
        case ReplicaSource():
            return (source.steps or (source.episodes or 0) * length) * simulator.step
        case MixtureSource():
            return sum(_collection_seconds(part.source, simulator, length) for part in source.parts)
    return 0.0
