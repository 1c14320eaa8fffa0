"""The examples from papers: their formulas on worked values, and whether they stitch."""

import shutil

import numpy as np
import pytest
import torch

from condt import load_results
from condt.data.steps import Steps, StepTable
from condt.data.store import Episode
from condt.evaluation.agent import agent_factory
from condt.evaluation.rollout import Evaluator, Trial
from condt.models.model import DecisionTransformer
from condt.models.parts import build
from condt.runs.plan import make_plan, plan_run
from condt.training.trainer import Trainer
from support import synthetic
from tests.baselines import roads
from tests.builders import CPU, make_store, random_episodes
from tests.report.reading import drawn
from tests.workflow.driving import REPOSITORY, write


@pytest.fixture(autouse=True)
def examples(folder):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")


def untrained(method, folder, episodes=None):
    run = plan_run({"suite": "smoke"}, "hopper", method, 0)[1]
    store = make_store(folder / "store", episodes or random_episodes())
    return run.settings, DecisionTransformer.untrained(run, store).eval(), StepTable(store)


def test_qdt_raises_returns_to_the_values_then_makes_each_window_consistent(folder):
    episode = Episode(np.zeros((4, 11)), np.zeros((4, 3)), np.array([1, 2, 3, 4]))
    _, model, table = untrained("qdt", folder, [episode] * 2)
    model.relabel.fit_values = lambda data: torch.tensor([99, 0, 20, 1] * 2)
    table.returns = model.relabel(table, 0)
    assert table.returns.tolist() == [23, 22, 7, 4] * 2
    mask = torch.tensor([[1, 1, 1], [1, 1, 0]]) > 0
    windows = model.relabel.window(table.batch(torch.tensor([[0, 1, 2], [0, 1, 1]]), mask))
    assert windows[mask].tolist() == [10, 9, 7, 23, 22]


def test_lambs_first_step_is_the_gradients_sign_at_the_weights_norm(folder):
    settings, weights = untrained("reinformer", folder)[0], torch.tensor([3.0, 4.0])
    groups = {"w": {"params": [weights], "lr": 0.1, "weight_decay": 0}}
    weights.grad = torch.tensor([0.2, -7.0])
    build("optimiser", settings)(groups).step()
    assert weights.tolist() == pytest.approx([3 - 0.5 / 2**0.5, 4 + 0.5 / 2**0.5])


def test_reinformers_losses_are_torchs_and_its_expectile_is_asymmetric(folder):
    _, model, table = untrained("reinformer", folder)
    batch = table.batch(torch.tensor([[0, 1]]))._replace(returns=torch.tensor([[100.0, 300.0]]))
    model.objectives[0].best_return = lambda hidden: torch.tensor([[200.0, 100.0]])
    losses, (mean, log_std) = model.losses(batch), model(batch).chunk(2, dim=-1)
    normal = torch.distributions.Normal(mean, log_std.exp())
    torch.testing.assert_close(losses["action"], -normal.log_prob(batch.actions).sum() / 2)
    torch.testing.assert_close(losses["entropy_bonus"], -0.1 * normal.entropy().sum() / 2)
    assert not log_std.any()  # as in the authors' code, the std starts at 1 in every state
    assert losses["max_return"].item() == pytest.approx((0.01 * 0.5**2 + 0.99 * 1**2) / 2)


@torch.no_grad()
def test_reinformer_acts_on_its_own_returns_past_and_present(folder):
    settings, model, table = untrained("reinformer", folder)
    agent, window = agent_factory(model, settings)(1), table[torch.arange(3)[None]]
    for time in range(3):
        hidden = model.outputs(window).hidden[:, time]
        window.returns[:, time] = model.objectives[0].best_return(hidden)
        window.actions[:, time] = model(window)[:, time, :3]
        action = agent.act(np.array([1e4]), window.observations[:, time].numpy(), np.array([0.5]))
        np.testing.assert_allclose(action, window.actions[:, time], atol=1e-5)
    assert agent.targets.tolist() == [1e4]


