"""The paper's whole grid through the real Snakemake, with a loopback host and a few steps."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from condt.data.store import Store
from condt.runs.plan import make_plan
from condt.runs.result import Result
from support import loopback

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
STEPS = 10  # of every episode
SUITE = {
    "extends": "paper",
    "settings": {
        "contrast": {"batch": 4, "pretrain_steps": 2},
        "training": {"steps": 2, "batch": 2, "warmup_steps": 1, "snapshots": 1},
        "evaluation": {
            "episodes": 1,
            "curve_episodes": 1,
            "sweep": [1],
            "sweep_episodes": 1,
            "step_limit": 3,
        },
    },
}


def shrink(task, host):
    """Serve a small dataset in the task's own format. Returns its source and count of episodes."""
    rng = np.random.default_rng(len(host.files))

    def small(source):
        episodes = [loopback.made_up_episode(task.env, STEPS, rng) for _ in range(6)]
        return loopback.serve_d4rl(host, source.dataset, loopback.d4rl_file(episodes))

    source = task.source.model_dump()
    if source["kind"] == "d4rl":
        return small(task.source), 6
    if source["kind"] == "mixture":
        cloned, expert = (small(part.source) for part in task.source.parts)
        parts = [{"source": cloned, "episodes": 3}, {"source": expert, "episodes": 1}]
        return source | {"parts": parts}, 4
    play = loopback.random_play(task.env, 100 * STEPS)
    pieces = [loopback.rows_of(play, at, at + STEPS) for at in range(0, 100 * STEPS, STEPS)]
    records = [loopback.features_of(loopback.as_game(piece)) for piece in pieces]
    shards = [loopback.shard_of(records[n::50]) for n in range(50)]
    loopback.serve_shards(host, task.env, shards)
    return source | {"steps": 50 * STEPS}, 50


@pytest.mark.slow
def test_the_paper_suite_runs_whole(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks, episodes = {}, {}
    for name, task in make_plan({"suite": "paper"}).tasks.items():
        source, episodes[name] = shrink(task, host)
        tasks[name] = {"env": task.env, "source": source}
    for path, content in {"tasks/small.yaml": tasks, "suites/short.yaml": SUITE}.items():
        (tmp_path / "config" / path).parent.mkdir(parents=True)
        (tmp_path / "config" / path).write_text(yaml.safe_dump(content))

    config = {"suite": "short", "methods": "condt", "seeds": 1}
    command = [sys.executable, "-m", "snakemake", "-s", SNAKEFILE, "-d", tmp_path, "--cores", "2"]
    command += ["all", "--config", *(f"{key}={value}" for key, value in config.items())]
    job = subprocess.run(command, capture_output=True, text=True)
    assert job.returncode == 0, job.stderr[-6000:]

    assert {path for path, _ in host.requests} == set(host.files)
    assert len(host.files) == 9 + 3 * 2 + 4 * 50
    plan = make_plan(config)
    for run in plan.runs:
        result = Result.load(plan.request.result(run.result_key))
        assert (result.data.episodes, result.data.longest) == (episodes[run.task], STEPS)
        assert result.data.digest == Store(plan.request.store(run.store_key)).digest
        assert result.evaluation.final.lengths == [3]
    with (plan.report_dir / "runs.csv").open(newline="") as table:
        assert sorted(row["task"] for row in csv.DictReader(table)) == sorted(tasks)
    assert len(tasks) == 16
