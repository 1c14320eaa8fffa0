"""Environments that a task file takes from Gymnasium."""

import sys
from collections import Counter
from operator import attrgetter

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text

from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.store import Episode
from condt.envs.environment import environment, normalized_score
from condt.envs.make import make_env
from condt.errors import InputError
from condt.schema import parse
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store
from tests.data.test_hdf5 import save

FILE = {"kind": "file", "path": "a.hdf5", "sha256": "0" * 64}
FLAT = Box(-9, 9, (1,))
SPACES = {
    "lopsided": (FLAT, Box(np.float32([0, -30]), np.float32([1, 10]))),
    "double": (FLAT, Box(-0.1, 0.1, (2,), np.float64)),  # float32 rounds 0.1 upwards
    "half": (FLAT, Box(-0.3, 0.7, (2,), np.float16)),
    "from five": (FLAT, Discrete(3, start=5)),
    "unbounded": (FLAT, Box(-np.inf, np.inf, (2,))),
    "several choices": (FLAT, MultiDiscrete([2, 2])),
    "words": (Dict(a=FLAT, mission=Text(9)), Discrete(2)),
}


class Echo(gymnasium.Env):
    def __init__(self, spaces):
        self.observation_space, self.action_space = SPACES[spaces]

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space and np.asarray(action).dtype == self.action_space.dtype
        return np.zeros(1, np.float32), 0.0, False, False, {"got": np.array(action).tolist()}


gymnasium.register("Echo-v0", Echo, disable_env_checker=True)


def task(env, source=FILE):
    return parse(Task, {"env": env, "source": source}, "tasks.yaml")


def echo(spaces, **more):
    env = {"id": "Echo-v0", "step_limit": 3, "kwargs": {"spaces": spaces}, **more}
    return task(env, {"kind": "file", "path": "a.hdf5"})


def stored(folder, task, actions, changes=None):
    zeros = np.zeros(len(actions))
    arrays = dict.fromkeys(["observations", "rewards", "terminals"], zeros)
    save(folder / "a.hdf5", arrays | {"actions": np.array(actions)})
    [episode] = episodes_of(task, folder, changes=changes)
    assert episode.observations.shape == (3, 1)
    return episode.actions


@pytest.mark.parametrize(
    ("task", "own", "models"),
    [
        (echo("lopsided"), [[0, -30], [1, 10], [0.75, 0]], [[-1, -1], [1, 1], [0.5, 0.5]]),
        (echo("from five"), [5, 7, 6], [0, 2, 1]),
        (
            echo("unbounded", action_bounds=[-4, [4, 12]]),
            [[-4, 12], [2, 0], [0, 4]],
            [[-1, 1], [0.5, -0.5], [0, 0]],
        ),
    ],
    ids=["lopsided", "from five", "unbounded"],
)
def test_a_stored_action_reaches_the_environment_as_it_was_recorded(tmp_path, task, own, models):
    actions, env = stored(tmp_path, task, own), make_env(task.env)
    assert actions.tolist() == models
    env.reset()
    steps = [env.step(action) for action in actions]
    assert [info["got"] for *_, info in steps] == own
    assert [truncated for *_, truncated, _ in steps] == [False, False, True]


@pytest.mark.parametrize(
    ("task", "ends"),
    [
        (echo("double"), [-0.1, 0.1]),
        (echo("half"), np.float16([-0.3, 0.7]).tolist()),
        (echo("lopsided", action_bounds=[-50, 50]), [0, 10]),
    ],
    ids=["double", "half", "wider bounds"],
)
def test_the_models_extreme_actions_are_the_ends_of_the_action_space(task, ends):
    env = make_env(task.env)
    env.reset()
    assert env.step(np.float32([-1, 1]))[-1]["got"] == ends


class Seeded(Echo):
    """Shows the seed that it was reset with."""

    def __init__(self, generator):
        super().__init__("lopsided")
        self.generator = attrgetter(generator)(np)

    def reset(self, *, seed=None, options=None):
        self.generator(seed)
        return np.zeros(1, np.float32), {"seed": seed}


gymnasium.register("Seeded-v0", Seeded)


@pytest.mark.parametrize(
    ("generator", "seed"),
    [("random.default_rng", 2**40 + 2**31 + 5), ("random.RandomState", 5), ("int32", 5)],
)
def test_only_an_environment_that_refuses_a_long_seed_gets_a_short_one(generator, seed):
    env = make_env({"id": "Seeded-v0", "step_limit": 3, "kwargs": {"generator": generator}})
    assert env.reset(seed=2**40 + 2**31 + 5)[1] == {"seed": seed}
    assert env.step(np.zeros(2, np.float32))[-1] == {"got": [0.5, -10]}


