import shutil
from types import SimpleNamespace

import pytest

from condt.errors import InputError
from condt.files import in_units
from condt.jobs.estimate import storage
from condt.runs.plan import make_plan

HOPPER = 152_756_557
PEN_CLONED, PEN_EXPERT = 307_070_889, 262_280_734


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path / "d4rl-cache"))


def paper(tasks, methods="dt", seeds=1):
    return make_plan({"suite": "paper", "tasks": tasks, "methods": methods, "seeds": seeds})


def make(path, size=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def test_a_file_that_two_tasks_need_counts_once():
    needs = storage(paper("pen-mixture,pen-expert-v0,hopper-medium"))
    assert needs.download == PEN_CLONED + PEN_EXPERT + HOPPER
    assert needs.describe().startswith("about 722 MB to download, about ")


@pytest.mark.parametrize("folder", ["data", "d4rl-cache"])
@pytest.mark.parametrize(("size", "download"), [(HOPPER, 0), (HOPPER - 1, HOPPER)])
def test_a_copy_of_the_right_size_is_not_downloaded(tmp_path, folder, size, download):
    make(tmp_path / folder / "hopper_medium-v2.hdf5", size)
    assert storage(paper("hopper-medium")).download == download


def test_a_game_counts_its_frames_and_the_shards_that_are_missing(tmp_path):
    before = storage(paper("pong"), all_datasets=True)
    assert before.store == 500_000 * 7068
    make(tmp_path / "data/atari_episodes_ordered/Pong/run_1-00003-of-00050")
    make(tmp_path / "data/unfinished/pong-run1-500000/run_1-00000-of-00050")
    assert storage(paper("pong")).download == before.download * 48 / 50 > 0


def test_finished_work_needs_nothing():
    plan = paper("hopper-medium", seeds=2)
    first, second = plan.runs
    checkpoint = (storage(plan).store - HOPPER) / 2
    assert checkpoint == pytest.approx(4 * 750_000 * 5, rel=0.1)
    make(plan.request.result(first.result_key))
    assert storage(plan).store == HOPPER + checkpoint
    make(plan.request.result(second.result_key))
    assert storage(plan).describe() == "nothing to download, nothing to store"
    assert storage(plan, all_datasets=True).download == HOPPER
    plan.request.store(first.store_key).mkdir(parents=True)
    assert storage(plan, all_datasets=True).download == 0


def test_a_rotation_is_stored_once():
    plain, rotated = (storage(paper("pong", method)).store for method in ("dt", "dt-rot"))
    assert rotated - plain == 4 * 128**3


def test_folders_on_one_disk_must_fit_together(monkeypatch):
    needs = storage(paper("hopper-medium"), all_datasets=True)
    disk = SimpleNamespace(free=2 * HOPPER)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    needs.check()
    disk.free = HOPPER + 1
    with pytest.raises(InputError, match=r"306 MB in data and results.cache, .* has 153 MB free"):
        needs.check()


@pytest.mark.parametrize(
    ("size", "text"), [(0, "0 B"), (999, "999 B"), (999_600, "1 MB"), (3_534_000_000, "3.53 GB")]
)
def test_units(size, text):
    assert in_units(size) == text
