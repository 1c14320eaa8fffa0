import json

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.data.sources import episodes_of
from condt.data.sources.hdf5 import read_episodes
from condt.spec.environments import environment
from condt.spec.errors import InputError
from condt.spec.tasks import Task
from tests.builders import make_store

PEN = environment("pen")  # its step limit is 100


def columns(rows=10, terminals=(2,), timeouts=(6, 9)):
    rng = np.random.default_rng(0)
    return {
        "observations": rng.random((rows, 45), np.float32),
        "actions": rng.random((rows, 24), np.float32),
        "rewards": np.arange(rows, dtype=np.float32),
        "terminals": np.isin(np.arange(rows), terminals),
        "timeouts": np.isin(np.arange(rows), timeouts),
    }


def save(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for key, array in arrays.items():
            if array is not None:
                file.create_dataset(key, data=array, **options)
    return path


def lengths(path):
    return [len(episode.rewards) for episode in read_episodes(path, PEN)]


def test_an_episode_ends_at_either_flag_and_a_tail_is_reported(tmp_path, caplog):
    episodes = list(read_episodes(save(tmp_path / "a.hdf5", columns(rows=12)), PEN))
    assert [e.rewards.tolist() for e in episodes] == [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9]]
    assert "dropped the last 2 rows" in caplog.text


def test_only_a_file_without_timeouts_is_cut_at_the_step_limit(tmp_path):
    arrays = columns(rows=480, terminals=(29, 129, 379), timeouts=(479,))
    assert lengths(save(tmp_path / "with.hdf5", arrays)) == [30, 100, 250, 100]
    without = save(tmp_path / "without.hdf5", arrays | {"timeouts": None})
    assert lengths(without) == [30, 100, 100, 100, 50, 100]


@pytest.mark.parametrize(
    "resave",
    [
        lambda a: {key: value.astype(np.float64) for key, value in a.items()},
        lambda a: a | {key: a[key].astype(np.int8) for key in ("terminals", "timeouts")},
        lambda a: a | {key: a[key][:, None] for key in ("rewards", "terminals", "timeouts")},
        lambda a: a | {"infos/qpos": np.zeros(3), "next_observations": a["observations"]},
    ],
    ids=["float64", "integer flags", "columns", "extra keys"],
)
def test_other_ways_of_saving_give_the_same_store(tmp_path, resave):
    clean = save(tmp_path / "clean.hdf5", columns())
    other = save(tmp_path / "mes données.hdf5", resave(columns()), compression="gzip")
    stores = [make_store(p.with_suffix(""), read_episodes(p, PEN)) for p in (clean, other)]
    assert stores[0].digest == stores[1].digest


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"rewards": None}, "lacks rewards"),
        ({"rewards": np.zeros(9)}, "lengths are"),
        ({"rewards": np.zeros((10, 2))}, "one number a step"),
        ({"rewards": np.where(np.arange(10) == 7, np.nan, 0)}, "NaN or infinity, first in row 7"),
        ({"rewards": np.array([b"x"] * 10)}, "as numbers"),
        ({"observations": np.zeros((10, 11))}, r"\(11,\).*needs \(45,\)"),
        ({"terminals": np.zeros(10), "timeouts": np.zeros(10)}, "no finished episode"),
    ],
)
def test_a_faulty_file_is_refused_by_name_and_cause(tmp_path, fault, cause):
    with pytest.raises(InputError, match=f"bad.hdf5.*{cause}"):
        lengths(save(tmp_path / "bad.hdf5", columns() | fault))


def test_a_local_atari_file_is_clipped_and_checked(tmp_path):
    game = columns() | {"observations": np.ones((10, 84, 84), np.uint8), "actions": np.ones(10)}

    def first(**fault):
        return next(read_episodes(save(tmp_path / "a.hdf5", game | fault), environment("pong")))

    assert first().rewards.tolist() == [0, 1, 1]
    with pytest.raises(InputError, match="from 0 to 5"):
        first(actions=np.full(10, 6))
    with pytest.raises(InputError, match="as uint8"):
        first(observations=np.full((10, 84, 84), 0.5))


@pytest.mark.parametrize("content", [b"", b"<html>403</html>"])
def test_a_file_that_is_not_hdf5_is_refused(tmp_path, content):
    (tmp_path / "bad.hdf5").write_bytes(content)
    with pytest.raises(InputError, match="not a readable HDF5"):
        lengths(tmp_path / "bad.hdf5")


def test_a_local_file_must_have_the_checksum_that_its_task_pins(tmp_path):
    save(tmp_path / "a.hdf5", columns())
    task = Task(env="pen", source={"kind": "file", "path": "a.hdf5", "sha256": "0" * 64})
    with pytest.raises(InputError, match="its task expects 0000"):
        episodes_of(task, tmp_path)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("locomotion/d4rl-subsets/hopper-medium-v2.hdf5", (21, 9013, 1327, 427, 1840)),
        ("locomotion/d4rl-subsets/halfcheetah-medium-replay-v2.hdf5", (10, 9980, 2988, -202, 4701)),
        ("adroit/door-human.hdf5", (25, 6729, 796, 222, 1496)),
    ],
)
def test_inspect_gives_the_known_figures_of_real_files(shared_data, file, expected):
    facts = json.loads(
        CliRunner().invoke(app, ["inspect", str(shared_data / file), "--json"]).stdout
    )
    keys = ("episodes", "steps", "return_mean", "return_min", "return_max")
    assert tuple(round(facts[key]) for key in keys) == expected
