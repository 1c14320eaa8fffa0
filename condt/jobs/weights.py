"""Copying a suite's checkpoints to and from a folder that can be shared."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from safetensors.torch import save

from condt.data.store import Store
from condt.errors import InputError
from condt.jobs.attempts import job
from condt.runs.inputs import Inputs, episodes
from condt.runs.plan import Plan, with_parents
from condt.runs.result import Result
from condt.runs.run import Folders, Run
from condt.training.checkpoint import Checkpoint, Damaged

SUFFIX = ".safetensors"


@dataclass
class Transfer:
    """What became of each model."""

    placed: Counter[str] = field(default_factory=Counter)  # exported, imported or already there
    passed_over: list[Run] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    missing: list[Run] = field(default_factory=list)

    def lines(self, plan: Plan) -> Iterator[str]:
        yield from (f"Refused: {reason}" for reason in self.refused)
        seeds: dict[str, list[str]] = {}
        for run in self.missing:
            seeds.setdefault(f"{run.task} / {run.shown_method}", []).append(str(run.seed))
        yield from (f"Missing: {cell} / seed {', '.join(found)}" for cell, found in seeds.items())
        others = dict.fromkeys((run.task, run.base_method) for run in self.passed_over)
        for task in dict.fromkeys(task for task, _ in others):
            methods = ", ".join(method for other, method in others if other == task)
            yield f"Passed over, as no chosen run needs them: models of {methods} on {task}"
        if plan.rules:
            yield f"Left out: {', '.join(plan.rules)}. A baseline rule writes no checkpoint."
        if plan.awaits_tuning:
            yield (
                "This folder lacks some of the tuning's results, so the suite's final runs are not "
                "known yet, and are not counted as missing."
            )
        counts = self.placed + Counter({"passed over": len(self.passed_over)})
        counts += Counter(refused=len(self.refused), missing=len(self.missing))
        said = ", ".join(f"{count} {what}" for what, count in counts.items())
        yield f"Models of suite '{plan.request.suite}': {said or 'none'}."


def export_weights(plan: Plan, folder: Path) -> Transfer:
    done, folders = Transfer(), plan.request
    own = _models(plan.all_runs)
    for key, run in _models(with_parents(plan.all_runs)).items():
        path = folders.checkpoint(key)
        if not path.exists():
            if key in own:  # a trained model needs its parent no more
                done.missing.append(run)
            continue
        try:
            checkpoint = Checkpoint.of(run, path)
            _check_results(checkpoint, path, folders)
            done.placed[_place(checkpoint, path, folder / f"{key}{SUFFIX}", "exported")] += 1
        except InputError as error:
            done.refused.append(str(error))
    return done


def import_weights(plan: Plan, source: Path) -> Transfer:
    paths = [source] if source.is_file() else sorted(source.rglob(f"[!.]*{SUFFIX}"))
    if not paths:
        raise InputError(f"{source} holds no {SUFFIX} file. Name a folder from export-weights.")
    done, folders = Transfer(), plan.request
    wanted = _models(with_parents(plan.possible_runs))
    digest_of = cache(lambda store: Store.in_cache(store).digest)
    others: list[tuple[Path, Run]] = []
    for path in paths:
        try:
            checkpoint = _load(path)
            run = checkpoint.header.run
            key = run.training_key
            if key not in wanted:
                others.append((path, run))
                continue
            _check_inputs(checkpoint, folders, digest_of)
            _check_results(checkpoint, path, folders)
            with job(folders.log(key, "train")):  # so that no training writes it meanwhile
                done.placed[_place(checkpoint, path, folders.checkpoint(key), "imported")] += 1
        except InputError as error:
            done.refused.append(str(error))
    models = _models([*plan.all_runs, *plan.untrained_parents])
    done.missing = [run for key, run in models.items() if not folders.checkpoint(key).exists()]
    # A folder may hold other suites' models too. One is a fault only if it seems to fill a gap.
    gaps = {str(run): run for run in done.missing}
    for path, run in others:
        if needed := gaps.get(str(run)):
            done.refused.append(f"{path} is of a different run: {_differences(run, needed)}.")
        else:
            done.passed_over.append(run)
    return done


def _models(runs: list[Run]) -> dict[str, Run]:
    """By their checkpoints, which several runs may share."""
    models: dict[str, Run] = {}
    for run in runs:
        if not (run.is_external or run.provisional):
            models.setdefault(run.training_key, run.as_trained)
    return models


def _load(path: Path) -> Checkpoint:
    try:
        checkpoint = Checkpoint.load(path)
    except Damaged:
        raise InputError(f"{path} is damaged or cut short. Get another copy of it.") from None
    run = checkpoint.header.run
    if path.stem != Path(run.training_key).name:
        raise InputError(
            f"{path} holds {run}, but its name does not give that run's identity. Restore the "
            "name that it was exported with."
        )
    return checkpoint


def _check_inputs(
    checkpoint: Checkpoint, folders: Folders, digest_of: Callable[[Path], str]
) -> None:
    """A file that its classes read must be here. The store may be built later."""
    header = checkpoint.header
    known: Inputs = {key: "absent" for key in header.inputs if key.kind == "file"}
    store = folders.store(header.run.store_key)
    if store.exists():
        known |= episodes(header.run, digest_of(store))
    fix = f"Ask for the sender's files or {store.name} store, and use them in a new folder."
    checkpoint.check_inputs(known, fix)


def _check_results(checkpoint: Checkpoint, path: Path, folders: Folders) -> None:
    """One run, trained on another processor, gives other weights under the same identity."""
    header = checkpoint.header
    run, own = header.run, header.training
    for file in sorted(
        folders.results_dir.glob(f"{run.task}/*/seed{run.seed}-{run.training_id}-*.json")
    ):
        result = Result.load(file)
        theirs = result.training
        if result.run.training_key != run.training_key or not theirs:
            continue
        if (result.data, theirs.losses, theirs.ranks) != (header.data, own.losses, own.ranks):
            raise InputError(
                f"{path} did not give the result {file}, whose training has other losses or data. "
                "To evaluate these weights, move that result away."
            )


def _place(checkpoint: Checkpoint, source: Path, target: Path, verb: str) -> str:
    """Gives `verb`, unless the same weights are there already."""
    if not target.exists():
        checkpoint.save(target)  # what was checked, and with a checksum even if it had none
        return verb
    if save(Checkpoint.of(checkpoint.header.run, target).tensors) != save(checkpoint.tensors):
        raise InputError(f"{target} has other weights than {source}, and is kept.")
    return "already there"


def _differences(found: Run, needed: Run) -> str:
    def flat(prefix: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            return {prefix.lstrip("."): value}
        return {k: v for key in value for k, v in flat(f"{prefix}.{key}", value[key]).items()}

    there, here = (
        flat("", run.settings.model_dump(exclude={"evaluation"}) | {"dataset": run.dataset.id})
        | {"the training's revision": run.revisions.training}
        | {"the parent's training id": run.parent and run.parent.training_id}
        for run in (found, needed)
    )
    keys = (key for key in there | here if there.get(key) != here.get(key))
    return "; ".join(f"{key} is {there.get(key)} there and {here.get(key)} here" for key in keys)
