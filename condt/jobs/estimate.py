"""What a plan will cost, in time and on disk. Nothing is run or read to find out.

Time comes from counting arithmetic. Runs that were trained in this results folder then correct it.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from statistics import median
from typing import NamedTuple, assert_never

from condt.config.sources import (
    MINARI_FILE,
    CollectedSource,
    D4RLSource,
    DopamineSource,
    FileSource,
    MinariSource,
    MixtureSource,
    ReplaySource,
    ReplicaSource,
    Slice,
    Source,
    UnpluggedSource,
    arrow_files,
)
from condt.envs.environment import Environment, environment
from condt.errors import InputError
from condt.files import in_units
from condt.jobs.status import State, Status
from condt.runs.plan import Plan, with_parents
from condt.runs.result import Result
from condt.runs.run import Folders, Run
from condt.training.size import (
    convolutions,
    parameters,
    rotation_weights,
    tokens_per_step,
    transformer_weights,
)

# TensorFlow Datasets' copy of a run of RL Unplugged, divided by its 50 million steps.
SHARD_BYTES_A_STEP = {"breakout": 670, "pong": 450, "qbert": 2100, "seaquest": 880}
OTHER_GAMES = max(SHARD_BYTES_A_STEP.values())
TYPICAL_GAME_STEPS = 2000  # Atari's step limit is far above the length of a game
TYPICAL_REPLAY_STEPS = 300_000  # of a bundled SAC run
LONGEST_GAME_STEPS = 10_000  # a guess for a dataset, which sizes its models' time table
JOB_SECONDS = 0.4  # to schedule a job, build its model and write its file
SIMULATOR_SECONDS = 5e-4  # for a step of a robot or a game


class Device(NamedTuple):
    flops: float  # a second
    overhead: float  # seconds a step of pre-training; a whole model's step has twice as much


CPU = Device(flops=75e9, overhead=3e-3)  # fitted to the committed runs on one AMD Zen 3 thread
GPU = Device(flops=34e12, overhead=0.33e-3)  # fitted to DT in Gym and Breakout on an H100, in bf16
# What jobs cannot overlap under MPS. Fitted to 14 Gym runs that shared that H100.
FULL_GPU = GPU._replace(overhead=0.06e-3)


class Seconds(NamedTuple):
    pretrain: float
    train: float
    evaluate: float


class Flops(NamedTuple):
    pretrain: int  # of one step
    train: int
    act: int


def _flops(run: Run) -> Flops:
    """A forward pass takes two operations for each weight, and a training step three passes."""
    settings = run.settings
    context = settings.model.context
    transformer = 2 * transformer_weights(run) * tokens_per_step(run) * context
    encoder = _encoder_flops(run)
    action = 3 * settings.training.batch * (transformer + context * encoder)
    contrast = 3 * settings.contrast.batch * settings.contrast.views * encoder
    return Flops(contrast, action + contrast if settings.beta else action, transformer + encoder)


def training_flops(run: Run) -> int:
    flops = _flops(run)
    return _steps(run, "pretrain") * flops.pretrain + _steps(run, "train") * flops.train


def seconds(run: Run, device: Device) -> Seconds:
    """For a whole run that has the device to itself."""
    flops = _flops(run)
    evaluation = run.settings.evaluation
    episodes = (
        evaluation.episodes
        + len(evaluation.sweep) * evaluation.sweep_episodes
        + (run.settings.training.snapshots - 1) * evaluation.curve_episodes
    )
    act = SIMULATOR_SECONDS + flops.act / device.flops
    return Seconds(
        _steps(run, "pretrain") * (device.overhead + flops.pretrain / device.flops),
        _steps(run, "train") * (2 * device.overhead + flops.train / device.flops) + JOB_SECONDS,
        episodes * min(run.step_limit, TYPICAL_GAME_STEPS) * act + JOB_SECONDS,
    )


def _steps(run: Run, phase: str) -> int:
    if phase == "train":
        return run.settings.training.steps
    return run.settings.contrast.pretrain_steps if run.settings.pretrains else 0


def _encoder_flops(run: Run) -> int:
    """For one observation. A linear encoder counts as one more square matrix."""
    products = sum(layer.weights * layer.side**2 for layer in convolutions(run))
    model = run.settings.model
    matrices = 3 if model.encoder == "mlp" else 1  # with second layers for states and for actions
    return 2 * (products + matrices * model.width**2)


class TaskTime(NamedTuple):
    domain: str
    runs: int
    seconds: float  # its part of the whole grid's time


def time_left(
    plan: Plan, statuses: list[Status], gpus: int, jobs: int, measure: bool = True
) -> dict[str, TaskTime]:
    """For each task with unfinished runs, leaving out downloads and baseline rules.

    `measure` is false for other hardware than that of the runs so far.
    """
    device = GPU if gpus else CPU
    folders = plan.request
    ratios = _measured_ratios(statuses, folders, device) if measure else {}
    work: dict[str, list[tuple[float, float]]] = defaultdict(list)  # training, and evaluation
    exclusive: dict[str, float] = defaultdict(float)  # seconds that need a whole GPU
    counted = set()  # runs that differ only in their evaluation share one training
    for run, state, _, progress in statuses:
        if state in (State.FINISHED, State.DIVERGED) or run.is_external:
            continue
        left = seconds(run, device)._asdict()
        for stage in left:
            left[stage] *= _nearest_ratio(ratios, stage, run)
        if progress:
            left[progress.phase] *= 1 - progress.step / _steps(run, progress.phase)
            if progress.phase != "pretrain":
                left["pretrain"] = 0.0
        trained = folders.trained(run).exists() or run.training_key in counted
        if not run.provisional:
            counted.add(run.training_key)
        training = 0.0 if trained else left["pretrain"] + left["train"]
        for parent in folders.awaited(run):
            if parent.training_key not in counted:
                counted.add(parent.training_key)
                training += sum(seconds(parent, device)[:2]) * ratios.get(("train",), 1.0)
        work[run.task].append((training, left["evaluate"]))
        exclusive[run.task] += training * _exclusive_fraction(run)

    examples = {status.run.task: status.run for status in statuses}
    times = {}
    for task, runs in work.items():
        run = examples[task]
        training, evaluation = map(sum, zip(*runs, strict=True))
        total = (training + evaluation) / jobs
        if gpus and ("train",) not in ratios:  # measured times include the wait for a shared GPU
            total += exclusive[task] / min(gpus, jobs) - exclusive[task] / jobs
        if not folders.store(run.store_key).exists():
            steps = simulated_steps(plan.all_tasks[task].source, run.environment)
            total += steps * SIMULATOR_SECONDS / jobs
        times[task] = TaskTime(run.environment.domain, len(runs), total)
    # No grid ends before its longest run.
    longest = max((sum(one) for runs in work.values() for one in runs), default=0)
    stretch = max(longest / sum(time.seconds for time in times.values()), 1) if times else 1
    return {task: time._replace(seconds=time.seconds * stretch) for task, time in times.items()}


def _exclusive_fraction(run: Run) -> float:
    """How much of a lone training's time on a GPU cannot overlap with other jobs."""
    whole = seconds(run, GPU)
    exclusive = seconds(run, FULL_GPU)
    return (exclusive.pretrain + exclusive.train) / (whole.pretrain + whole.train)


