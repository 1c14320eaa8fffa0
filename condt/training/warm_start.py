"""Starting a model from the last weights of another run."""

import logging
from collections.abc import Iterable

import torch

from condt.config.settings import Settings
from condt.errors import InputError
from condt.models.model import DecisionTransformer
from condt.runs.run import Run
from condt.training.checkpoint import Checkpoint

TIME_TABLE = "add_time.table.weight"
PLACES = "add_time.places"  # with frames, a row for each token of the context

logger = logging.getLogger(__name__)


def warm_start(model: DecisionTransformer, run: Run, parent: Checkpoint) -> None:
    """Copy the parent's encoders and time embedding, and each part of a class that both have.

    The observation statistics come too, because the weights were fitted to those.
    """
    refusal = f"{run.method} on {run.task} cannot start from {parent.header.run}"
    for key in ("observation_shape", "actions", "discrete"):
        here = getattr(model.layout, key)
        there = getattr(parent.header.layout, key)
        if here != there:
            raise InputError(f"{refusal}: {key} is {here}, but {there} in the parent's data.")
    own, theirs = model.state_dict(), parent.weights()
    # Episodes may be longer here. The parent gave every later timestep its last row.
    rows = torch.arange(len(own[TIME_TABLE])).clamp(max=len(theirs[TIME_TABLE]) - 1)
    theirs[TIME_TABLE] = theirs[TIME_TABLE][rows]

    places = {part: place for place, part in _parts(run.settings).items()}
    moves = {old: places.get(part) for old, part in _parts(parent.header.run.settings).items()}
    moves |= {name: name for name in ("encode_states", "encode_actions", "add_time")}
    sources = {  # the parent's name of each tensor that is copied
        new + name.removeprefix(old): name
        for old, new in moves.items()
        for name in theirs
        if new and name.startswith(f"{old}.")
    }
    if PLACES in own and own[PLACES].shape != theirs[PLACES].shape:
        del sources[PLACES]  # a step has another number of tokens
    sources = {name: sources[name] for name in sorted(sources.keys() & own.keys())}
    for name, source in sources.items():
        if own[name].shape != theirs[source].shape:
            raise InputError(
                f"{refusal}: {name} has the shape {[*own[name].shape]}, but "
                f"{[*theirs[source].shape]} in the parent. Give both the same size."
            )
    fresh, _ = model.load_state_dict({n: theirs[s] for n, s in sources.items()}, strict=False)
    unused = sorted(theirs.keys() - sources.values())
    logger.info(
        f"Starting from {parent.header.run}. Fresh: {_layers(fresh)}. Not used: {_layers(unused)}."
    )


def _parts(settings: Settings) -> dict[str, tuple[str, ...]]:
    """Each part's role and class, by its place in the model. A file's name is in no identity.

    A relabelling is left out, because it fits its model to each run's own episodes.
    """
    parts = {
        "conditioning": ("conditioning", settings.conditioning),
        "transformer": ("backbone", settings.backbone),
        "head": ("head", settings.head),
    } | {f"objectives.{i}": ("objectives", part) for i, part in enumerate(settings.objectives)}
    return {
        place: (role, part) if isinstance(part, str) else (role, part.name, part.digest)
        for place, (role, part) in parts.items()
    }


def _layers(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(name.rpartition(".")[0] for name in names)) or "nothing"
