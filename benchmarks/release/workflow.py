"""The workflow's own costs, as the release's time over today's. Use two quiet cores.

python -m benchmarks.release.workflow [smoke] [planning] [tests]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.release import TODAY, Seconds, released, timed
from condt.spec.result import Result


def snakemake(code: Path, folder: Path, *arguments: str) -> Seconds:
    folder.mkdir()
    command = [sys.executable, "-m", "snakemake", "--snakefile", code / "Snakefile", "--cores=2"]
    return timed([*command, "all", *arguments], code, folder)


def show(name: str, before: float, after: float) -> None:
    print(f"{name:<32}{before:7.1f} s{after:7.1f} s{before / after:6.2f}×", flush=True)


def smoke(release: Path, work: Path) -> None:
    config = ["--config", "suite=smoke", "seeds=3"]
    before = snakemake(release, work / "before", *config)
    after = snakemake(TODAY, work / "after", *config)
    show("smoke, 3 seeds", before.clock, after.clock)
    gaps = []
    for path in (work / "after").glob("results/*/*/*.json"):
        twin = work / "before" / path.relative_to(work / "after")
        ours, theirs = (Result.load(one).evaluation for one in (path, twin))
        assert ours and theirs
        gaps.append(abs(ours.final.mean_return - theirs.final.mean_return))
    print(f"  The largest gap between the two sides' {len(gaps)} returns is {max(gaps):.2g}.")


def planning(release: Path, work: Path) -> None:
    for seeds in (5, 52):
        config = ["--dry-run", "--config", "suite=paper", f"seeds={seeds}"]
        before = snakemake(release, work / f"before{seeds}", *config)
        after = snakemake(TODAY, work / f"after{seeds}", *config)
        show(f"dry run of {96 * seeds:,} runs, CPU", before.cpu, after.cpu)


def tests(release: Path, work: Path) -> None:
    """Each side's own, so today's are more. Set CONDT_TEST_DATA for both."""
    command = [sys.executable, "-m", "pytest", "-n2", "--dist=loadfile", "-m", "not slow"]
    before, after = (timed(command, code, code) for code in (release, TODAY))
    show("make test", before.clock, after.clock)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (smoke, planning, tests)}
    with released() as release, TemporaryDirectory() as work:
        for name in sys.argv[1:] or cases:
            cases[name](release, Path(work))