def _groups(run: Run) -> list[tuple[str, ...]]:
    """The runs whose speed this one may share, the most alike first."""
    return [(run.task, run.method), (run.task,), (run.environment.domain,), ()]


def _nearest_ratio(ratios: dict[tuple[str, ...], float], stage: str, run: Run) -> float:
    for group in _groups(run):
        if (stage, *group) in ratios:
            return ratios[stage, *group]
    return 1.0


def _measured_ratios(
    statuses: list[Status], folders: Folders, device: Device
) -> dict[tuple[str, ...], float]:
    """Measured over estimated seconds, for each stage and group of runs."""
    ratios: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for status in statuses:
        for stage, measured in _measured(status, folders):
            estimated = getattr(seconds(status.run, device), stage)
            if estimated:
                for group in _groups(status.run):
                    ratios[stage, *group].append(measured / estimated)
    return {group: median(values) for group, values in ratios.items()}


def _measured(status: Status, folders: Folders) -> Iterator[tuple[str, float]]:
    run, state, _, progress = status
    if state == State.RUNNING and progress:
        yield progress.phase, _steps(run, progress.phase) / progress.speed
    # A result without its checkpoint came from another machine.
    elif state == State.FINISHED and not run.is_external and folders.trained(run).exists():
        result = Result.load(folders.result(run.result_key))
        training = result.training
        evaluation = result.evaluation
        if training and evaluation:
            yield "pretrain", training.pretrain_seconds
            yield "train", training.seconds - training.pretrain_seconds + JOB_SECONDS
            yield "evaluate", (evaluation.seconds or 0) + JOB_SECONDS


def simulated_steps(source: Source, env: Environment) -> int:
    """The steps that a simulator plays to make a source's episodes."""
    episode = min(env.step_limit, TYPICAL_GAME_STEPS)
    match source:
        case CollectedSource():
            return source.episodes * min(source.step_limit or episode, episode)
        case ReplicaSource():
            return source.steps or (source.episodes or 0) * episode
        case ReplaySource():
            return TYPICAL_REPLAY_STEPS
        case MixtureSource():
            return sum(simulated_steps(part.source, env) for part in source.parts)
    return 0


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} minutes"
    hours = seconds / 3600
    return f"{hours:.1f} hours" if hours < 10 else f"{hours:,.0f} hours"


