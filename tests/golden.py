"""What each stage yields today. To take the values again: make golden"""

import json
import os
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import torch

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.envs.environment import ENVIRONMENTS
from condt.envs.make import make_env
from condt.evaluation.evaluate import evaluate, plan_trials
from condt.evaluation.rollout import ReturnTracker
from condt.training.trainer import Trainer
from condt.version import PINS
from support import loopback
from tests.builders import BUILT_IN, CPU, SIX, make_run, make_store, random_episodes, random_windows

FILE = Path(__file__).with_suffix(".json")
FIXTURES = Path(__file__).parent / "sources/fixtures"
METHODS = [*SIX, "condt-released", "dt-mlp", "dt-mlp-fast", "dt-scaled"]
# Between them: both schedules, both heads and both kinds of attention.
SETUPS = {
    "hopper": {"model": {"heads": 1}, "contrast": {"schedule": "pretrain"}},
    "pen": {},
    "qbert": {"model": {"activation": "gelu"}, "training": {"decayed": "matrices"}},
}
RUNS = [
    f"{method} on {env}"
    for method in METHODS
    for env, domain in zip(SETUPS, ("gym", "adroit", "atari"), strict=True)
    if BUILT_IN[method].is_for({env, domain})
]
SOURCES = ["d4rl", "mixture", "file", "minari", "dopamine", "rl-unplugged"]
SOURCES += ["collected hopper", "collected pen", "collected pong", "replay halfcheetah"]
SOURCES += ["replica hopper_medium-v2", "replica pen-cloned-v1", "replica pen-expert-v1"]
NEED_DATA = [name for name in SOURCES if name.startswith(("d4rl", "mixture", "file", "replica"))]
# The games share one class, so these stand for the rest. Pooyan's screen is taller.
GAMES = ["breakout", "qbert", "pong", "seaquest", "asterix", "mspacman", "pooyan"]
SIMULATORS = [f"simulator {n}" for n, env in ENVIRONMENTS.items() if n in GAMES or not env.frames]
SIMULATED = 8  # steps: few, as a simulator magnifies each processor's rounding


def of_run(name, folder):
    """Dropout is off, since its masks may change with no new revision."""
    method, env = name.split(" on ")
    changes = {"model": {}, "training": {}} | SETUPS[env]
    changes["model"] = changes["model"] | {"dropout": 0}
    changes["training"] = changes["training"] | {"warmup_steps": 2, "final_rate_share": 0.1}
    brief = {"episodes": 1, "curve_episodes": 1, "sweep": [], "step_limit": 6}
    run = make_run(method, env, evaluation=brief, **changes)
    store = make_store(folder / "store", random_episodes(env))
    checkpoint = Trainer(run, store, CPU).train()
    model, points = checkpoint.model(), checkpoint.header.training.losses
    with torch.no_grad():
        actions = model(random_windows(model, batch=1))[0, -1, :3].tolist()
    return {
        "losses": [x for point in points for x in (point.action, point.contrast) if x is not None],
        "actions": actions,
        "returns": evaluate(run, checkpoint, store, CPU).evaluation.final.returns,
    }


def of_simulator(name):
    env = make_env(name.removeprefix("simulator "))
    env.action_space.seed(0)
    env.reset(seed=0)
    count = 200 if ENVIRONMENTS[env.spec.name].frames else 3
    steps = [env.step(env.action_space.sample()) for _ in range(count)]
    fall = []
    if name.endswith(("hopper", "walker2d")):
        env.reset(seed=0)
        still = np.zeros(env.action_space.shape)
        fall = [next(step for step in range(1001) if any(env.step(still)[2:4]))]
    maze = env.unwrapped
    layout = {"maze": [*maze.goal, *(maze.walls**2).sum(axis=0)]} if "maze" in name else {}
    return layout | {
        "fall": fall,
        "sums": [sum(np.abs(step[0]).mean() for step in steps), sum(step[1] for step in steps)],
        "limit": [env.spec.max_episode_steps],
    }


