"""Files that are whole or absent, whatever kills their writer or fills their disk."""

import errno
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from condt.errors import InputError
from condt.files import atomic, remove_abandoned

WRITER = """
import pathlib, sys
from condt.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("theirs")
    print(flush=True)
    input()
"""


def half_way(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writer = subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes)
    writer.stdout.readline()
    return writer


def test_only_what_the_dead_left_is_removed(tmp_path):
    (tmp_path / "notes.scratch").mkdir()
    with half_way(tmp_path / "a/killed") as killed, half_way(tmp_path / "a/living") as living:
        killed.kill()
        killed.wait()
        remove_abandoned(tmp_path)
        assert [path.name for path in (tmp_path / "a").iterdir()] == [".living.scratch"]
        living.communicate(b"\n")
    assert {path.name for path in tmp_path.rglob("*")} == {"notes.scratch", "a", "living"}
    assert (tmp_path / "a/living").read_text() == "theirs"


def test_the_next_writer_starts_afresh_and_leaves_nothing(tmp_path):
    with half_way(tmp_path / "file") as writer:
        writer.kill()
    with atomic(tmp_path / "file") as partial, partial.open("a") as file:
        file.write("ours")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "ours"}


def test_writers_of_one_path_take_turns(tmp_path):
    path = tmp_path / "count"
    path.write_text("0")

    def add_one(_):
        with atomic(path) as partial:
            partial.write_text(str(int(path.read_text()) + 1))
        remove_abandoned(tmp_path)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))
    assert path.read_text() == "100"


def test_a_writer_may_leave_just_as_the_next_arrives(tmp_path, monkeypatch):
    scratch, mkdir = tmp_path / ".file.scratch", os.mkdir
    scratch.mkdir()

    def removed_once_found(path, *mode):
        try:
            mkdir(path, *mode)
        except FileExistsError:
            if path == scratch:
                scratch.rmdir()
            raise

    monkeypatch.setattr(os, "mkdir", removed_once_found)
    with atomic(tmp_path / "file") as partial:
        partial.write_text("ours")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "ours"}


def test_content_reaches_the_disk_before_its_name_does(tmp_path, monkeypatch):
    path, flushed = tmp_path / "store", {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.update({os.fstat(fd).st_ino: path.exists()})
    )
    with atomic(path) as folder:
        folder.mkdir()
        (folder / "rows").write_text("1")
    named = {path / "rows": False, path: False, tmp_path: True}
    assert flushed == {place.stat().st_ino: already for place, already in named.items()}


def test_a_write_that_does_not_fit_is_explained_and_spares_the_old_file(tmp_path):
    path, limits = tmp_path / "file", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("old")
    with pytest.raises(InputError, match=f"{path}: {os.strerror(errno.EFBIG)}. Make room"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            with atomic(path) as partial:
                partial.write_bytes(bytes(2000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
