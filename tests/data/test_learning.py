"""A small DT on custom environments: it must beat its data, and follow its target."""

import pytest

from condt.data.sources import episodes_of
from condt.evaluation.evaluate import evaluate
from condt.runs.plan import make_plan
from condt.training.trainer import Trainer
from support.synthetic import configure
from tests.builders import CPU, make_store
from tests.data.classic import play

SUITE = """
extends: quick
settings:
  model: {layers: 1, width: 32, context: 2, return_scale: 200, encoder: mlp}
  training: {steps: 1500, rate: 5.0e-3, snapshots: 1}
  evaluation: {episodes: 20, sweep: [0], sweep_episodes: 20}
"""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "good"), [("CartPole-v1", 180), ("Pendulum-v1", -300)])
def test_dt_learns(tmp_path, monkeypatch, name, good):
    monkeypatch.chdir(tmp_path)
    play(tmp_path / "data" / "a.hdf5", name, 100, 200)
    task = f"own: {{env: {{id: {name}, step_limit: 200}}, source: {{kind: file, path: a.hdf5}}}}"
    configure(tmp_path, "tasks/own.yaml", task)
    configure(tmp_path, "suites/own.yaml", SUITE)
    plan = make_plan({"suite": "own", "tasks": "own", "methods": "dt"})
    store = make_store(tmp_path / "store", episodes_of(plan.tasks["own"], tmp_path / "data"))
    print(f"\n{name}: the data's mean return is {store.summary.return_mean:.0f}")
    for run in plan.runs:
        evaluation = evaluate(run, Trainer(run, store, CPU).train(), store, CPU).evaluation
        high, low = evaluation.final, evaluation.sweep[0]
        print(run, *(f"asked {e.target:.0f}, got {e.mean_return:.0f};" for e in (high, low)))
        assert high.mean_return > good > store.summary.return_mean > low.mean_return
