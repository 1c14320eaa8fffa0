import gzip
import json
from collections import Counter

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.config.sources import FileSource
from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.sources.local.file import read_file
from condt.data.sources.local.reader import StepReader
from condt.data.store import COLUMNS
from condt.envs.environment import CustomEnvironment
from condt.errors import InputError
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store


def read_episodes(path, env="pen", changes=None):
    """Pen's step limit is 100."""
    return read_file(path, FileSource(kind="file", path=path), StepReader(env, changes=changes))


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
    return [len(episode.rewards) for episode in read_episodes(path)]


def test_an_episode_ends_at_either_flag_and_a_tail_is_recorded(tmp_path):
    changes = Counter()
    episodes = list(read_episodes(save(tmp_path / "a.hdf5", columns(rows=12)), changes=changes))
    assert [e.rewards.tolist() for e in episodes] == [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9]]
    assert changes == {"rows dropped after the last end": 2}


def test_only_a_file_without_timeouts_is_cut_at_the_step_limit(tmp_path):
    """https://github.com/Farama-Foundation/D4RL/issues/137
    https://github.com/Farama-Foundation/D4RL/issues/162
    """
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
        lambda a: {key: value.astype(">f4") for key, value in a.items()},
        lambda a: a | {"rewards": a["rewards"].astype(np.int16)},
    ],
    ids=["float64", "integer flags", "columns", "extra keys", "big-endian", "whole"],
)
def test_other_ways_of_saving_give_the_same_store(tmp_path, resave):
    clean = save(tmp_path / "clean.hdf5", columns())
    other = save(tmp_path / "mes données.hdf5", resave(columns()), compression="gzip")
    stores = [make_store(p.with_suffix(""), read_episodes(p)) for p in (clean, other)]
    assert stores[0].digest == stores[1].digest


def test_timeouts_at_the_step_limit_may_be_left_out(tmp_path):
    arrays = columns(rows=230, terminals=(129,), timeouts=(99, 229))
    paths = (
        save(tmp_path / "a.hdf5", arrays),
        save(tmp_path / "b.hdf5", arrays | {"timeouts": None}),
    )
    clean, other = (make_store(p.with_suffix(""), read_episodes(p)) for p in paths)
    assert clean.digest == other.digest and other.terminated.tolist() == [False, True, False]


def test_blocks_of_any_size_give_the_same_episodes(tmp_path, monkeypatch):
    arrays = columns(rows=40, terminals=(0, 1, 2, 30), timeouts=(6, 9, 30, 39))
    path = save(tmp_path / "a.hdf5", arrays)
    for size in (1, 1000, 3000, 10**6):
        monkeypatch.setattr("condt.data.sources.local.columns.BLOCK_BYTES", size)
        episodes = list(read_episodes(path))
        assert [len(episode.rewards) for episode in episodes] == [1, 1, 1, 4, 3, 21, 9]
        assert [episode.terminated for episode in episodes] == [1, 1, 1, 0, 0, 1, 0]
        for key in COLUMNS:
            parts = [getattr(episode, key) for episode in episodes]
            assert np.array_equal(np.concatenate(parts), arrays[key])
    save(path, arrays | {"rewards": np.where(np.arange(40) == 35, np.nan, 0)})
    monkeypatch.setattr("condt.data.sources.local.columns.BLOCK_BYTES", 1)
    with pytest.raises(InputError, match="row 35"):
        lengths(path)


@pytest.mark.parametrize("actions", [[0, 1, 1], [[0], [1], [1]], [0.0, 1, 1], [False, True, True]])
def test_choices_may_be_saved_as_any_numbers(tmp_path, actions):
    arrays = columns(3, timeouts=()) | {"observations": np.zeros((3, 4)), "actions": actions}
    cartpole = CustomEnvironment(id="CartPole-v1", step_limit=9)
    store = make_store(tmp_path / "store", read_episodes(save(tmp_path / "a", arrays), cartpole))
    assert store.actions.tolist() == [0, 1, 1] and store.actions.dtype == np.int64


@pytest.mark.parametrize("method", ["dt-rot", "condt"])
@pytest.mark.parametrize(
    "odd",
    [
        {"terminals": np.ones(10)},
        {"rewards": -1 - np.arange(10.0)},
        {"observations": np.full((10, 45), 0.1)},
    ],
    ids=["one-step episodes", "negative returns", "constant observations"],
)
def test_unusual_but_sound_data_is_learned(tmp_path, odd, method):
    arrays = columns() | odd | {"actions": np.full((10, 24), 0.5)}
    store = make_store(tmp_path / "store", read_episodes(save(tmp_path / "a", arrays)))
    run = make_run(method, "pen", training={"steps": 20, "rate": 0.02})
    training = Trainer(run, store, CPU).train().header.training
    assert not training.diverged and training.losses[-1].action < 0.2 * training.losses[0].action


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"rewards": None}, "lacks rewards"),
        ({"rewards": np.zeros(9)}, "lengths are"),
        ({"rewards": np.zeros((10, 2))}, "one number a step"),
        ({"rewards": np.where(np.arange(10) == 7, np.nan, 0)}, "NaN or infinity, first in row 7"),
        ({"rewards": np.array([b"x"] * 10)}, "as numbers"),
        ({"rewards": 3.0}, "'rewards' is not one array"),
        ({"rewards": h5py.Empty("f4")}, "'rewards' is not one array"),
        ({"timeouts": None, "timeouts/a": np.ones(10)}, "'timeouts' is not one array"),
        ({"timeouts": np.full(10, np.nan)}, "'timeouts' has NaN"),
        ({"actions": np.full((10, 24), 1e39)}, "'actions' has NaN or infinity"),
        ({"actions": np.zeros(10)}, r"'actions' has shape \(\).*needs \(24,\)"),
        ({key: value[:0] for key, value in columns().items()}, "no finished episode"),
        ({"observations": np.zeros((10, 11))}, r"\(11,\).*needs \(45,\)"),
        ({"terminals": np.zeros(10), "timeouts": np.zeros(10)}, "no finished episode"),
    ],
)
def test_a_faulty_file_is_refused_by_name_and_cause(tmp_path, fault, cause):
    with pytest.raises(InputError, match=f"bad.hdf5.*{cause}"):
        lengths(save(tmp_path / "bad.hdf5", columns() | fault))


