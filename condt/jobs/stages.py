"""The stages that write under results_dir. Each does nothing if its file is already there.

With `force`, a stage makes its file again, and replaces the old one only when the new one is whole.
"""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from condt.config.tasks import Task
from condt.errors import InputError
from condt.extend.check.commands import check_before_training, check_marker
from condt.extend.rule import copy_whole, draft
from condt.files import atomic, scratch_dir, scratch_place
from condt.jobs import mps
from condt.jobs.attempts import explaining_gpu_memory, job
from condt.jobs.fast_paths import SELFTEST_BYTES, allows_compiling, allows_graphs, is_tested
from condt.jobs.frozen import changed_since_frozen
from condt.jobs.hardware import Gpu, slurm_gave_a_gpu
from condt.jobs.resources import Stage, gpu_need
from condt.jobs.slots import gpu_slot
from condt.runs.inputs import episodes
from condt.runs.plan import Plan
from condt.runs.result import PLACEHOLDERS, READER, Result
from condt.runs.run import Folders, Run, store_key

if TYPE_CHECKING:
    import torch

    from condt.data.store import Store
    from condt.training.checkpoint import Checkpoint

logger = logging.getLogger(__name__)


def run_job(plan: Plan, stage: str, run: Run, cores: int, force: bool) -> None:
    """One job of the workflow."""
    task = plan.all_tasks[run.task]
    folders = plan.request
    if stage == "dataset":
        dataset(run, task, folders, cores, force)
    elif stage == "check_method":
        marker = check_marker(run, plan)
        if marker:
            check_before_training(run, marker)
    elif stage == "export":
        if force or not folders.export(run.store_key).exists():
            export(run, task, folders)
    elif stage == "keep":
        keep(run, plan, force)
    elif stage == "train":
        train(run, task, folders, force)
    else:
        _evaluate(run, task, folders, is_edited=changed_since_frozen, force=force)


