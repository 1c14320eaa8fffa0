"""The CPU benchmark: `make bench`. One thread each, and the contestants take turns."""

import json
import sys
from pathlib import Path
from statistics import median

import torch

from benchmarks.speed.contestant import Contestant
from condt.training.devices import describe

ROUNDS = 7
# A case's workload, our work in it, and the peers'. No peer has ConDT, so it meets their DT.
CASES = {
    "dt_step": ("gym", "dt", "dt"),
    "condt_step": ("gym", "condt", "dt"),
    "evaluation": ("gym", "evaluation", "evaluation"),
    "atari_step": ("atari", "dt", "dt"),
    "atari_evaluation": ("atari", "evaluation", "evaluation"),
}
PEERS = {"gym": ("d3rlpy", "transformers"), "atari": ("d3rlpy",)}  # transformers takes no pixels


def alternate(contestants: dict[str, Contestant]) -> dict[str, list[float]]:
    """Seconds a step in each round, after one round to warm up."""
    rounds = [{name: each.ask() for name, each in contestants.items()} for _ in range(1 + ROUNDS)]
    return {name: [one[name] for one in rounds[1:]] for name in contestants}


def measure(case: str, peer_python: str, precision: str) -> dict:
    workload, our_work, their_work = CASES[case]
    contestants = {
        peer: Contestant(f"peer_{peer}", their_work, workload, peer_python)
        for peer in PEERS[workload]
    }
    for setting in {precision, "fp32"}:
        contestants[setting] = Contestant("ours", our_work, workload, precision=setting)
    contestants["products"] = Contestant("arithmetic", "products", workload, precision=precision)
    seconds = alternate(contestants)
    flops = contestants[precision].ask("flops")
    for contestant in contestants.values():
        contestant.close()

    peer = min(PEERS[workload], key=lambda name: median(seconds[name]))

    def ratios(slower: str, faster: str) -> list[float]:
        return [a / b for a, b in zip(seconds[slower], seconds[faster], strict=True)]

    return {
        "ms": {name: 1e3 * median(seconds[name]) for name in seconds if name != "products"},
        "fastest_peer": peer,
        "ratio": median(ratios(peer, precision)),
        "ratio_range": [min(ratios(peer, precision)), max(ratios(peer, precision))],
        "ratio_in_fp32": median(ratios(peer, "fp32")),
        "share_of_matrix_rate": flops * median(ratios("products", precision)),
        "matrix_gflops": 1e-9 / median(seconds["products"]),
    }


def scaling(precision: str) -> dict:
    """Our Gym step and memory on little data and on much."""
    contestants = {
        str(rows): Contestant("ours", "condt", "gym", precision=precision, rows=rows)
        for rows in (100_000, 2_000_000)
    }
    found = {
        rows: {"ms": 1e3 * median(seconds), "peak_mb": contestants[rows].ask("bytes") / 1e6}
        for rows, seconds in alternate(contestants).items()
    }
    for contestant in contestants.values():
        contestant.close()
    return found


def main(peer_python: str, *chosen: str) -> None:
    machine = describe(torch.device("cpu"), precision="auto")
    print(f"{machine.device}, one thread. Peers compute in fp32, and we in {machine.precision}.")
    print(f"{'':17}{'fastest peer':>24}{'ours':>12}{'ratio':>8}{'in fp32':>9}{'of peak':>9}")
    cases = {}
    for case in chosen or CASES:
        found = cases[case] = measure(case, peer_python, machine.precision)
        peer, ms = found["fastest_peer"], found["ms"]
        print(
            f"{case:17}{peer:>13}{ms[peer]:8.2f} ms{ms[machine.precision]:9.2f} ms"
            f"{found['ratio']:7.2f}×{found['ratio_in_fp32']:8.2f}×"
            f"{found['share_of_matrix_rate']:9.0%}",
            flush=True,
        )
    by_rows = {} if chosen else scaling(machine.precision)
    for rows, found in by_rows.items():
        print(f"condt_step on {int(rows):,} rows: {found['ms']:.1f} ms, {found['peak_mb']:.0f} MB")
    ratios = {case: found["ratio"] for case, found in cases.items()}
    record = {"machine": machine.model_dump(), "ratios": ratios, "cases": cases, "rows": by_rows}
    Path("benchmarks/latest.json").write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
