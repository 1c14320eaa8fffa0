"""Training steps at the paper's size: python -m benchmarks.release.steps [ROUNDS]"""

import shutil
import sys
from pathlib import Path
from statistics import median, quantiles

import torch

from benchmarks.release import RELEASE, TODAY, released
from benchmarks.speed.contestant import Contestant
from condt.training.devices import describe

ROUNDS = 40
# A case's workload, the work in it, and the steps in a round: few, as a machine's speed drifts.
CASES = {
    "Gym DT": ("gym", "dt", 1),
    "Gym ConDT": ("gym", "condt-pretrained", 1),
    "Pre-training": ("gym", "pretraining", 64),  # a whole block of pairs drawn ahead
    "Adroit DT": ("adroit", "dt", 3),
    "Adroit DT+Rot": ("adroit", "dt-rot", 3),
    "Adroit ConDT": ("adroit", "condt", 3),
}
WARM_UP = 3  # rounds


def alternate(case: str, precision: str, release: Path, rounds: int) -> list[tuple[float, float]]:
    """The release's and today's CPU seconds a step, in each round."""
    workload, work, updates = CASES[case]
    old, new = (
        Contestant("ours", work, workload, code=code, precision=precision, updates=updates)
        for code in (release, TODAY)
    )
    seconds = [(old.ask("cpu_seconds"), new.ask("cpu_seconds")) for _ in range(WARM_UP + rounds)]
    old.close()
    new.close()
    return seconds[WARM_UP:]


def main(rounds: int = ROUNDS) -> None:
    machine = describe(torch.device("cpu"), precision="auto")
    print(f"{machine.device}, one thread, CPU time. The median of {rounds} rounds.")
    if machine.precision == "fp32":
        print("This processor has no bf16 instructions, so bf16 is not measured.")
    print(f"{'':20}{RELEASE:>12}{'today':>12}{'ratio':>8}  quartiles")
    with released() as release:
        # Today's contestants, on the release's code and config.
        shutil.copytree(
            TODAY / "benchmarks/speed", release / "benchmarks/speed", dirs_exist_ok=True
        )
        for precision in dict.fromkeys(["fp32", machine.precision]):
            for case in CASES:
                seconds = alternate(case, precision, release, rounds)
                old, new = (1e3 * median(side) for side in zip(*seconds, strict=True))
                low, ratio, high = quantiles([before / after for before, after in seconds])
                print(
                    f"{case:15}{precision:5}{old:9.2f} ms{new:9.2f} ms{ratio:7.2f}×"
                    f"  {low:.2f} to {high:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