@contextmanager
def _output(path: Path, force: bool, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Where to write `path`. If forced, the old file and the `outdated` ones go only afterwards."""
    if not force:
        yield path
        return
    with scratch_dir(scratch_place(path.parent, f"forced-{path.name}")) as folder:
        yield folder / path.name
        for file in outdated:
            file.unlink(missing_ok=True)
        if path.is_dir():
            path.rename(folder / "old")
        (folder / path.name).replace(path)


def _results_from(run: Run, folders: Folders) -> Iterator[Path]:
    """The results, of any suite, that were evaluated from this run's weights."""
    pattern = f"*/seed{run.seed}-{run.training_id}-*.json"
    for path in (folders.results_dir / run.task).glob(pattern):
        with suppress(InputError):  # the report names a damaged result
            if folders.trained(Result.load(path).run) == folders.trained(run):
                yield path


def dataset(run: Run, task: Task, folders: Folders, cores: int = 1, force: bool = False) -> Path:
    path = folders.store(run.store_key)
    if path.exists() and not force:
        return path
    if build_store(run.task, task, folders, cores, force) != path:
        raise InputError(
            f"The data of {run.task} has changed since the workflow started. Run it again."
        )
    return path


def build_store(
    name: str, task: Task, folders: Folders, cores: int = 1, force: bool = False
) -> Path:
    key = store_key(name, task.identity(folders.data_dir))
    path = folders.store(key)
    if force or not path.exists():
        with job(folders.log(key, "dataset")):
            if force or not path.exists():
                with _output(path, force) as output:
                    _write_store(output, task, folders, cores)
    return path


def _write_store(path: Path, task: Task, folders: Folders, cores: int = 1) -> None:
    from condt.data.sources import episodes_of
    from condt.data.store import write_store

    changes = Counter[str]()
    write_store(path, episodes_of(task, folders.data_dir, cores, changes), changes)


def train(run: Run, task: Task, folders: Folders, force: bool = False) -> Path:
    """Train one run, or carry on with it, and write its checkpoint."""
    if run.is_external:
        raise InputError(
            f"{run.method} is trained by its own rule. Run the workflow with methods={run.method}."
        )
    path = folders.checkpoint(run.training_key)
    state = folders.training_state(run.training_key)
    with job(folders.log(run.training_key, "train")):
        # A forced job that a cluster has requeued does carry on from its own state.
        if force and state.exists() and not changed_since_frozen(state):
            state.unlink()
        if force or not path.exists():
            store = dataset(run, task, folders)
            with _device(run, "train", store, folders) as (device, gpu):
                from condt.extend.guards import guard
                from condt.training.trainer import Trainer

                data = _load_store(run, task, folders)
                events = folders.events(run.training_key)
                parent = _parent(run.parent, run, data, folders) if run.parent else None
                graphs = device.type == "cuda" and allows_graphs(gpu, folders)
                compiled = graphs and allows_compiling(run, gpu, folders)
                trainer = Trainer(
                    run,
                    data,
                    device,
                    state,
                    events,
                    graphs=graphs,
                    parent=parent,
                    compiled=compiled,
                )
                guard(trainer.model)
                checkpoint = trainer.train()
                with _output(path, force, outdated=_results_from(run, folders)) as output:
                    checkpoint.save(output)
        state.unlink(missing_ok=True)
    return path


def _parent(parent: Run, run: Run, store: "Store", folders: Folders) -> "Checkpoint":
    from condt.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.of(parent, folders.trained(parent))
    checkpoint.check_inputs(episodes(run, store.digest))
    return checkpoint


def export(run: Run, task: Task, folders: Folders) -> None:
    from condt.extend.export import export_store

    export_store(_load_store(run, task, folders, with_finals=True), folders.export(run.store_key))


def keep(run: Run, plan: Plan, force: bool) -> None:
    """Keep the output of a baseline's rule, now that the rule has succeeded."""
    if plan.catalogue.external_rule(run.base_method) != run.settings.outside:
        raise InputError(
            f"The files of {plan.rules[run.base_method]} have changed since the workflow started, "
            f"so the output for {run} is discarded. Run the workflow again."
        )
    folders = plan.request
    path = folders.trained(run)
    if force or not path.exists():
        copy = shutil.copyfile if run.self_reported else copy_whole
        with _output(path, force, _results_from(run, folders)) as output, atomic(output) as partial:
            copy(draft(run, folders), partial)


def evaluate(run: Run, task: Task, folders: Folders) -> Path:
    """Evaluate one trained run, and write its result."""
    return _evaluate(run, task, folders, is_edited=lambda file: False, force=False)


def _evaluate(
    run: Run, task: Task, folders: Folders, is_edited: Callable[[Path], bool], force: bool
) -> Path:
    path = folders.result(run.result_key)
    with job(folders.log(run.result_key, "evaluate")):
        if force or not path.exists():
            result = _result(run, task, folders)
            files = result.evaluation and result.evaluation.environment_code
            for file in files or ():
                if is_edited(Path(file)):
                    raise InputError(
                        f"{file} has changed since the workflow started. Run it again."
                    )
            if result.evaluation and result.evaluation.behaviour:
                result.evaluation.behaviour.save(folders.behaviour(run))
            result.save(path)
    return path


def _result(run: Run, task: Task, folders: Folders) -> Result:
    if run.is_external:
        from condt.extend.external import evaluate_external

        return evaluate_external(run, folders.trained(run), _load_store(run, task, folders))

    from condt.evaluation.evaluate import evaluate
    from condt.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.of(run, folders.checkpoint(run.training_key))
    # Left over if training was killed in its last moment.
    folders.training_state(run.training_key).unlink(missing_ok=True)
    with _device(run, "evaluate", dataset(run, task, folders), folders) as (device, _):
        logger.info("Playing episodes")
        return evaluate(run, checkpoint, _load_store(run, task, folders), device)


def _load_store(run: Run, task: Task, folders: Folders, with_finals: bool = False) -> "Store":
    """An older store is built again if it lacks what is needed, or an older reader built it."""
    from condt.data.store import Store

    path = dataset(run, task, folders)
    store = Store.in_cache(path)
    lacks_finals = with_finals and store.finals is None
    may_be_misread = store.reader < READER and task.file_is_here(folders.data_dir)
    if not (lacks_finals or may_be_misread):
        return store
    place = scratch_place(path.parent, path.name)
    with job(folders.log(run.store_key, "dataset")), scratch_dir(place) as scratch:
        new = scratch / path.name
        _write_store(new, task, folders)
        rebuilt = Store(new)
        was_exported = may_be_misread and folders.export(run.store_key).exists()
        if rebuilt.digest != store.digest or (
            was_exported and PLACEHOLDERS in (rebuilt.changes or ())
        ):
            raise InputError(
                f"Task {run.task} now gives other episodes than {path} holds. Move that "
                f"store away, with the task's other files in {folders.results_dir}, and run "
                "the same command again."
            )
        # The arrays stay the same, so other jobs can go on reading. The manifest comes last.
        for file in (*new.glob("*.bin"), *new.glob("*.yaml")):
            file.replace(path / file.name)
    return Store(path)


@contextmanager
def _device(
    run: Run, stage: Stage, store: Path, folders: Folders
) -> Iterator[tuple["torch.device", Gpu | None]]:
    """The job's device, which has passed the self-test, and its GPU if nvidia-smi lists that."""
    store_bytes = sum(file.stat().st_size for file in store.iterdir())

    def need(gpu: Gpu) -> int:
        own = gpu_need(run, stage, store_bytes, gpu)
        return own if is_tested(gpu, folders) else max(own, SELFTEST_BYTES)

    setting = "batch_size" if stage == "train" else "evaluation.episodes"
    with gpu_slot(need, folders.jobs_per_gpu) as gpu, explaining_gpu_memory(setting):
        import torch

        from condt.training.devices import describe, prepare_device

        device = prepare_device(run.settings.training.threads)
        if gpu or slurm_gave_a_gpu() or device.type == "cuda":
            logger.info(f"MPS is {'on' if mps.is_running() else 'off'}")
            allows_graphs(gpu, folders)  # raises if the GPU fails its self-test
            if device.type != "cuda":  # another node's GPU of this kind passed
                raise InputError(
                    "Torch cannot use this job's GPU. `condt selftest` there says why."
                )
        logger.info(f"Computing on {describe(device).device}, with torch {torch.__version__}")
        yield device, gpu
