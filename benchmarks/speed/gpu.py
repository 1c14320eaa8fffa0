"""The GPU benchmark: `python -m benchmarks.speed.gpu`. Steps a second on the first GPU."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import torch

from benchmarks.speed.contestant import Contestant
from condt.jobs.hardware import usable_cpus
from condt.training.devices import describe

ROUNDS = 5
# Module, work, workload, precision, updates in a round, and processes at once.
ENTRIES = {
    "transformers": ("peer_transformers", "dt", "gym", "fp32", 200, 1),
    "dt": ("ours", "dt", "gym", "auto", 1000, 1),
    "dt_in_fp32": ("ours", "dt", "gym", "fp32", 1000, 1),
    "condt": ("ours", "condt", "gym", "auto", 1000, 1),
    "processes": ("ours", "dt", "gym", "auto", 1000, min(usable_cpus(), 8)),
    "atari": ("ours", "dt", "atari", "auto", 50, 1),
}


def steps_a_second(runs: list[Contestant], updates: int) -> float:
    started = time.perf_counter()
    for run in runs:
        run.start()
    for run in runs:
        run.answer()
    return len(runs) * updates / (time.perf_counter() - started)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("Torch finds no GPU. `make bench` is the benchmark for a CPU.")
    groups = {
        name: (
            [Contestant(*task, device="cuda", precision=p, updates=updates) for _ in range(runs)],
            updates,
        )
        for name, (*task, p, updates, runs) in ENTRIES.items()
    }
    rounds = [{n: steps_a_second(*group) for n, group in groups.items()} for _ in range(1 + ROUNDS)]
    rates = {name: median(one[name] for one in rounds[1:]) for name in groups}
    ratios = {name: rates[name] / rates["transformers"] for name in rates if name != "atari"}
    machine = describe(torch.device("cuda"), "transformers", precision="auto")
    print(f"{machine.device}, {machine.precision}")
    for name, (runs, _) in groups.items():
        ratio = f"{ratios[name]:6.1f}×" if name in ratios else ""
        print(f"{name:13}{len(runs):2} process(es){rates[name]:9.1f} steps/s{ratio}")
        for run in runs:
            run.close()
    record = {"machine": machine.model_dump(), "steps_a_second": rates, "ratios": ratios}
    Path("benchmarks/latest-gpu.json").write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()
