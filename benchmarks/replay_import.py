"""Time, peak memory and disk of importing Atari replay, in both formats.

    python -m benchmarks.replay_import [STEPS ...]

The sources hold random Pong, and RL Unplugged's shards come from a loopback server.
Each import is `condt dataset` in a process of its own. The largest needs about 4 GB of disk.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import yaml

from condt.data.store import Store
from support import loopback

GAMES = 13  # in each shard: more than its share of 500,000 steps
GAME_STEPS = 900
# A process of its own, because a child's peak memory starts at its parent's. Linux counts in KiB.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
"""


def main(sizes: list[int]) -> None:
    plays = (loopback.random_play("pong", GAME_STEPS, seed) for seed in range(GAMES))
    games = list(map(loopback.as_game, plays))
    with TemporaryDirectory() as name, loopback.Host() as host:
        folder = Path(name)
        loopback.serve_shards(
            host, "pong", [loopback.shard_of(map(loopback.features_of, games))] * 50
        )
        write_checkpoints(folder / "data", games)
        print("source        asked   steps   wall s  CPU s  peak MB  bytes a step")
        for source in ({"kind": "rl-unplugged"}, {"kind": "dopamine", "path": "."}):
            for steps in sizes:
                measure(folder, source | {"steps": steps}, host.variables)


def write_checkpoints(folder: Path, games: list) -> None:
    loopback.write_checkpoint(folder, 0, *loopback.end_to_end(list(map(loopback.padded, games))))
    for path in list(folder.iterdir()):
        for index in range(1, 50):
            path.with_name(path.name.replace(".0.", f".{index}.")).hardlink_to(path)


def measure(folder: Path, source: dict, variables: dict[str, str]) -> None:
    tasks = folder / "config" / "tasks" / "replay.yaml"
    tasks.parent.mkdir(parents=True, exist_ok=True)
    tasks.write_text(yaml.safe_dump({"replay": {"env": "pong", "source": source}}))
    before, start = size_of(folder), perf_counter()
    command = [sys.executable, "-c", METER, sys.executable, "-m", "condt", "dataset", "replay"]
    job = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    if job.returncode:
        sys.exit(job.stderr)
    wall, (cpu, peak) = perf_counter() - start, map(float, job.stdout.split()[-2:])
    (store,) = (folder / "results" / "cache" / "stores").iterdir()
    steps = len(Store(store))
    print(
        f"{source['kind']:<12} {source['steps']:>7} {steps:>7} {wall:>7.1f} {cpu:>6.1f} "
        f"{peak / 1e6:>8.0f} {(size_of(folder) - before) / steps:>13.1f}",
        flush=True,
    )
    shutil.rmtree(folder / "results")


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


if __name__ == "__main__":
    main([int(steps) for steps in sys.argv[1:]] or [50_000, 500_000])
