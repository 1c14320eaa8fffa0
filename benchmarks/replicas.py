"""Each Gym replica against the known figures of the dataset that it stands for.

python -m benchmarks.replicas STATE_STATISTICS DATA_DIR RESULTS_DIR

It draws the replicas that RESULTS_DIR lacks. It fails if a replica of D4RL's own policy is off by
more than is allowed.
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from condt.data.store import Store
from condt.jobs.stages import build_store
from condt.report.table import Table, frame, markdown
from condt.runs.plan import make_plan

# The mean return and length of the episodes in D4RL's full files.
OFFICIAL = {
    "hopper-medium": (1422.06, 457),
    "halfcheetah-medium": (4770.33, 1000),
    "walker2d-medium": (2852.09, 840),
    "hopper-medium-replay": (467.30, 197),
    "halfcheetah-medium-replay": (3093.29, 1000),
    "walker2d-medium-replay": (682.70, 276),
}
RETURN_GAP, MEAN_GAP = 0.05, 0.1  # a share of the return; deviations of a feature


def main(statistics: Path, data_dir: Path, results_dir: Path) -> bool:
    config = {"suite": "replica", "tasks": "gym", "data_dir": data_dir, "results_dir": results_dir}
    plan, states, rows, close = make_plan(config), load_file(statistics), [], True
    for name, task in plan.tasks.items():
        store = Store(build_store(name, task, plan.request))
        data, (their_return, their_length) = store.summary, OFFICIAL[str(task.original)]
        mean, std = (states[f"{task.original}-v2.state_{key}"] for key in ("mean", "std"))
        return_gap = data.return_mean / their_return - 1
        mean_gap = np.abs((store.observation_mean - mean) / std).max()
        ratios = store.observation_std / std
        if task.source.kind == "replica":
            close &= abs(return_gap) <= RETURN_GAP and mean_gap <= MEAN_GAP
        rows.append(
            [
                name,
                f"{data.return_mean:.0f}; {their_return:.0f} ({return_gap:+.1%})",
                f"{data.steps / data.episodes:.0f}; {their_length}",
                f"{mean_gap:.3f}",
                f"{ratios.min():.2f} to {ratios.max():.2f}",
            ]
        )
    header = ["Task", "Return; D4RL's", "Length; D4RL's"]
    header += ["Largest gap in a state feature's mean, in deviations", "Deviations over D4RL's"]
    print(markdown([Table("replicas", "Replicas beside D4RL", frame(header, rows))]))
    return close


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
