"""Writes a folder like b1c1c00/. Run it in a checkout of the release, with that release's imports:

PYTHONPATH=. python PATH/make.py FOLDER
"""

import json
import os
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np

import condt
from condt.config.catalogue import Catalogue
from condt.data.store import Store
from condt.extend.export import export_store
from condt.extend.rule import describe_job
from condt.identity import identity
from condt.jobs import stages
from condt.runs.plan import make_plan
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


def run_on_users_files():
    """The actions of `wide` need clipping."""
    rng = np.random.default_rng(0)
    shapes = {"observations": (12, 11), "actions": (12, 3), "rewards": 12}
    columns = {key: rng.random(shape, "f4") for key, shape in shapes.items()}
    Path("data").mkdir()
    for name, scale in (("plain", 1), ("wide", 1.5)):
        with h5py.File(f"data/{name}.hdf5", "w") as file:
            file.update(columns | {"actions": columns["actions"] * scale})
            file["terminals"] = np.arange(12) % 4 == 3
        with Path("config/tasks/files.yaml").open("a") as tasks:
            tasks.write(f"{name}: {{env: hopper, source: {{kind: file, path: {name}.hdf5}}}}\n")
        plan = make_plan({"suite": "mine", "tasks": name, "methods": "dt"})
        for stage in (stages.train, stages.evaluate):
            stage(plan.runs[0], plan.tasks[name], plan.request)
        shutil.rmtree(f"results/cache/checkpoints/{name}")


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
    run_on_users_files()
    shutil.rmtree(folders.cache / "logs")
    Path("facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
