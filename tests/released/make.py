"""Writes a folder like 9db2c34/. Run it in a checkout of the release, with that release's imports:

PYTHONPATH=. python PATH/make.py FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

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

# What the folders have had since 9db2c34: a user's methods, environment and rule.
EXTENSIONS = {
    "config/suites/methods.yaml": """\
extends: mine
methods: [dt, warm, scaled, linear]
settings: {training: {snapshots: 1}}
""",
    "config/suites/tasks.yaml": """\
extends: mine
tasks: [drift, again, twice]
methods: [dt]
""",
    "config/tasks/more.yaml": """\
drift: {env: {id: "drift:Drift-v0", step_limit: 4}, source: {kind: file, path: plain.hdf5}}
again: {env: hopper, source: {kind: file, path: plain.hdf5, reread: true}}
twice: {env: hopper, source: {kind: file, path: plain.hdf5, reread: 2}}
""",
    "config/methods/warm.yaml": "init: dt\n",
    "config/methods/scaled.yaml": "conditioning: scaled.py:Scaled\n",
    "config/methods/scaled.py": """\
from pathlib import Path

import torch


class Scaled(torch.nn.Module):
    tokens = 2

    def __init__(self, settings, layout):
        super().__init__()
        self.scale = float(Path("scale.txt").read_text())

    def forward(self, returns, states, actions):
        return states + self.scale * returns, actions
""",
    "scale.txt": "2\n",
    "drift.py": """\
import gymnasium
import numpy as np


class Drift(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,))
    action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.random(11, "f4")
        return self.state, {}

    def step(self, action):
        self.state = self.state + np.resize(action, 11) / 10
        return self.state, float(self.state[0]), False, False, {}


gymnasium.register("Drift-v0", Drift)
""",
    # Not torch's exporter, which would write the paths of this machine into the policy.
    "workflow/baselines/linear.smk": """\
#| label: Linear
rule linear:
    input:
        dataset=baseline.dataset,
    output:
        policy=baseline.output,
    run:
        import h5py, numpy, onnx, onnx.parser

        with h5py.File(input.dataset) as file:
            weights = numpy.linalg.lstsq(file["observations"][:], file["actions"][:])[0]
        policy = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["": 17]> '
            "linear (float[1, 45] x) => (float[1, 24] y) {y = MatMul(x, w)}"
        )
        policy.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        onnx.save(policy, output.policy)
""",
}


def identities():
    """A digest of the result files' names, for each suite's method, apart for replay data."""
    keys = {}
    for suite in Catalogue.load().suites:
        for run in make_plan({"suite": suite}).runs:
            data = ""
            if run.task.endswith("-dqn"):
                data = " on DQN replay"
            elif run.task.endswith("-replay-replica"):
                data = " on SAC replay"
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


def command(*arguments):
    """Run a command of the condt that is imported here, and give what it printed."""
    variables = os.environ | {"PYTHONPATH": str(Path(condt.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-m", "condt", *arguments], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def train_and_keep_a_state(run, task, folders, name):
    """The file `name` gets the training state after step 4."""

    def keep_one(path, progress, tensors, save=trainer.save_state):
        if (progress.phase, progress.step) == ("train", 4):
            save(Path(name), progress, tensors)

    with (
        mock.patch.dict(os.environ, CONDT_SAVE_SECONDS="0"),
        mock.patch.object(trainer, "save_state", keep_one),
    ):
        stages.train(run, task, folders)


def run_extensions():
    for name, text in EXTENSIONS.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    plan = make_plan({"suite": "methods", "methods": "warm"})
    (child,), task = plan.runs, plan.tasks["few"]
    stages.train(child.parent, task, plan.request)
    train_and_keep_a_state(child, task, plan.request, "warm-state.safetensors")
    for suite in ("methods", "tasks"):
        command("run", "--cores", "1", "all", "--config", f"suite={suite}")
    command("export-weights", "weights", "--suite", "methods")
    for name in ("reports", ".snakemake", "__pycache__"):
        shutil.rmtree(name, ignore_errors=True)
    for name in ("again", "twice"):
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
    train_and_keep_a_state(run, task, folders, "state.safetensors")
    policy = condt.load_policy(stages.evaluate(run, task, folders))
    facts["action"] = policy.act(np.linspace(-1, 1, 45)).tolist()
    export_store(Store(folders.store(run.store_key)), Path("export.hdf5"))
    facts["job"] = json.loads(describe_job(make_plan({"suite": "mine", "methods": "iql"}).runs[0]))
    run_on_users_files()
    run_extensions()
    shutil.rmtree(folders.cache / "logs")
    Path("facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