@torch.no_grad()
def test_elastic_acts_on_each_episodes_most_promising_length(folder):
    settings, model, table = untrained("elastic", folder)
    returns, windows = model.objectives[0], table[torch.arange(24).view(8, 3)]
    windows = windows._replace(times=torch.arange(3).expand(8, 3))
    returns.logits.bias[7] = 1e3  # so that every sampled return is this bin's
    agent = agent_factory(model, settings)(8)
    for time in range(3):
        taken = agent.act(np.zeros(8), windows.observations[:, time].numpy(), np.full(8, 0.5))
        windows.actions[:, time] = torch.tensor(taken)
    promised, actions = [], []
    for cut in (Steps(*(tensor[:, -length:] for tensor in windows)) for length in (1, 3)):
        hidden = model.outputs(cut._replace(returns=cut.returns * 0)).hidden[:, -1, 0]
        promised.append(returns.best(hidden))
        actions.append(model(cut._replace(returns=cut.returns * 0 + returns.centres[7]))[:, -1])
    shorter = promised[0] > promised[1]
    assert 0 < shorter.sum() < 8
    np.testing.assert_allclose(taken, torch.where(shorter, *actions), atol=1e-6)


def test_an_objectives_loss_is_in_the_report_and_the_tables(folder):
    plan = synthetic.write(folder, tasks="hopper-medium", methods="dt,next-state", seeds=2)
    for seed in plan.seeds:
        point = {"phase": "train", "step": 10, "action": 1, "objectives": {"next_state": 3 + seed}}
        change = lambda result, point=point: result["training"].update(losses=[point])  # noqa: E731
        synthetic.edit(plan, "hopper-medium", "next-state", seed, change)
    [axes] = drawn(plan, "contrast").axes
    assert axes.get_title().endswith("next_state")
    assert axes.lines[0].get_xydata()[0].tolist() == [10, 3.5]
    keys = {"tasks": "hopper-medium", "methods": "dt,next-state", "seeds": 2}
    keys |= {"results_dir": plan.request.results_dir}
    losses, runs = (load_results(plan.request.suite, table, **keys) for table in ("losses", "runs"))
    assert losses.query("loss == 'next_state'")["value"].tolist() == [3, 4]
    assert runs["objectives"].dropna().tolist() == ["next_state.py:NextState"] * 2


TASK = """
roads:
  env: {id: "tests.baselines.roads:Roads-v0", step_limit: 4}
  source: {kind: file, path: unused.hdf5, sha256: %s}
"""
SUITE = """
extends: quick
settings:
  model: {layers: 1, width: 32, return_scale: 5, context_length: %d}
  training: {steps: 600, lr: 1.0e-2, snapshots: 1}
overrides:
  qdt: {options.value_steps: 2}
"""


def scores(folder, method, routes, context=3):
    """For each of three seeds: the mean return at the data's best as the target, and at 5."""
    write(folder / "config/tasks/roads.yaml", TASK % ("a" * 64))
    write(folder / "config/suites/roads.yaml", SUITE % context)
    write(folder / "config/methods/wide.yaml", f"{{extends: {method}, only: custom}}")
    store, found = make_store(folder / "store", roads.episodes(routes)), []
    trials = [Trial(target, range(20)) for target in (store.summary.return_max, 5)]
    for run in make_plan({"suite": "roads", "tasks": "roads", "methods": "wide"}).runs:
        agent = agent_factory(Trainer(run, store, CPU).train().model(), run.settings)
        played = Evaluator(roads.Roads, 4, False).rollout(agent, trials)
        found.append([episodes.mean_return for episodes in played])
    print(f"\n{method}, {len(routes)} roads:", *np.array(found).T)
    return np.array(found).T


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "expected"), [("dt", 3), ("qdt", 3), ("elastic", 5), ("reinformer", 3)]
)
def test_who_switches_episodes_at_the_junction_without_being_asked_to(folder, method, expected):
    at_the_datas_best, _ = scores(folder, method, roads.ROUTES[:2])
    assert at_the_datas_best.mean() == pytest.approx(expected, abs=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dt", "qdt", "elastic", "reinformer"])
def test_only_qdt_gives_up_the_best_recorded_road(folder, method):
    """Road 0 earns 3 or 5. QDT takes it, but does not always choose well at the junction."""
    _, asked_for_5 = scores(folder, method, roads.ROUTES)
    assert {*asked_for_5.round()} <= ({3, 5} if method == "qdt" else {4})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "routes", "expected"), [("reinformer", 2, 5), ("qdt", 3, 5), ("dt", 3, 4)]
)
def test_a_context_of_one_step_hides_the_road_that_led_to_the_junction(
    folder, method, routes, expected
):
    _, asked_for_5 = scores(folder, method, roads.ROUTES[:routes], context=1)
    assert asked_for_5.tolist() == [expected] * 3
