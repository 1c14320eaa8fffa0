"""Running condt as its users do, and reading what it leaves."""

import json
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CONDT = [sys.executable, "-m", "condt"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", REPOSITORY / "Snakefile"]


def call(folder, *command, fails=False, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    output = done.stdout + done.stderr
    assert bool(done.returncode) == fails, output
    return output


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def measurements(results_dir):
    """Every result by its path, without timings."""
    found = {}
    for path in results_dir.glob("*/*/*.json"):
        result = found[path.relative_to(results_dir)] = json.loads(path.read_text())
        for stage in ("training", "evaluation"):
            if result[stage]:
                result[stage] = {k: v for k, v in result[stage].items() if "seconds" not in k}
    return found
