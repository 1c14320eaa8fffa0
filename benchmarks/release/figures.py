"""`snakemake figures` on synthetic results of the paper's grid, start-up included.

Run from the repository's root: python -m benchmarks.release.figures [RUNS...]
RUNS is a multiple of 96, the runs of one seed. The paper has 480, and 52 seeds give 4992.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.release import TODAY, Seconds, released, timed

RUNS_A_SEED = 96
# Each side makes its own results: their identities and their keys differ.
WRITE = """
import pathlib, sys
from {home} import synthetic
synthetic.write(pathlib.Path.cwd(), points=200, episodes=100, seeds=int(sys.argv[1]))
"""


def redraw(code: Path, runs: int) -> Seconds:
    seeds = runs // RUNS_A_SEED
    command = [sys.executable, "-m", "snakemake", f"--snakefile={code / 'Snakefile'}", "figures"]
    command += ["--cores=1", "--config", "suite=paper", f"seeds={seeds}"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        write = WRITE.format(home="support" if code == TODAY else "tests.report")
        timed([sys.executable, "-c", write, str(seeds)], code, folder)
        seconds = timed(command, code, folder)
        [stamp] = folder.glob("reports/paper/drawn-from-*.json")
        if (scored := json.loads(stamp.read_text())["scored"]) != runs:
            raise SystemExit(f"The code in {code} drew {scored} results, not {runs}.")
    return seconds


def main(counts: list[str]) -> None:
    if not all(n.isdecimal() and int(n) and not int(n) % RUNS_A_SEED for n in counts):
        raise SystemExit(__doc__)
    print("| Results | Time | Release | Today | Ratio |\n|---|---|---|---|---|")
    with released() as release:
        for runs in map(int, counts):
            sides = redraw(release, runs), redraw(TODAY, runs)
            for kind, old, new in zip(("clock", "CPU"), *sides, strict=True):
                print(f"| {runs:,} | {kind} | {old:.1f} s | {new:.1f} s | {old / new:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["480"])
