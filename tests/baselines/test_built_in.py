"""The rules of workflow/baselines: what they learn, what they share, and their published scores."""

import json
import re
import shutil
import sys
from importlib import import_module

import h5py
import numpy as np
import pytest
from pytest import approx

from condt.config.catalogue import Catalogue
from condt.envs.environment import environment
from condt.errors import InputError
from condt.evaluation.onnx_policy import OnnxActor, OnnxPolicy
from condt.report.analysis.grid import Grid
from condt.report.topics import published
from condt.runs.plan import make_plan
from support import synthetic
from tests.workflow.driving import REPOSITORY, write

FOLDER = REPOSITORY / "workflow/baselines"
MLPS = {"mlp-bc", "mlp-bc-10", "rvs"}
D3RLPY = {"td3-bc", "cql", "iql"}
RULES = sorted(MLPS | D3RLPY)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return import_module


def episodes(*rewards):
    """The first ends by itself, and the others are cut short."""
    rows = np.arange(1, sum(map(len, rewards)) + 1)
    ends = np.cumsum([len(episode) for episode in rewards])
    flags = {"terminals": rows == ends[0], "timeouts": np.isin(rows, ends[1:])}
    return {"rewards": np.concatenate(rewards).astype(np.float32), **flags}


@pytest.mark.parametrize(
    ("fraction", "rows"), [(0.1, [1, 2, 3]), (0.5, [0, 1, 2, 3]), (1, [0, 1, 2, 3, 4, 5, 6])]
)
def test_bc_ranks_whole_episodes_by_return(script, fraction, rows):
    data = episodes([5], [2, 2, 2], [9, -9], [4])
    assert sorted(script("mlp-bc").best_rows(data, fraction)) == rows


@pytest.mark.parametrize("fraction", [0, 10])
def test_bc_refuses_what_is_no_fraction(script, fraction):
    with pytest.raises(ValueError, match="best_fraction must be above 0 and at most 1"):
        script("mlp-bc").best_rows(episodes([1]), fraction)


def test_rvs_averages_over_the_steps_left_to_the_horizon(script):
    goals = script("rvs").mean_rewards_to_go(episodes([6, 3], [1, 2, 3, 4]), horizon=4)
    assert goals == approx([9 / 4, 3 / 3, 10 / 4, 9 / 3, 7 / 2, 4 / 1])


@pytest.fixture
def trained(script, tmp_path, monkeypatch):
    """Of ten episodes, one acts 0.5 and earns 1 a step, and the others act -0.5 and earn 0."""

    def train(name, history=False, **options):
        good = np.arange(40) < 4
        with h5py.File(tmp_path / "data.hdf5", "w") as file:
            file.update(episodes(*good.reshape(10, 4)))
            file["observations"] = np.ones((40, 11), np.float32)
            file["actions"] = np.tile(good[:, None] - 0.5, 3).astype(np.float32)
        job = json.dumps({"seed": 0, "steps": 300, "threads": 1, "options": options})
        path = tmp_path / "policy.onnx"
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "data.hdf5"), job, str(path)])
        script("shared.job").run(script(name).train, history)
        return OnnxPolicy(path, environment("hopper").spaces)

    return train


def act(actor, *returns_to_go):
    count = len(returns_to_go)
    return actor.act(np.array(returns_to_go), np.ones((count, 11)), np.zeros(count))[:, 0]


@pytest.mark.parametrize(("fraction", "action"), [(1, 0.1 * 0.5 - 0.9 * 0.5), (0.1, 0.5)])
def test_bc_learns_the_mean_action_of_its_episodes(trained, fraction, action):
    policy = trained("mlp-bc", step_factor=1, best_fraction=fraction)
    assert act(OnnxActor(policy, 1), 0) == approx([action], abs=0.03)


def test_rvs_follows_its_target_and_keeps_that_goal_for_the_episode(trained):
    actor = OnnxActor(trained("rvs", history=True, epoch_factor=1), 2)
    first = act(actor, 4, 0)
    assert first == approx([0.5, -0.5], abs=0.1)
    for _ in range(3):
        assert act(actor, 1, 3) == approx(first)


def identities():
    plan = make_plan({"suite": "smoke", "tasks": "hopper", "methods": ["dt", *RULES]})
    return {run.method: run.training_id for run in plan.runs}


@pytest.fixture
def copied(folder):
    """The working folder's rules replace the built-in ones."""
    return shutil.copytree(FOLDER, folder / "workflow/baselines")


@pytest.mark.parametrize(
    ("file", "retrained"),
    [
        ("shared/job.py", MLPS | D3RLPY),
        ("shared/supervised.py", MLPS),
        ("shared/q_learning.py", D3RLPY),
        ("shared/d3rlpy.smk", D3RLPY),
        ("mlp-bc.py", {"mlp-bc", "mlp-bc-10"}),
        ("iql.py", {"iql"}),
        ("shared/new.py", set()),
    ],
)
def test_an_edit_retrains_the_rules_that_use_the_file(copied, file, retrained):
    before = identities()
    with (copied / file).open("a") as text:
        text.write("edited = True\n")
    assert {name for name, now in identities().items() if now != before[name]} == retrained


@pytest.mark.parametrize("name", RULES)
def test_a_rule_lists_every_file_that_it_runs_or_imports(name):
    files = Catalogue.load().files_of_rule(name)
    text = "".join(file.read_text() for file in files)
    used = re.findall(r"baseline.folder}/([\w-]+)\.py|from (shared\.\w+) import", text)
    expected = {FOLDER / f"{''.join(found).replace('.', '/')}.py" for found in used}
    assert {file for file in files if file.suffix == ".py"} == expected


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ("lost.py", r"under 'shares': \S+lost.py is not a file"),
        ("shared", r"under 'shares': \S+shared is not a file"),
        ("/lib/common.py", "from the rule's own folder"),
    ],
)
def test_a_shared_file_must_be_there(copied, shares, message):
    write(copied / "mine.smk", f"#| shares: [{shares}]")
    with pytest.raises(InputError, match=message):
        make_plan({"suite": "smoke"})


def beside(folder, **config):
    plan = synthetic.write(folder, lambda run: 50, seeds=1, **{"suite": "baselines"} | config)
    numbers = published.numbers(Grid.load(plan))
    return {(row.task, row.method): row.published_mean for row in numbers.itertuples()}


def test_corls_scores_stand_beside_the_rules_at_full_length(folder):
    task = "halfcheetah-medium-replica"
    scores = {"mlp-bc": 42.40, "mlp-bc-10": 42.46, "td3-bc": 48.10, "cql": 47.04, "iql": 48.31}
    expected = {(task, method): score for method, score in scores.items()}
    assert beside(folder, tasks=task, methods=RULES) == expected
    assert len(beside(folder, methods=RULES)) == 9 * 5
    assert beside(folder, suite="d4rl", tasks="pen-human", methods="iql") == {
        ("pen-human", "iql"): 78.49
    }


def test_corls_scores_stand_beside_no_other_run_of_that_name(folder, copied):
    part = {"tasks": "hopper-medium", "methods": "cql"}
    assert beside(folder, **part)
    assert not beside(folder, **part, settings={"training.steps": 1000})
    write(copied / "cql.py", "edited = True")
    assert not beside(folder, **part)
    (copied / "cql.smk").unlink()
    write(folder / "config/methods/cql.yaml", "conditioning: product")
    assert not beside(folder, **part)
