"""How much a plan will download and store, and whether the disks can take it."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import assert_never

from condt.spec.environments import Environment, environment
from condt.spec.errors import InputError
from condt.spec.files import in_units
from condt.spec.plan import Plan
from condt.spec.run import Folders, Run
from condt.spec.sources import (
    MINARI_FILE,
    REPLAY_CHECKPOINTS,
    CollectedSource,
    D4RLSource,
    DopamineSource,
    FileSource,
    MinariSource,
    MixtureSource,
    ReplicaSource,
    Slice,
    Source,
    UnpluggedSource,
    arrow_files,
)

# TensorFlow Datasets' copy of a run of RL Unplugged, divided by its 50 million steps.
SHARD_BYTES_A_STEP = {"breakout": 670, "pong": 450, "qbert": 2100, "seaquest": 880}
TYPICAL_GAME_STEPS = 2000  # Atari's step limit is far above the length of a game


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


def estimate(plan: Plan, all_datasets: bool = False) -> Storage:
    """For the runs whose results are missing, or else for preparing every dataset and no run."""
    folders = plan.request
    unfinished = plan.unfinished
    stores = {run.store_key: run.task for run in (plan.all_runs if all_datasets else unfinished)}
    tasks = [
        plan.all_tasks[name] for key, name in stores.items() if not folders.store(key).exists()
    ]
    # By path, because two tasks may need one file.
    downloads = {
        path: size
        for task in tasks
        for path, size in _downloads(task.source, str(task.env), folders.data_dir).items()
    }
    store = sum(
        _store_bytes(task.source, environment(task.env), folders.data_dir) for task in tasks
    )
    if not all_datasets:
        trainings = {folders.checkpoint(run.training_key): run for run in unfinished}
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
            size = source.steps * SHARD_BYTES_A_STEP[env] // REPLAY_CHECKPOINTS
            fetched = source.fetched(env, data_dir)
            placed = (source.placed(env, index, data_dir) for index in range(REPLAY_CHECKPOINTS))
            shards = [fetched / path.name for path in placed if not path.exists()]
            return {path: size for path in shards if not path.exists()}
        case MixtureSource():
            parts = (_downloads(part.source, env, data_dir) for part in source.parts)
            return {path: size for part in parts for path, size in part.items()}
        case D4RLSource(bytes=size) | ReplicaSource(download=Slice(bytes=size)):
            places = source.places(data_dir)
            return {} if size in map(_size, places) else {places[-1]: size}
    return {}


def _store_bytes(source: Source, env: Environment, data_dir: Path) -> int:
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
        case ReplicaSource():
            return (source.steps or (source.episodes or 0) * episode) * _row_bytes(env)
        case MixtureSource():
            return sum(
                part.episodes * episode * _row_bytes(env)
                if part.episodes
                else _store_bytes(part.source, env, data_dir)
                for part in source.parts
            )
        case CollectedSource():
            return source.episodes * min(source.step_limit or episode, episode) * _row_bytes(env)
        case UnpluggedSource() | DopamineSource():
            return source.steps * _row_bytes(env)
    assert_never(source)


def _row_bytes(env: Environment) -> int:
    values = prod(env.observation_shape)
    return values + 8 + 4 if env.domain == "atari" else 4 * (values + env.actions + 1)


def _checkpoint_bytes(run: Run) -> int:
    settings, width = run.settings, run.settings.model.width
    other_rows = 14_000 if run.environment.domain == "atari" else 1_000  # time tables and encoders
    parameters = width * (12 * settings.model.layers * width + other_rows)
    rotations = settings.rotation.buckets * width**2 if settings.conditioning == "rotation" else 0
    return 4 * (parameters * settings.training.snapshots + rotations)
