import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import numpy as np
import pytest

from condt.config.catalogue import Catalogue
from condt.config.sources import D4RLSource
from condt.config.tasks import Task
from condt.data.sources import download, episodes_of
from condt.data.sources.d4rl import obtain
from condt.errors import InputError
from condt.runs.plan import make_plan
from support.loopback import Host, assert_same_episodes, d4rl_file, made_up_episode, serve_d4rl

DATA = np.random.default_rng(0).bytes(700_000)
PATH = "sets/walk.hdf5"
FAULTS = [403, 404, 429, 500, "page", "unlabelled page", "empty", "corrupt", "longer", "silence"]


@pytest.fixture
def source(host):
    return D4RLSource(**serve_d4rl(host, "walk", DATA))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(download, "STALL_SECONDS", 0.3)


@pytest.fixture
def second(host, monkeypatch):
    with Host() as other:
        other.files[PATH] = DATA
        both = (each.variables["CONDT_D4RL_MIRRORS"] for each in (host, other))
        monkeypatch.setenv("CONDT_D4RL_MIRRORS", " ".join(both))
        yield other


@pytest.fixture
def speeds(monkeypatch):
    """Bytes a second, by host. The download's clock moves only as bytes arrive from those."""
    speeds, now, receive = {}, 0.0, socket.socket.recv_into

    def recv_into(connection, buffer):
        nonlocal now
        count = receive(connection, memoryview(buffer)[:4096])
        for host, speed in speeds.items():
            if connection.getpeername() == host.server_address:
                now += count / speed
        return count

    monkeypatch.setattr(socket.socket, "recv_into", recv_into)
    monkeypatch.setattr(download, "monotonic", lambda: now)
    monkeypatch.setattr(download, "SPEED_SECONDS", 1)
    return speeds


def starts(host):
    return [start for _, start in host.requests]


def sizeable(folder):
    return sorted(path.name for path in folder.iterdir() if path.stat().st_size)


def test_a_task_is_downloaded_once_and_read(host, tmp_path):
    rng = np.random.default_rng(0)
    episodes = [made_up_episode("hopper", steps, rng) for steps in (5, 9)]
    task = Task(env="hopper", source=serve_d4rl(host, "walk", d4rl_file(episodes)))
    for _ in range(2):
        assert_same_episodes(episodes_of(task, tmp_path), episodes)
    assert host.requests == [(PATH, 0)]
    assert sizeable(tmp_path) == ["walk.hdf5"]


@pytest.mark.parametrize("fault", [*FAULTS, "drop", "stall"])
def test_a_transient_fault_is_survived(host, source, tmp_path, impatient, fault):
    host.faults[PATH] = [fault]
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert len(host.requests) >= 2


@pytest.mark.parametrize("fault", FAULTS)
def test_a_persistent_fault_moves_to_the_next_mirror(
    host, second, source, tmp_path, impatient, pauses, fault
):
    """https://github.com/Farama-Foundation/D4RL/issues/244
    https://github.com/seohongpark/ogbench/issues/49
    """
    host.faults[PATH] = [fault] * 99
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert second.requests == [(PATH, 0)]
    assert pauses == []


@pytest.mark.parametrize(
    ("fault", "reason", "tries", "seconds"),
    [
        (403, "HTTP 403", 3, 12),
        (404, "HTTP 404", 3, 12),
        ("page", "web page", 3, 12),
        ("corrupt", "wrong checksum", 3, 12),
        (429, "HTTP 429", 6, 222),
        (503, "HTTP 503", 6, 222),
        ("silence", "timed out", 6, 222),
    ],
)
def test_the_final_error_names_the_file_and_where_to_put_it(
    host, source, tmp_path, impatient, pauses, fault, reason, tries, seconds
):
    host.faults[PATH] = [fault] * 99
    with pytest.raises(InputError) as error:
        obtain(source, tmp_path)
    for words in (f"{host.url}/{PATH}", reason, f"put it at {tmp_path}/walk.hdf5", source.sha256):
        assert words in str(error.value)
    assert (len(host.requests), sum(pauses)) == (tries, seconds)
    assert sizeable(tmp_path) == []


def test_an_outage_is_waited_out_without_asking_a_mirror_that_lacks_the_file(
    host, second, source, tmp_path
):
    host.faults[PATH], second.files = [503] * 5, {}
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert len(second.requests) == 3


@pytest.mark.parametrize("name", ["pen-mixture", "hammer-mixture", "relocate-mixture"])
def test_a_missing_adroit_v0_file_points_to_its_replica(host, tmp_path, name):
    with pytest.raises(InputError, match="regenerated data, not the original") as error:
        list(episodes_of(Catalogue.load().tasks[name], tmp_path))
    _, config = str(error.value).split("snakemake --cores 8 all --config ")
    plan = make_plan(dict(word.split("=") for word in config.split()))
    assert [task.original for task in plan.tasks.values()] == [name]


@pytest.mark.parametrize("name", ["pen-cloned", "hopper-medium"])
def test_other_missing_files_do_not(host, tmp_path, name):
    with pytest.raises(InputError, match=r"names other hosts\.$"):
        episodes_of(Catalogue.load().tasks[name], tmp_path)


@pytest.mark.parametrize("fault", ["drop", "stall"])
def test_a_broken_transfer_resumes_as_long_as_it_advances(host, source, tmp_path, impatient, fault):
    host.faults[PATH] = [fault] * 5
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert starts(host) == [n * host.cut for n in range(6)]


@pytest.mark.parametrize("faults", [[], ["drop"] * 999], ids=["steady", "in brief answers"])
def test_a_trickle_is_left_and_its_bytes_are_kept(host, second, source, tmp_path, speeds, faults):
    speeds[host], host.faults[PATH], host.cut = 13_000, faults, 3000
    assert obtain(source, tmp_path).read_bytes() == DATA
    (start,) = starts(second)
    assert 10_000 < start < 20_000