def test_actions_beyond_the_bounds_are_clipped_and_counted(tmp_path):
    actions = stored(
        tmp_path, echo("lopsided"), [[3, 0], [1, 10], [0.5, -31]], changes := Counter()
    )
    assert actions.tolist() == [[1, 0.5], [1, 1], [0, -1]]
    assert changes["steps with actions clipped to the range"] == 2


@pytest.mark.parametrize("actions", [[5, 6, 4], [5, 6, 8], [5, 6, 6.5]])
def test_a_choice_that_the_environment_lacks_is_refused(tmp_path, actions):
    with pytest.raises(InputError, match=r"a\.hdf5.*from 5 to 7"):
        stored(tmp_path, echo("from five"), actions)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (echo("unbounded"), "action_bounds: "),
        (echo("lopsided", action_bounds=[1, 0]), "finite range"),
        (echo("lopsided", action_bounds=[0, [1, 2, 3]]), "a number, or 2 of them"),
        (echo("from five", action_bounds=[0, 1]), "Remove 'action_bounds'"),
        (echo("several choices"), "acts in MultiDiscrete"),
        (echo("words"), "observes Text"),
        (task({"id": "CartPol-v1", "step_limit": 5}), "Did you mean.*CartPole"),
        (task({"id": "no_such_module:A-v0", "step_limit": 5}), "No module named"),
        (task({"id": "Pendulum-v1", "step_limit": 5, "kwargs": {"gee": 1}}), "gee"),
    ],
)
def test_an_environment_that_cannot_serve_is_refused_by_name_and_cause(task, cause):
    with pytest.raises(InputError, match=f"{task.env}.*{cause}"):
        make_env(task.env)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("CartPole-v1", r"env: \{id: CartPole-v1, step_limit"),
        ("hoper", "Did you mean 'hopper'"),
        ({"id": "A-v0"}, "env.step_limit: Field required"),
        ({"id": "A-v0", "step_limit": 5, "kwarg": {}}, "Did you mean 'kwargs'"),
        ({"id": "A-v0", "step_limit": 5, "expert_return": 1}, "both random_return and"),
        ({"id": "A-v0", "step_limit": 5, "random_return": 1, "expert_return": 1}, "must exceed"),
    ],
)
def test_a_mistyped_env_gets_one_line_with_the_mend(env, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        task(env)
    assert len(str(refusal.value).splitlines()) == 2


def test_a_module_in_the_working_folder_can_register_an_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    entry_point = gymnasium.spec("Acrobot-v1").entry_point
    (tmp_path / "mine.py").write_text(
        f"import gymnasium\ngymnasium.register('Mine-v0', {entry_point!r})"
    )
    assert environment(task({"id": "mine:Mine-v0", "step_limit": 5}).env).actions == 3


@pytest.mark.parametrize(("actions", "count"), [([0, 2, 1], 3), (np.zeros((3, 2)), 2)])
def test_training_needs_no_simulator(tmp_path, actions, count):
    store = make_store(tmp_path / "store", [Episode(np.eye(3, 5), np.array(actions), np.ones(3))])
    absent = task({"id": "Unregistered-v0", "step_limit": 7}).env
    run = make_run("dt").model_copy(update={"env": absent})
    layout = Trainer(run, store, CPU).train().model().layout
    assert (layout.observation_shape, layout.actions, layout.times) == ((5,), count, 7)


def test_a_built_in_name_may_have_any_case():
    assert task("Hopper") == task("hopper")


def test_no_official_source_can_have_a_custom_environment():
    with pytest.raises(InputError, match="file or minari, not collected"):
        task({"id": "hopper", "step_limit": 5}, {"kind": "collected", "episodes": 1})


def test_all_but_the_reference_scores_is_part_of_the_identity(tmp_path):
    plain = {"id": "Unregistered-v0", "step_limit": 5}
    scaled = task(plain | {"random_return": -10, "expert_return": 30})
    assert scaled.identity(tmp_path) == task(plain).identity(tmp_path)
    assert normalized_score(scaled.env, 0) == 25 and not environment(task(plain).env).has_references
    changes = [
        {},
        {"id": "B-v0"},
        {"step_limit": 6},
        {"kwargs": {"g": 1}},
        {"action_bounds": [0, 1]},
    ]
    assert len({task(plain | change).identity(tmp_path) for change in changes}) == len(changes)


def test_make_env_takes_the_mapping_that_a_rules_job_holds():
    env = make_env({"id": "Pendulum-v1", "step_limit": 2})
    env.reset(seed=0)
    assert [env.step(env.action_space.sample())[3] for _ in range(2)] == [False, True]
