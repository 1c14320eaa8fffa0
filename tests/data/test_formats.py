"""NumPy archives, mapped keys, arrays that lie in other files, and reads that fail."""

import errno
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.errors import InputError
from tests.data.test_hdf5 import columns, lengths, save

OTHER_NAMES = {"observations": "s", "actions": "data/A", "rewards": "r"}
OTHER_NAMES |= {"terminals": "fell", "timeouts": "late"}


@pytest.fixture
def digest(tmp_path):
    return summarise(save(tmp_path / "usual.hdf5", columns()), "pen").digest


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_an_archive_gives_the_store_of_the_same_arrays_in_hdf5(tmp_path, write, digest):
    arrays = columns() | {"observations": np.asfortranarray(columns()["observations"])}
    write(tmp_path / "a.npz", **arrays)
    assert summarise((tmp_path / "a.npz").rename(tmp_path / "any name"), "pen").digest == digest


class Tells:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_ever_unpickled(tmp_path, digest):
    path, objects = tmp_path / "a.npz", np.array([Tells(tmp_path / "ran")] * 10)
    np.savez(path, **columns(), infos=objects, episode_id=objects)
    assert summarise(path, "pen").digest == digest
    np.savez(path, **columns() | {"observations": objects})
    with pytest.raises(InputError, match=r"'observations' holds .* never unpickled"):
        lengths(path)
    path.write_bytes(pickle.dumps(objects))
    with pytest.raises(InputError, match=r"is a pickle.*numpy\.savez"):
        lengths(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("place", [70, 1000, -30])
def test_a_damaged_archive_is_refused(tmp_path, place):
    np.savez(path := tmp_path / "a.npz", **columns())
    whole = path.read_bytes()
    path.write_bytes(whole[:place] + b"\xff" * 20 + whole[place + 20 :])
    with pytest.raises(InputError, match=r"a\.npz is not a readable NumPy archive.*Replace it"):
        lengths(path)


@pytest.mark.parametrize("write", [save, lambda path, arrays: np.savez(path, **arrays)])
def test_keys_under_other_names_are_listed_and_can_be_mapped(tmp_path, write, digest, monkeypatch):
    write(path := tmp_path / "a.npz", {OTHER_NAMES[key]: x for key, x in columns().items()})
    with pytest.raises(InputError, match=r"It has data/A, fell, late, r, s\..*keys: "):
        lengths(path)
    typed = ", ".join(map("=".join, OTHER_NAMES.items()))
    assert summarise(path, "pen", keys=typed).digest == digest

    monkeypatch.chdir(tmp_path)
    Path("config/tasks").mkdir(parents=True)
    source = {"kind": "file", "path": "a.npz", "keys": OTHER_NAMES}
    Path("config/tasks/a.yaml").write_text(str({"mine": {"env": "pen", "source": source}}))
    assert summarise(path, "mine").digest == digest
    mapped, other = (Task(env="pen", source=source | x) for x in ({}, {"keys": {"rewards": "c"}}))
    assert [episode.terminated for episode in episodes_of(mapped, tmp_path)] == [True, False, False]
    assert mapped.identity(tmp_path) != other.identity(tmp_path)


def virtual(file, key, shard):
    layout = h5py.VirtualLayout(columns()[key].shape, columns()[key].dtype)
    layout[:] = h5py.VirtualSource(str(shard), key, layout.shape)
    file.create_virtual_dataset(key, layout)


def linked(file, key, shard):
    file[key] = h5py.ExternalLink(str(shard), key)


def linked_twice(file, key, shard):
    file["other"] = h5py.ExternalLink(str(shard), "/")
    file[key] = h5py.SoftLink(f"/other/{key}")


def raw(file, key, shard):
    storage = [(f"{shard}.raw", 0, columns()[key].nbytes)]
    file.create_dataset(key, data=columns()[key], external=storage)


@pytest.mark.parametrize("key", ["observations", "rewards", "timeouts"])
@pytest.mark.parametrize("present", [True, False])
@pytest.mark.parametrize("point", [virtual, linked, linked_twice, raw])
def test_values_that_the_checksum_does_not_cover_are_refused(tmp_path, point, present, key):
    shard = save(tmp_path / "shard.h5", columns())
    with h5py.File(path := save(tmp_path / "a.hdf5", columns() | {key: None}), "a") as file:
        point(file, key, shard)
    if not present:
        shard.unlink()
    with pytest.raises(InputError, match=f"'{key}' is a link to another file"):
        lengths(path)


def test_links_within_the_file_and_unused_ones_do_no_harm(tmp_path, digest):
    arrays = columns() | {"rewards": None, "old/rewards": columns()["rewards"]}
    with h5py.File(path := save(tmp_path / "a.hdf5", arrays), "a") as file:
        file["rewards"], file["old/loop"] = h5py.SoftLink("/old/rewards"), h5py.SoftLink("/old")
        file["video"] = h5py.ExternalLink("absent.h5", "frames")
    assert summarise(path, "pen").digest == digest


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_a_file_that_a_notebook_holds_open_is_not_called_damaged(tmp_path, version):
    path = tmp_path / "a.hdf5"
    with h5py.File(path, "w", libver=version) as file:
        file.update(columns())
    script = f"import h5py; f = h5py.File({str(path)!r}, 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as notebook:
        notebook.stdout.readline()
        with pytest.raises(InputError, match="Close it there") as refusal:
            lengths(path)
        assert "Replace" not in str(refusal.value)
        notebook.communicate(b"\n")
    assert lengths(path) == [3, 4, 3]


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (MemoryError("Unable to allocate 9 GiB"), "memory ran out"),
        (OSError("Can't read data (memory allocation failed for raw data chunk)"), "memory ran"),
        (OSError(errno.EIO, "file read failed"), "Input/output error"),
        (OSError(errno.ENOLCK, "Unable to open file (unable to lock file)"), "cannot lock"),
    ],
)
def test_a_read_that_the_system_fails_is_not_called_damage(tmp_path, monkeypatch, error, advice):
    def fail(*_):
        raise error

    path = save(tmp_path / "a.hdf5", columns())
    monkeypatch.setattr(h5py.Dataset, "__getitem__", fail)
    with pytest.raises(InputError, match=advice) as refusal:
        lengths(path)
    assert "Replace" not in str(refusal.value)


def test_a_chunk_that_there_is_no_memory_to_unpack_is_not_called_damaged(tmp_path):
    with h5py.File(path := save(tmp_path / "a.hdf5", columns() | {"rewards": None}), "a") as file:
        layout = {"chunks": (25_000_000,), "maxshape": (None,), "compression": 1}
        file.create_dataset("rewards", data=columns()["rewards"], **layout)
    script = f"""
import resource
from pathlib import Path
from condt.data.commands import summarise
import condt.data.sources
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000,) * 2)
summarise(Path({str(path)!r}))
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "memory ran out" in said.splitlines()[-1] and lengths(path) == [3, 4, 3]


def test_a_compression_that_needs_a_plug_in_is_not_called_damage(tmp_path):
    with h5py.File(path := save(tmp_path / "a.hdf5", columns() | {"rewards": None}), "a") as file:
        blosc = {"compression": 32001, "allow_unknown_filter": True}
        rewards = file.create_dataset("rewards", (10,), "f4", chunks=(10,), **blosc)
        rewards.id.write_direct_chunk((0,), bytes(40))
    with pytest.raises(InputError, match="needs an HDF5 plug-in"):
        lengths(path)