def test_a_trickle_need_not_fill_a_chunk(host, second, source, tmp_path, speeds, impatient):
    speeds[host], host.faults[PATH], host.cut = 10, ["stall"], 50
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert (starts(host), starts(second)) == ([0], [50])


def test_a_fast_host_is_not_left(host, second, source, tmp_path, speeds):
    speeds[host] = 300_000
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert (starts(host), starts(second)) == ([0], [])


def test_the_only_host_is_not_left(host, source, tmp_path, speeds):
    speeds[host] = 1000
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert starts(host) == [0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_slow_link_still_finishes(host, second, source, tmp_path, speeds, ranges):
    speeds[host] = speeds[second] = 5000
    host.ranges = second.ranges = ranges
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert len(host.requests) < 10


def test_of_slow_hosts_the_faster_gives_the_rest(host, second, source, tmp_path, speeds):
    speeds[host], speeds[second] = 5000, 30_000
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert starts(host)[-1] < starts(second)[-1] < len(DATA) / 2


def test_a_trickle_is_enough_if_the_others_fail(host, second, source, tmp_path, speeds):
    speeds[host], second.faults[PATH] = 13_000, [404] * 99
    assert obtain(source, tmp_path).read_bytes() == DATA


def test_a_trickle_of_wrong_bytes_ends_in_an_error(host, second, source, tmp_path, speeds):
    speeds[host], host.files[PATH], second.faults[PATH] = 13_000, DATA[::-1], [404] * 99
    with pytest.raises(InputError, match="wrong checksum"):
        obtain(source, tmp_path)


def test_a_host_that_ignores_ranges_still_gives_the_file(host, source, tmp_path):
    host.faults[PATH], host.ranges, host.cut = ["drop"], False, 200_000
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert len(host.requests) == 2


def test_a_later_run_resumes_and_no_half_file_is_in_place(host, source, tmp_path):
    """https://github.com/Farama-Foundation/D4RL/issues/244
    https://github.com/seohongpark/ogbench/issues/49
    """
    host.faults[PATH] = ["drop", "page", 403, 403]
    with pytest.raises(InputError):
        obtain(source, tmp_path)
    assert not (tmp_path / "walk.hdf5").exists()
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert host.requests[-1] == (PATH, host.cut)


def test_half_of_a_wrong_file_does_not_spoil_the_next_mirror(host, second, source, tmp_path):
    host.files[PATH], host.faults[PATH] = DATA[::-1], ["drop", 404] * 9
    assert obtain(source, tmp_path).read_bytes() == DATA
    assert second.requests == [(PATH, host.cut), (PATH, 0)]


@pytest.mark.parametrize(
    ("headers", "waited"),
    [
        ({"Retry-After": "45"}, 45),
        ({"Retry-After": "86400"}, 300),
        ({"Retry-After": formatdate(time.time() + 86400, usegmt=True)}, 300),
        ({"Retry-After": "Friday"}, 2),
        # As in https://huggingface.co/docs/hub/rate-limits
        ({"ratelimit": '"resolvers";r=0;t=255'}, 255),
        ({"ratelimit": '"resolvers";r=2990;t=255'}, 2),
    ],
)
def test_a_host_may_ask_for_a_pause(host, source, tmp_path, pauses, headers, waited):
    host.faults[PATH], host.error_headers = [429], headers
    obtain(source, tmp_path)
    assert pauses == [waited]


def test_progress_is_logged_in_plain_lines(host, source, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(download, "PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "condt"):
        obtain(source, tmp_path)
    assert f"{host.url}/{PATH}: 700 kB of 700 kB" in caplog.messages


@pytest.mark.parametrize("folder", ["data", "d4rl-cache"])
def test_a_good_copy_is_used_in_place(host, source, tmp_path, folder):
    """https://github.com/Farama-Foundation/D4RL/issues/244
    https://github.com/seohongpark/ogbench/issues/49
    """
    copy = tmp_path / folder / "walk.hdf5"
    copy.parent.mkdir()
    copy.write_bytes(DATA)
    assert obtain(source, tmp_path / "data") == copy
    assert host.requests == []


@pytest.mark.parametrize("folder", ["data", "d4rl-cache"])
def test_a_wrong_copy_is_neither_used_nor_touched(host, source, tmp_path, caplog, folder):
    """https://github.com/Farama-Foundation/D4RL/issues/76"""
    copy = tmp_path / folder / "walk.hdf5"
    copy.parent.mkdir()
    copy.write_bytes(DATA[::-1])
    for _ in range(2):
        assert obtain(source, tmp_path / "data").read_bytes() == DATA
    assert copy.read_bytes() == DATA[::-1]
    assert str(copy) in caplog.text
    assert "its SHA-256 differs" in caplog.text
    assert len(host.requests) == 1


def test_jobs_that_want_one_file_share_one_download(host, source, tmp_path):
    with ThreadPoolExecutor(4) as jobs:
        paths = set(jobs.map(obtain, [source] * 4, [tmp_path] * 4))
    assert [path.read_bytes() for path in paths] == [DATA]
    assert host.requests == [(PATH, 0)]


@pytest.mark.parametrize("path", ["/sets", "/{dir}/{file}"])
def test_a_bad_template_is_explained(host, source, tmp_path, monkeypatch, path):
    monkeypatch.setenv("CONDT_D4RL_MIRRORS", host.url + path)
    with pytest.raises(InputError, match=r"CONDT_D4RL_MIRRORS holds .* folder, file"):
        obtain(source, tmp_path)
