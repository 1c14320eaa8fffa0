"""What this machine offers. Planning itself never imports torch."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace

MIB = 2**20
QUERY = "index,uuid,memory.total,memory.free,compute_mode,name"


@dataclass(frozen=True)
class Card:
    handle: str  # what CUDA_VISIBLE_DEVICES must hold to show this card alone
    uuid: str
    name: str
    total: int  # bytes; 0 if the driver does not say, as for a MIG instance
    free: int
    shared: bool  # whether several jobs may use it at once


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_cards() -> list[Card]:
    """The GPUs inside CUDA_VISIBLE_DEVICES, found without starting CUDA."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    installed = _installed_cards() if chosen != "" else {}
    if chosen is None or not installed:
        return list(installed.values())
    cards = {}
    for entry in map(str.strip, chosen.split(",")):
        matches = [
            card
            for index, card in installed.items()
            if entry == index or (entry.startswith("GPU-") and card.uuid.startswith(entry))
        ]
        if entry.startswith("MIG-"):
            matches = [Card(entry, entry, "MIG instance", 0, 0, shared=False)]
        if len(matches) != 1:
            break  # as CUDA does at an entry that names no card, such as -1
        # The user's own word: CUDA may number unlike cards in another order than nvidia-smi.
        cards[matches[0].uuid] = replace(matches[0], handle=entry)
    return list(cards.values())


def torch_has_cuda() -> bool:
    """A driver may be too old for torch's build, or that build be for the CPU alone."""
    script = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def _installed_cards() -> dict[str, Card]:
    command = ["nvidia-smi", f"--query-gpu={QUERY}", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        return {}
    # A complaint about the driver or about one card comes among the rows.
    rows = [line.split(", ", 5) for line in answer.stdout.splitlines() if line[:1].isdecimal()]
    cards = {}
    for index, uuid, total, free, mode, name in rows:
        known = total.isdecimal() and free.isdecimal()
        sizes = (int(total) * MIB, int(free) * MIB) if known else (0, 0)
        if mode != "Prohibited":
            cards[index] = Card(uuid, uuid, name, *sizes, shared=known and mode == "Default")
    return cards