@dataclass(frozen=True)
class Storage:
    """Rough counts of bytes that are not yet on disk."""

    download: int  # into data_dir
    store: int  # episode stores and checkpoints, under results_dir
    folders: Folders

    def describe(self) -> str:
        download = f"about {in_units(self.download)}" if self.download else "nothing"
        store = f"about {in_units(self.store)}" if self.store else "nothing"
        return f"{download} to download, {store} to store"

    def check(self) -> None:
        """Refuse if a disk is too small. The two folders may share one."""
        needs = [
            ("data_dir", self.folders.data_dir, self.download),
            ("results_dir", self.folders.cache, self.store),
        ]
        disks = defaultdict(list)
        for key, folder, size in needs:
            if size:
                disks[_existing(folder).stat().st_dev].append((key, folder, size))
        for disk in disks.values():
            keys, folders, sizes = zip(*disk, strict=True)
            free = shutil.disk_usage(_existing(folders[0])).free
            if sum(sizes) > free:
                options = " ".join(f"{key}=FOLDER" for key in keys)
                raise InputError(
                    f"This needs about {in_units(sum(sizes))} in {' and '.join(map(str, folders))}"
                    f", but the disk has {in_units(free)} free. Make room, choose another disk "
                    f"with --config {options}, or run a part with tasks=, methods= or seeds=."
                )


def storage(plan: Plan, all_datasets: bool = False) -> Storage:
    """For the runs whose results are missing, or else for preparing every dataset and no run."""
    folders = plan.request
    runs = (
        with_parents(plan.all_runs) if all_datasets else [*plan.unfinished, *plan.untrained_parents]
    )
    stores = {run.store_key: run.task for run in runs}
    tasks = [
        plan.all_tasks[name] for key, name in stores.items() if not folders.store(key).exists()
    ]
    # By path, because two tasks may need one file.
    downloads = {
        path: size
        for task in tasks
        for path, size in _downloads(task.source, str(task.env), folders.data_dir).items()
    }
    store = sum(store_bytes(task.source, environment(task.env), folders.data_dir) for task in tasks)
    if not all_datasets:
        trainings = {folders.checkpoint(run.training_key): run for run in runs}
        store += sum(_checkpoint_bytes(run) for path, run in trainings.items() if not path.exists())
    return Storage(sum(downloads.values()), store, folders)


def _existing(folder: Path) -> Path:
    folder = folder.resolve()
    return next(path for path in (folder, *folder.parents) if path.exists())


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _downloads(source: Source, env: str, data_dir: Path) -> dict[Path, int]:
    # A file's size stands in for its checksum, which would take too long here.
    match source:
        case UnpluggedSource():
            size = source.steps * SHARD_BYTES_A_STEP.get(env, OTHER_GAMES) // source.shards(env)
            fetched = source.fetched(env, data_dir)
            placed = (source.placed(env, index, data_dir) for index in range(source.shards(env)))
            shards = [fetched / path.name for path in placed if not path.exists()]
            return {path: size for path in shards if not path.exists()}
        case MixtureSource():
            parts = (_downloads(part.source, env, data_dir) for part in source.parts)
            return {path: size for part in parts for path, size in part.items()}
        case D4RLSource(bytes=size) | ReplicaSource(download=Slice(bytes=size)):
            places = source.places(data_dir)
            return {} if size in map(_size, places) else {places[-1]: size}
    return {}


def store_bytes(source: Source, env: Environment, data_dir: Path) -> int:
    episode = min(env.step_limit, TYPICAL_GAME_STEPS)
    match source:
        case D4RLSource():
            return source.bytes  # an upper bound: the file holds more columns than a store
        case FileSource():
            return _size(data_dir / source.path.expanduser())
        case MinariSource():
            return max(
                sum(map(_size, [folder / MINARI_FILE, *arrow_files(folder / "data")]))
                for folder in source.places(data_dir)
            )
        case ReplicaSource() | ReplaySource() | CollectedSource():
            return simulated_steps(source, env) * _row_bytes(env)
        case MixtureSource():
            return sum(
                part.episodes * episode * _row_bytes(env)
                if part.episodes
                else store_bytes(part.source, env, data_dir)
                for part in source.parts
            )
        case UnpluggedSource() | DopamineSource():
            return source.steps * _row_bytes(env)
    assert_never(source)


def _row_bytes(env: Environment) -> int:
    values = prod(env.observation_shape)
    return values + 8 + 4 if env.frames else 4 * (values + env.actions + 1)


def _checkpoint_bytes(run: Run) -> int:
    env = run.environment
    snapshot = parameters(run, time_rows=LONGEST_GAME_STEPS if env.frames else env.step_limit)
    return 4 * (snapshot * run.settings.training.snapshots + rotation_weights(run))
