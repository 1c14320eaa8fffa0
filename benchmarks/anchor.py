"""DT at the paper's size on a million steps: `python -m benchmarks.anchor POLICY FOLDER STEPS`.

POLICY is halfcheetah-ppo.safetensors of the reference data. The same command carries on after a
kill. It fails if DT earns less than 90% of the data's mean return.
"""

import csv
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from safetensors.numpy import load_file

import condt
from condt.files import atomic

EPISODES = 1000
FLOOR = 0.9
TASK = "halfcheetah-ppo: {env: halfcheetah, source: {kind: file, path: halfcheetah-ppo.hdf5}}"
# The warm-up keeps the paper's share of the run. The target is the data's 90th percentile.
SUITE = """
extends: paper
description: DT at the paper's Gym size, on a million steps of a PPO policy
tasks: [halfcheetah-ppo]
methods: [dt]
seeds: [0]
overrides:
  halfcheetah:
    training: {{steps: {steps}, warmup_steps: {warmup}}}
    evaluation: {{target: null}}
"""


def play(weights: dict[str, np.ndarray], seed: int) -> Iterator[tuple[np.ndarray | float, ...]]:
    """The rows of one episode, with sampled actions as in D4RL's medium data."""
    env, noise = condt.make_env("halfcheetah"), np.random.default_rng(seed)
    observation, _ = env.reset(seed=seed)
    timeout = False
    while not timeout:
        hidden = np.clip((observation - weights["obs_mean"]) / weights["obs_std"], -10, 10)
        for layer in ("fc0", "fc1"):
            hidden = np.maximum(weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"], 0)
        mean = weights["mean.weight"] @ hidden + weights["mean.bias"]
        action = noise.normal(mean, np.exp(weights["log_std.bias"])).clip(-1, 1)
        following, reward, terminal, timeout, _ = env.step(action)
        yield observation, action, float(reward), terminal, timeout
        observation = following


def collect(policy: Path, path: Path) -> None:
    weights = load_file(policy)
    rows = (row for seed in range(EPISODES) for row in play(weights, seed))
    names = ("observations", "actions", "rewards", "terminals", "timeouts")
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        for name, column in zip(names, zip(*rows, strict=True), strict=True):
            file[name] = np.array(column, np.float32)


def main(policy: Path, folder: Path, steps: int) -> bool:
    if not (data := folder / "data" / "halfcheetah-ppo.hdf5").exists():
        collect(policy, data)
    for kind, text in {
        "tasks": TASK,
        "suites": SUITE.format(steps=steps, warmup=steps // 10),
    }.items():
        with atomic(folder / "config" / kind / "anchor.yaml") as partial:
            partial.write_text(text)
    command = [sys.executable, "-m", "condt", "run", "-c1", "all", "--config", "suite=anchor"]
    subprocess.run(command, cwd=folder, check=True)
    [run] = csv.DictReader((folder / "reports/anchor/runs.csv").read_text().splitlines())
    ours, theirs = float(run["raw_return"]), float(run["data_return_mean"])
    print(f"DT earns {ours:.0f}, which is {ours / theirs:.0%} of the data's mean of {theirs:.0f}.")
    return ours >= FLOOR * theirs


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
