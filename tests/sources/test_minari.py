"""Datasets that Minari 0.5.4 recorded; conformance/minari_fixtures.py makes them again."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest

from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.envs.make import make_env
from condt.errors import InputError
from condt.identity import identity, sha256_of
from tests.data.test_hdf5 import LFS_POINTER

FIXTURES = Path(__file__).parent / "fixtures" / "minari"


def task(path="pendulum/random-v0", **env):
    env = {"id": "Pendulum-v1", "step_limit": 15} | env
    return Task(env=env, source={"kind": "minari", "path": path})


@pytest.fixture
def data(tmp_path):
    """The folder of the files of a copy, whose `data_dir` is `tmp_path`."""
    return shutil.copytree(FIXTURES / "pendulum", tmp_path / "pendulum") / "random-v0" / "data"


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1"])
def test_stored_actions_replay_the_recorded_episodes(name, caplog):
    own = task(f"{name[:-3].lower()}/random-v0", id=name)
    episodes, env = list(episodes_of(own, FIXTURES)), make_env(own.env)
    assert len(episodes) == 3 and not caplog.text
    for seed, episode in enumerate(episodes):
        observation, _ = env.reset(seed=seed)
        for seen, action, paid in zip(*episode[:3], strict=True):
            assert seen == pytest.approx(observation, abs=1e-5)
            observation, reward, *flags, _ = env.step(action)
            assert paid == pytest.approx(reward, abs=1e-5)
        assert any(flags) and episode.terminated == flags[0]


@pytest.mark.parametrize(
    ("name", "path"),
    [("Pendulum-v1", "pendulum/arrow-v0"), ("Blackjack-v1", "blackjack/parquet-v0")],
)
def test_arrow_and_parquet_give_the_episodes_of_hdf5(name, path):
    paths = path, f"{Path(path).parent}/random-v0"
    np.testing.assert_equal(*(list(episodes_of(task(path, id=name), FIXTURES)) for path in paths))


def test_an_arrow_dataset_is_known_by_its_files_and_refused_if_one_is_faulty(data, tmp_path):
    own, file = task("pendulum/arrow-v0"), tmp_path / "pendulum/arrow-v0/data/2/part-0.arrow"
    before = own.identity(tmp_path)
    pinned = Task(env=own.env, source=own.source.model_copy(update={"sha256": "0" * 64}))
    with pytest.raises(InputError, match=f"SHA-256 {summarise(file.parents[2]).sha256}"):
        episodes_of(pinned, tmp_path)
    file.write_bytes(file.read_bytes()[:-50])
    assert own.identity(tmp_path) != before == own.identity(FIXTURES)
    with pytest.raises(InputError, match=r"part-0\.arrow is not a readable"):
        list(episodes_of(own, tmp_path))
    file.unlink()
    with pytest.raises(InputError, match="lacks episode_2"):
        list(episodes_of(own, tmp_path))


def test_arrow_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.dataset", None)
    with pytest.raises(InputError, match=r"pip install 'condt\[arrow\]'"):
        list(episodes_of(task("pendulum/arrow-v0"), FIXTURES))


@pytest.mark.parametrize("reach", [1, 3])
def test_a_robots_actions_are_clipped_and_its_identity_is_its_checksum(data, tmp_path, reach):
    for index in range(3):
        replace(f"episode_{index}/observations", np.zeros((16, 11)))(data)
        replace(f"episode_{index}/actions", np.full((15, 3), reach if index == 2 else 0.5))(data)
    count(env_spec=json.dumps({"id": "Hopper-v5", "max_episode_steps": 15}))(data)
    hopper, changes = Task(env="hopper", source=task().source), Counter()
    assert max(e.actions.max() for e in episodes_of(hopper, tmp_path, changes=changes)) == 1
    assert changes == Counter(
        {
            "steps with actions clipped to the range": 15 * (reach > 1),
            "steps recorded in Hopper-v5, not in D4RL's hopper": 45,
            "steps recorded with a step limit of 15, not 1000": 45,
        }
    )
    checksum = sha256_of(data / "main_data.hdf5")
    assert hopper.identity(tmp_path) == identity(1, "hopper", ("minari", checksum))


def test_inspect_reads_a_datasets_folder():
    folder = FIXTURES / "cartpole" / "random-v0"
    steps = json.loads((folder / "data" / "metadata.json").read_text())["total_steps"]
    summary = summarise(folder)  # CartPole pays 1 a step
    assert (summary.episodes, summary.steps, summary.return_mean) == (3, steps, steps / 3)


def test_data_dir_comes_before_minaris_own_folder(data, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(FIXTURES))
    assert task().source.locate(tmp_path).parent == data
    assert task().source.locate(tmp_path / "other").is_relative_to(FIXTURES)
    with pytest.raises(InputError, match="minari download absent/random-v0"):
        task("absent/random-v0").identity(tmp_path)


def test_minari_data_never_passes_for_d4rl(data, tmp_path):
    """https://github.com/Farama-Foundation/Minari/issues/303
    https://github.com/Farama-Foundation/Minari/issues/323
    """
    source = {"kind": "minari", "path": "D4RL/pen/human-v2"}
    kind, words = Task(env="pen", source=source).source.describe()
    assert (kind, words) == (
        "minari",
        "the Minari dataset D4RL/pen/human-v2, not one of D4RL's files",
    )
    with pytest.raises(InputError, match=r"needs \(45,\)"):
        list(episodes_of(Task(env="pen", source=task().source), tmp_path))


def test_an_absolute_path_stays_out_of_results():
    assert "fixtures" not in task(FIXTURES / "pendulum" / "random-v0").source.describe()[1]


def test_another_environment_than_the_recorded_one_is_refused_unless_accepted():
    with pytest.raises(InputError, match=r"g = unset \(in the task: 3.7\).*accept: \[other_env"):
        list(episodes_of(task(kwargs={"g": 3.7}), FIXTURES))
    gymnasium.register("Twin-v0", gymnasium.spec("Pendulum-v1").entry_point)
    with pytest.raises(InputError, match="recorded in Pendulum-v1, but is scored in Twin-v0"):
        list(episodes_of(task(id="Twin-v0"), FIXTURES))
    source, changes = dict(task().source) | {"accept": ["other_env"]}, Counter()
    list(episodes_of(Task(env=task(id="Twin-v0").env, source=source), FIXTURES, changes=changes))
    assert changes["steps recorded in Pendulum-v1, but is scored in Twin-v0"] == 45


def replace(key, array=None, **claim):
    def change(data):
        with h5py.File(data / "main_data.hdf5", "a") as file:
            del file[key]
            if array is not None or claim:
                file.create_dataset(key, data=array, **claim)

    return change


def link(key):
    def change(data):
        with h5py.File(data / "main_data.hdf5", "a") as file:
            del file[key]
            file[key] = h5py.ExternalLink(FIXTURES / "pendulum/random-v0/data/main_data.hdf5", key)

    return change


def count(**counts):
    def change(data):
        path = data / "metadata.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | counts))

    return change


def wrapped(name):
    return count(
        env_spec=json.dumps({"id": "Pendulum-v1", "additional_wrappers": [{"name": name}]})
    )


def cut(name):
    return lambda data: (data / name).write_bytes((data / name).read_bytes()[:-200])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (replace("episode_1"), "lacks episode_1"),
        (link("episode_1"), "'episode_1' is a link to another file"),
        (link("episode_1/rewards"), "'rewards' is a link to another file"),
        (replace("episode_1/rewards"), "episode_1 lacks rewards"),
        (replace("episode_2/rewards", [0] * 14 + [np.nan]), "episode_2: 'rewards' has NaN.*row 14"),
        (replace("episode_0/observations", np.zeros((15, 3))), "need {'observations': 16"),
        (replace("episode_0/actions", np.zeros((15, 2))), r"\(2,\).*needs \(1,\)"),
        (replace("episode_0/rewards", shape=(10**12,), dtype="f4", chunks=True), "the limits are"),
        (count(total_steps=10**12), "the limits are"),
        (count(total_episodes=2), "holds 30 steps, and its metadata counts 45"),
        (count(total_episodes=None), r"metadata.json:\s+total_episodes"),
        (wrapped("NormalizeObservation"), "through NormalizeObservation"),
        (lambda data: (data / "metadata.json").write_bytes(LFS_POINTER), "Git LFS"),
        (cut("metadata.json"), "metadata.json is not a readable"),
        (cut("main_data.hdf5"), "not a readable HDF5"),
        (lambda data: (data / "main_data.hdf5").unlink(), "no Arrow or Parquet files"),
    ],
)
def test_a_faulty_dataset_is_refused_by_name_and_cause(data, tmp_path, change, cause):
    change(data)
    with pytest.raises(InputError, match=f"random-v0.*{cause}"):
        list(episodes_of(task(), tmp_path))


@pytest.mark.parametrize(("path", "cause"), [("", "is a folder"), ("main_data.hdf5", "is part of")])
def test_a_dataset_given_as_a_file_points_to_its_own_kind(data, path, cause):
    mistaken = Task(env=task().env, source={"kind": "file", "path": data / path})
    with pytest.raises(InputError, match=f"{cause}.*kind: minari"):
        list(episodes_of(mistaken, data))
