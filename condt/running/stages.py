"""The stages that write under results_dir. Each does nothing if its file is already there."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from condt.baselines.rule import draft
from condt.running.hardware import slurm_gave_a_gpu
from condt.running.jobs import explaining_gpu_memory, explaining_unusable_gpu, job
from condt.running.slots import gpu_slot, memory_needed
from condt.spec.errors import InputError
from condt.spec.files import atomic
from condt.spec.result import Result
from condt.spec.run import Folders, Run, store_key
from condt.spec.tasks import Task

if TYPE_CHECKING:
    import torch

    from condt.data.store import Store

logger = logging.getLogger(__name__)


def build_store(name: str, task: Task, folders: Folders) -> Path:
    key = store_key(name, task.identity(folders.data_dir))
    if not (path := folders.store(key)).exists():
        from condt.data.sources import episodes_of
        from condt.data.store import write_store

        with job(folders.log(key, "dataset")):
            if not path.exists():
                write_store(path, episodes_of(task, folders.data_dir))
    return path


def train(run: Run, task: Task, folders: Folders) -> Path:
    """Train one run, or carry on with it, and write its checkpoint."""
    if run.outside:
        raise InputError(
            f"{run.method} is trained by its own rule. Run the workflow with methods={run.method}."
        )
    path, state = folders.checkpoint(run.training_key), folders.training_state(run.training_key)
    with job(folders.log(run.training_key, "train")):
        if not path.exists():
            store = build_store(run.task, task, folders)
            with _device(run, store, "training.batch") as device:
                from condt.training.trainer import Trainer

                events = folders.events(run.training_key)
                Trainer(run, _store_of(run, store), device, state, events).train().save(path)
        state.unlink(missing_ok=True)
    return path


def keep(run: Run, task: Task, folders: Folders) -> Path:
    """Keep what a baseline's rule has handed back, now that it has succeeded."""
    if not (path := folders.trained(run)).exists():
        with atomic(path) as copy:
            shutil.copyfile(draft(run, folders), copy)
    return path


def evaluate(run: Run, task: Task, folders: Folders) -> Path:
    """Evaluate one trained run, and write its result."""
    path = folders.result(run.result_key)
    with job(folders.log(run.result_key, "evaluate")):
        if not path.exists():
            _result(run, task, folders).save(path)
    return path


def _result(run: Run, task: Task, folders: Folders) -> Result:
    if run.outside:
        from condt.baselines.take_back import take_back

        store = build_store(run.task, task, folders)
        return take_back(run, folders.trained(run), _store_of(run, store))

    from condt.evaluation.evaluate import evaluate
    from condt.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.of(run, folders.checkpoint(run.training_key))
    # Left over if training was killed in its last moment.
    folders.training_state(run.training_key).unlink(missing_ok=True)
    store = build_store(run.task, task, folders)
    with _device(run, store, "evaluation.episodes") as device:
        logger.info("Playing episodes")
        return evaluate(run, checkpoint, _store_of(run, store), device)


def _store_of(run: Run, path: Path) -> "Store":
    from condt.data.store import Store

    store, env = Store.in_cache(path), run.environment
    # A store of the first release does not say whose it is, so only its shapes can tell.
    if env.domain != "custom" and (
        store.observations.shape[1:] != env.observation_shape
        or store.actions.shape[1:] != (() if env.discrete else (env.actions,))
    ):
        raise InputError(
            f"{path} holds the episodes of another environment than {run.env}. Move it away, and "
            "run the same command again to build the right one."
        )
    return store


@contextmanager
def _device(run: Run, store: Path, setting: str) -> Iterator["torch.device"]:
    """`setting` is the one that decides how much of a GPU the stage needs."""
    size = sum(file.stat().st_size for file in store.iterdir())
    with gpu_slot(partial(memory_needed, run, size)) as gpu, explaining_gpu_memory(setting):
        import torch

        from condt.training.devices import describe, prepare_device

        device = prepare_device(run.settings.training.threads)
        if gpu or slurm_gave_a_gpu() or device.type == "cuda":
            with explaining_unusable_gpu(gpu):
                # `is_available` gives no reason, and is true of a GPU that has no kernels.
                torch.ones(1, device="cuda").item()
        logger.info(f"Computing on {describe(device).device}, with torch {torch.__version__}")
        yield device
