"""Today's code against the first release's, in turns on one machine. Run from a git checkout."""

import os
import resource
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

RELEASE = "5b05db1"
TODAY = Path(__file__).parents[2]


class Seconds(NamedTuple):
    clock: float
    cpu: float


@contextmanager
def released() -> Iterator[Path]:
    """A copy of the release. A process uses it if it is first on PYTHONPATH."""
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=TODAY, capture_output=True, check=True
    )
    with TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)


def timed(command: Sequence[str | Path], code: Path, folder: Path) -> Seconds:
    """Run a command in `folder`, with the condt that lies in `code`."""

    def now() -> Seconds:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Seconds(time.perf_counter(), usage.ru_utime + usage.ru_stime)

    before, variables = now(), os.environ | {"PYTHONPATH": str(code)}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout}{done.stderr}This failed with the code in {code}.")
    return Seconds(*(end - start for start, end in zip(before, now(), strict=True)))
