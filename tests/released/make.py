"""Writes a folder like 5b05db1/. Run it in a checkout of the release, by that checkout's code:

PYTHONPATH=. python PATH/make.py FOLDER
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from condt.spec.catalogue import Catalogue

import condt
from condt.baselines.export import export_store
from condt.baselines.rule import describe_job
from condt.data.store import Store
from condt.running import stages
from condt.spec.identity import identity
from condt.spec.plan import make_plan
from condt.training import trainer

SUITE = """\
extends: smoke
tasks: [few]
methods: [condt]
seeds: [0]
settings:
  model: {layers: 1, heads: 1, width: 8, context: 2, dropout: 0}
  contrast: {schedule: pretrain, pretrain_steps: 3, keep_loss: true, latent: 4, batch: 4}
  training: {steps: 6, warmup_steps: 2, embedding_rate_factor: 3, snapshots: 2, precision: fp32}
  evaluation: {episodes: 2, curve_episodes: 1, sweep: [1], sweep_episodes: 1, step_limit: 5}
"""
TASK = "few: {env: pen, source: {kind: collected, episodes: 3, step_limit: 6}}\n"


def identities():
    """A digest of the result files' names, for each suite's method, apart for DQN replay."""
    keys = {}
    for suite in Catalogue.load().suites:
        for run in make_plan({"suite": suite}).runs:
            data = " on DQN replay" * run.task.endswith("-dqn")
            keys.setdefault(f"{suite}: {run.base_method}{data}", []).append(run.result_key)
    return {name: identity(sorted(found)) for name, found in keys.items()}


def main(folder):
    repository = Path.cwd()
    facts = {"identities": identities()}
    tables = (repository / "reports/study").glob("*.csv")
    facts["columns"] = {path.name: path.read_text().partition("\n")[0] for path in sorted(tables)}
    for name, text in (("suites/mine.yaml", SUITE), ("tasks/mine.yaml", TASK)):
        (folder / "config" / name).parent.mkdir(parents=True)
        (folder / "config" / name).write_text(text)
    os.chdir(folder)
    plan = make_plan({"suite": "mine"})
    (run,), task, folders = plan.runs, plan.tasks["few"], plan.request

    def keep_one(path, progress, tensors, save=trainer.save_state):
        if (progress.phase, progress.step) == ("train", 4):
            save(Path("state.safetensors"), progress, tensors)

    os.environ["CONDT_SAVE_SECONDS"], trainer.save_state = "0", keep_one
    stages.train(run, task, folders)
    policy = condt.load_policy(stages.evaluate(run, task, folders))
    facts["action"] = policy.act(np.linspace(-1, 1, 45)).tolist()
    export_store(Store(folders.store(run.store_key)), Path("export.hdf5"))
    facts["job"] = json.loads(describe_job(make_plan({"suite": "mine", "methods": "iql"}).runs[0]))
    shutil.rmtree(folders.cache / "logs")
    Path("facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
