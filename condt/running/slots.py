"""Sharing the GPUs among jobs. A slot is a locked file, so a job that dies frees its own."""

import fcntl
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import IO, NamedTuple

from condt.running.hardware import Card, visible_cards
from condt.spec.files import in_units, is_locked
from condt.spec.run import Run

USABLE = 0.9  # of a card's memory, since needs are estimates
PROCESS_BYTES = 1 << 30  # CUDA's context, libraries and workspaces
FRAME_BYTES = 600_000  # a stack of Atari frames as floats, its convolutions, and their gradients
PAUSE_SECONDS = 2.0
WAITING = "Waiting for room on a GPU"

logger = logging.getLogger(__name__)


class Slot(NamedTuple):
    uuid: str
    need: int  # bytes
    budget: int  # the card's memory that other programs leave for all our jobs


def memory_needed(run: Run, store_bytes: int, card: Card) -> int:
    """Bytes of the card, by counting tensors generously."""
    model, settings = run.settings.model, run.settings
    steps = model.context * max(settings.training.batch, settings.evaluation.episodes)
    weights = 12 * model.layers * model.width**2  # each with a gradient and two moments
    token = model.layers * (40 * model.width + 12 * model.heads * model.context) + model.width**2
    frames = steps * FRAME_BYTES if run.environment.domain == "atari" else 0
    store = store_bytes if store_bytes <= card.total / 4 else 0  # or else it stays on the host
    return PROCESS_BYTES + 4 * (4 * weights + 3 * steps * token) + frames + store


@contextmanager
def gpu_slot(need: Callable[[Card], int]) -> Iterator[Card | None]:
    """Wait for room on a visible card, and hide the others. Enter before CUDA starts."""
    waited = False
    while (cards := visible_cards()) and not (taken := try_slot(cards, need)):
        if not waited:
            logger.info(WAITING)
        waited = True
        time.sleep(PAUSE_SECONDS)
    if not cards or not taken:
        yield None
        return
    card, file = taken
    before = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = card.handle
    logger.info(f"Took a slot of {in_units(need(card))} on GPU {card.handle} ({card.name})")
    try:
        yield card
    finally:
        file.close()
        del os.environ["CUDA_VISIBLE_DEVICES"]
        os.environ.update({} if before is None else {"CUDA_VISIBLE_DEVICES": before})


def try_slot(cards: list[Card], need: Callable[[Card], int]) -> tuple[Card, IO[str]] | None:
    """The least busy card that has room, and an open file that holds the slot until closed."""
    # For the machine, not the results folder: all of a user's workflows share the cards.
    folder = Path(gettempdir(), f"condt-gpu-slots-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "turn").open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not (choice := _choose(cards, _living_slots(folder), need)):
            return None
        card, slot = choice
        file = NamedTemporaryFile("w", dir=folder, suffix=".slot", delete=False)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(slot, file)
        file.flush()
        return card, file


def _living_slots(folder: Path) -> list[Slot]:
    slots = []
    for path in folder.glob("*.slot"):
        if is_locked(path):
            slots.append(Slot(*json.loads(path.read_text())))
        else:
            path.unlink()
    return slots


def _choose(
    cards: list[Card], slots: list[Slot], need: Callable[[Card], int]
) -> tuple[Card, Slot] | None:
    offers, any_running = [], False
    for card in cards:
        ours = [slot for slot in slots if slot.uuid == card.uuid]
        any_running |= bool(ours)
        # A job that has just started holds no memory yet, so what is free now is no guide alone.
        budget = max([card.free, *(slot.budget for slot in ours)])
        room = min(USABLE * budget - sum(slot.need for slot in ours), card.free)
        idle = not ours and card.free >= USABLE * card.total  # the most that any job can get
        fits = idle or (need(card) <= room and (card.shared or not ours))
        offers.append(((fits, -len(ours), room), card, Slot(card.uuid, need(card), budget)))
    (fits, _, _), card, slot = max(offers, key=lambda offer: offer[0])
    # With none of our jobs to wait for, trying is better than waiting for ever.
    return (card, slot) if fits or not any_running else None
