"""Training steps at the paper's size: python -m benchmarks.release.steps [ROUNDS]

The two versions take turns, each in its own process, with the settings of walker2d-medium and
pen-mixture on random data. A figure is the median over rounds, in CPU time; the docs' used 24.

On Zen 3 in fp32, these changes gain too little for their code:

    oneDNN's products for MKL's, with ReLU fused     0.8 to 1.1 forward, 0.5 to 0.8 for gradients
    OpenBLAS's products, through NumPy               0.85 to 1.15 by shape, and level overall
    weights packed or transposed beforehand          0.97 to 1.04 for a product
    a block's gradients by hand, in place            1.05 in Gym, 1.00 to 1.02 in Adroit
    dropout and its residual in one operation        0.99 to 1.01
    a Gym batch in 2 or 4 parts                      0.97 and 0.89
    huge pages for the heap                          1.00 to 1.03
    SimRCRL's similarities from one product          0.97 in pre-training
"""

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