def of_targets():
    """What is left of Qbert's targets after rewards beyond ±1, under each protocol."""
    data = SimpleNamespace(return_p90=264.0, return_min=10.0, return_max=300.0)
    left = []
    for evaluation in ({"target": 14000}, {"subtract": "clipped"}):
        headline, consistent, sweep = plan_trials(
            make_run("dt", "qbert", evaluation=evaluation), data
        )
        for trial, delayed in product((headline, *consistent, *sweep[:2]), (False, True)):
            tracker = ReturnTracker(trial.target, trial.clipped, 0, delayed)
            for reward in (25, -3, 0.5):
                tracker.add(reward)
            left += [tracker.return_to_go, tracker.raw_return, tracker.clipped_return]
    return {"left": left}


def of_source(name, host, data, folder):
    """Each column's sum, weighted by row so that a shift shows."""
    env, source = _source(name, host, data)
    episodes = episodes_of(Task(env=env, source=source), folder)
    episodes = list(islice(episodes, 2) if name.startswith("replay") else episodes)
    if name.startswith("replica"):
        episodes = [loopback.rows_of(episode, 0, SIMULATED) for episode in episodes]
    rows, _ = loopback.end_to_end(episodes)
    weights = np.linspace(1, 2, len(rows.rewards))
    sums = [weights @ column.reshape(len(column), -1).mean(axis=1) for column in rows[:3]]
    return {"lengths": [len(episode.rewards) for episode in episodes], "sums": sums}


def _source(name, host, data):
    kind, _, which = name.partition(" ")
    real = data / "d4rl-slices/hopper_medium-v2.hdf5"
    if kind in ("d4rl", "mixture"):
        served = loopback.serve_d4rl(host, "real", real.read_bytes())
        parts = [{"source": served, "episodes": 1}]
        return "hopper", served if kind == "d4rl" else {"kind": kind, "parts": parts}
    if kind == "file":
        return "hopper", {"kind": kind, "path": real}
    if kind == "minari":
        env = {"id": "Pendulum-v1", "step_limit": 15}
        return env, {"kind": kind, "path": FIXTURES / "minari/pendulum/random-v0"}
    if kind == "collected":
        return which, {
            "kind": kind,
            "episodes": 2,
            "step_limit": 80 if which == "pong" else SIMULATED,
        }
    if kind == "replay":
        return which, {"kind": kind}
    if kind == "replica":
        path = data / f"d4rl-slices/{which}.hdf5"
        env = which.replace("_", "-").partition("-")[0]
        return env, {"kind": kind, "path": path, "episodes": 1}
    if kind == "dopamine":
        return "breakout", {
            "kind": kind,
            "path": FIXTURES / "dopamine",
            "steps": 1,
            "checkpoints": 1,
        }
    loopback.serve_shards(host, "breakout", [(FIXTURES / "run_1-00000-of-00050").read_bytes()] * 50)
    return "breakout", {"kind": kind, "steps": 50}


def pinned_revisions():
    return {stage: pin["revision"] for stage, pin in json.loads(PINS.read_bytes()).items()}


def take(data):
    """Without the reference data, the sources that need it keep their values."""
    values = json.loads(FILE.read_text()) | {"revisions": pinned_revisions()}
    sources = [name for name in SOURCES if data.is_dir() or name not in NEED_DATA]
    with loopback.Host() as host:
        os.environ |= host.variables
        for name in (*RUNS, *sources, *SIMULATORS, "targets"):
            with TemporaryDirectory() as place:
                folder = Path(place)
                if name == "targets":
                    found = of_targets()
                elif name in SIMULATORS:
                    found = of_simulator(name)
                elif name in RUNS:
                    found = of_run(name, folder)
                else:
                    found = of_source(name, host, data, folder)
            values[name] = {key: [float(f"{x:.7g}") for x in xs] for key, xs in found.items()}
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    take(Path(os.environ.get("CONDT_TEST_DATA", "../shared/data")).resolve())