@pytest.mark.parametrize(("rows", "width"), [(50_000_001, 45), (10**15, 45), (10, 10**10)])
def test_a_small_file_that_claims_too_much_is_refused_unread(tmp_path, monkeypatch, rows, width):
    with h5py.File(tmp_path / "bad.hdf5", "w") as file:
        for key in columns():
            row = (width,) if key == "observations" else ()
            file.create_dataset(key, (rows, *row), "f4", chunks=True)
    monkeypatch.delattr(h5py.Dataset, "__getitem__")
    with pytest.raises(InputError, match=f"bad.hdf5 claims {rows:,} steps.*50,000,000.*100 GB"):
        lengths(tmp_path / "bad.hdf5")


@pytest.mark.parametrize("damage", ["cut off", "overwritten"])
def test_a_damaged_file_leaves_no_store(tmp_path, damage):
    path = save(tmp_path / "bad.hdf5", columns(), compression="gzip")
    with h5py.File(path) as file:
        start = file["actions"].id.get_chunk_info(0).byte_offset + 20
    whole = path.read_bytes()
    rest = bytes(50) + whole[start + 50 :] if damage == "overwritten" else b""
    path.write_bytes(whole[:start] + rest)
    with pytest.raises(InputError, match=r"bad\.hdf5 is not a readable HDF5"):
        make_store(tmp_path / "store", read_episodes(path))
    assert list(tmp_path.iterdir()) == [path]


def test_a_local_atari_file_is_clipped_and_checked(tmp_path):
    game = columns() | {"observations": np.ones((10, 84, 84), np.uint8), "actions": np.ones(10)}

    def first(**fault):
        return next(read_episodes(save(tmp_path / "a.hdf5", game | fault), "pong"))

    assert first().rewards.tolist() == [0, 1, 1]
    with pytest.raises(InputError, match="from 0 to 5"):
        first(actions=np.full(10, 6))
    with pytest.raises(InputError, match="as uint8"):
        first(observations=np.full((10, 84, 84), 0.5))


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>403</html>", "web page"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"/annex/objects/SHA256E-s9--0.hdf5", "git-annex"),
        (gzip.compress(b"data", mtime=0), "Unpack it"),  # or each worker gets its own test id
        (b"PAR1", "Parquet"),
        (b"other", "Replace it"),
    ],
)
def test_a_file_that_is_not_hdf5_is_refused_for_its_real_cause(tmp_path, content, cause):
    (tmp_path / "bad.hdf5").write_bytes(content)
    with pytest.raises(InputError, match=f"not a readable HDF5.*{cause}"):
        lengths(tmp_path / "bad.hdf5")


def test_a_pointer_is_named_before_its_checksum(tmp_path):
    (tmp_path / "a.hdf5").write_bytes(LFS_POINTER)
    task = Task(env="pen", source={"kind": "file", "path": "a.hdf5", "sha256": "0" * 64})
    with pytest.raises(InputError, match="Git LFS"):
        episodes_of(task, tmp_path)


@pytest.mark.parametrize("key", ["observations", "observations/camera"])
@pytest.mark.parametrize(("start", "name"), [(b"\xff\xd8\xff\xe0", "JPEG"), (b"\x89PNG", "PNG")])
def test_encoded_pictures_are_refused_as_such(tmp_path, key, start, name):
    with h5py.File(path := save(tmp_path / "a", columns() | {"observations": None}), "a") as file:
        pictures = file.create_dataset(key, (10,), h5py.vlen_dtype(np.uint8))
        for row in range(10):
            pictures[row] = np.frombuffer(start + bytes(row), np.uint8)
    with pytest.raises(InputError, match=f"'{key}' holds pictures encoded as {name}"):
        lengths(path)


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
    """https://github.com/Farama-Foundation/D4RL/issues/137
    https://github.com/Farama-Foundation/D4RL/issues/162
    """
    facts = json.loads(
        CliRunner().invoke(app, ["inspect", str(shared_data / file), "--json"]).stdout
    )
    keys = ("episodes", "steps", "return_mean", "return_min", "return_max")
    assert tuple(round(facts[key]) for key in keys) == expected
