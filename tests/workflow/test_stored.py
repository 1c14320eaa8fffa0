"""A stored file that is damaged, is another run's, or cannot be read just now."""

import errno
import json
import os
import re
import resource
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
import torch

from condt import load_policy
from condt.data.store import Store
from condt.errors import InputError
from condt.jobs import stages
from condt.jobs.attempts import job
from condt.jobs.status import State, status_of
from condt.runs.plan import make_plan
from condt.runs.result import Result
from condt.training.checkpoint import (
    Checkpoint,
    Progress,
    load_state,
    read_tensors,
    save_state,
    write_tensors,
)
from tests.builders import make_store, random_episodes
from tests.workflow.driving import write

PART = {"suite": "smoke", "tasks": "hopper", "methods": "dt,condt", "seeds": 2}
DESTROY = re.compile("delete|replace|remove|damaged", re.IGNORECASE)


def do(stage, plan, index):
    run = plan.runs[index]
    return stage(run, plan.tasks[run.task], plan.request)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    plan = make_plan(PART | {"results_dir": tmp_path_factory.mktemp("trained")})
    for index in range(3):
        do(stages.train, plan, index)
    do(stages.evaluate, plan, 0)
    return plan.request.results_dir


@pytest.fixture
def plan(trained, tmp_path):
    """Of its four runs, the first is finished and the next two are trained."""
    shutil.copytree(trained, tmp_path / "results")
    with chdir(tmp_path):
        yield make_plan(PART)


def flip(path, place, bit=1):
    content = bytearray(path.read_bytes())
    content[place] ^= bit
    path.write_bytes(content)


def test_no_flipped_bit_changes_what_a_tensor_file_gives(tmp_path):
    path, header = tmp_path / "file", '{"seed": 0}'
    tensors = {"a": torch.rand(2, 3), "b": torch.tensor(7), "c": torch.ones(2).bfloat16()}
    write_tensors(path, tensors, header, "1")
    unnoticed = 0
    for place in range(path.stat().st_size):
        for bit in (1, 16):
            flip(path, place, bit)
            try:
                found = read_tensors(path, "checkpoint", "1")
            except InputError:
                pass
            else:
                torch.testing.assert_close(found[0], tensors, atol=0, rtol=0)
                assert found[1] == header
                unnoticed += 1
            flip(path, place, bit)
    assert unnoticed <= 2 * len("checksum")  # without its key, it is like an older file


@pytest.mark.parametrize("place", [200, -1000])
def test_a_checkpoint_that_is_damaged_at_the_same_size_is_not_scored(plan, place):
    flip(path := plan.request.trained(plan.runs[1]), place)
    with pytest.raises(InputError, match=rf"{path.name} is damaged.*Delete it"):
        do(stages.evaluate, plan, 1)


@pytest.mark.parametrize(("other", "name"), [(0, "dt / seed 0"), (2, "condt / seed 0")])
def test_another_runs_checkpoint_is_not_scored(plan, other, name):
    path = shutil.copy(*(plan.request.trained(plan.runs[index]) for index in (other, 1)))
    with pytest.raises(InputError, match=f"{path.name} holds .* {name}, not .* seed 1") as error:
        do(stages.evaluate, plan, 1)
    assert not DESTROY.search(str(error.value))
    assert len(plan.unfinished) == 3


def test_a_result_does_not_load_another_seeds_policy(plan):
    shutil.copy(*(plan.request.trained(plan.runs[index]) for index in (1, 0)))
    with pytest.raises(InputError, match=r"seed 1, not of .* seed 0"):
        load_policy(plan.request.result(plan.runs[0].result_key))


def test_a_checkpoint_serves_any_evaluation_but_no_other_training(plan):
    path = plan.request.trained(plan.runs[0])
    write(Path("config/suites/a.yaml"), "extends: smoke\nsettings: {evaluation.episodes: 1}")
    write(Path("config/suites/b.yaml"), "extends: smoke\nsettings: {training.rate: 0.5}")
    same, other = (make_plan(PART | {"suite": suite}).runs[0] for suite in "ab")
    assert Checkpoint.of(same, path).header.run == plan.runs[0] != same
    with pytest.raises(InputError, match="with other settings or data"):
        Checkpoint.of(other, path)


def test_a_state_is_no_checkpoint_and_a_checkpoint_no_state(plan, tmp_path):
    run = plan.runs[0]
    save_state(tmp_path / "state", Progress(digest="d"), {})
    with pytest.raises(InputError, match="no header of a checkpoint"):
        Checkpoint.of(run, tmp_path / "state")
    assert load_state(plan.request.trained(run), "d", run)[1] == {}


def test_only_a_runs_own_whole_state_is_carried_on(plan, tmp_path, caplog):
    ours, other, path = *plan.runs[:2], tmp_path / "state"
    progress, _ = load_state(path, "d", ours)
    progress.step = 5
    save_state(path, progress, {"weights": torch.ones(9)})
    assert load_state(path, "d", ours)[0].step == 5
    assert load_state(path, "d", other)[0].step == 0
    flip(path, -1)
    assert load_state(path, "d", ours)[0].step == 0
    assert caplog.text.count("starts again") == 2


def test_another_tasks_store_is_not_trained_on(plan):
    """Of the same environment, so that only its manifest can tell."""
    path = plan.request.store(plan.runs[3].store_key)
    shutil.rmtree(path)
    make_store(Path("hopper-other-0123456789ab"), random_episodes())
    shutil.copytree("hopper-other-0123456789ab", path)
    for stage, index in ((stages.train, 3), (stages.evaluate, 1)):
        with pytest.raises(InputError, match=r"episodes of hopper-other-0123456789ab\. Move it"):
            do(stage, plan, index)


def test_a_store_may_be_copied_to_another_name_of_the_same_dataset(plan):
    run = plan.runs[0]
    copy = shutil.copytree(plan.request.store(run.store_key), Path(f"renamed-{run.dataset.id}"))
    assert len(Store.in_cache(copy)) == len(Store(plan.request.store(run.store_key)))


def test_another_runs_result_is_not_finished(plan):
    shutil.copy(*(plan.request.result(run.result_key) for run in plan.runs[:2]))
    _, state, detail, _ = status_of(plan.runs[1], plan.request)
    assert state == State.FAILED and f"holds {plan.runs[0].result_key}" in detail


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda result: result["evaluation"]["final"].update(returns=[]),
            r"final\.returns.*Delete",
        ),
        (lambda result: result["evaluation"]["final"].pop("returns"), r"final\.returns.*Delete"),
        (lambda result: result["evaluation"]["sweep"][0].update(returns=[]), r"sweep\.0.*Delete"),
        (lambda result: result["evaluation"]["final"].update(returns=[None]), r"returns.*Delete"),
        (lambda result: result.update(format=None), "Delete"),
        (lambda result: result.update(format=2), r"format 2.*Upgrade it\.$"),
        (lambda result: result["training"].update(joules=1), r"joules.*upgrade.*move it away"),
    ],
)
def test_a_result_that_is_refused_says_why_on_one_line(plan, change, words):
    path = plan.request.result(plan.runs[0].result_key)
    change(result := json.loads(path.read_text()))
    path.write_text(json.dumps(result))
    assert re.search(f"{path.name}.*{words}", status_of(plan.runs[0], plan.request).detail)


@pytest.fixture(params=["store", "checkpoint", "state", "result"])
def stored(request, plan):
    """A whole file, and what reads it."""
    run, folders = plan.runs[0], plan.request
    store, result = folders.store(run.store_key), folders.result(run.result_key)
    save_state(state := Path("state"), Progress(digest="d"), {"weights": torch.ones(9)})
    return {
        "store": (store / "actions.bin", lambda: Store(store)),
        "checkpoint": (folders.trained(run), lambda: Checkpoint.of(run, folders.trained(run))),
        "state": (state, lambda: load_state(state, "d", run)),
        "result": (result, lambda: Result.load(result)),
    }[request.param]


@contextmanager
def limited(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@contextmanager
def not_as_root():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def assert_kept(error, words):
    assert words in str(error.value) and not DESTROY.search(str(error.value))


def test_a_file_that_we_may_not_read_is_not_called_damaged(stored):
    path, read = stored
    read()
    Path().chmod(0o755)
    path.chmod(0)
    with not_as_root(), pytest.raises(InputError) as error:
        read()
    assert_kept(error, "permission denied")


def test_a_file_is_not_called_damaged_when_too_many_are_open(stored):
    with limited(resource.RLIMIT_NOFILE, 0), pytest.raises(InputError) as error:
        stored[1]()
    assert_kept(error, os.strerror(errno.EMFILE))


@pytest.mark.parametrize("spare", [32, 96])  # MB: a tensor file is mapped twice
@pytest.mark.parametrize("kind", ["store", "checkpoint", "state"])
def test_a_file_is_not_called_damaged_when_memory_runs_out(tmp_path, kind, spare):
    path = tmp_path / "file"
    if kind == "store":
        make_store(path, random_episodes("pong", [16_000]))
    else:
        save_state(path, Progress(digest="d"), {"weights": torch.zeros(16_000_000)})
    read = {"store": Store, "checkpoint": Checkpoint.load, "state": lambda p: load_state(p, "d")}
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with limited(resource.RLIMIT_AS, used + spare * 10**6), pytest.raises(InputError) as error:
        read[kind](path)
    assert_kept(error, "out of memory. Lower --cores")


@pytest.mark.parametrize("allocate", [bytearray, torch.empty])
def test_a_job_that_runs_out_of_memory_says_so(tmp_path, allocate):
    with pytest.raises(InputError) as error, job(tmp_path / "log"):
        allocate(2**60)
    assert_kept(error, "ran out of memory")
    assert (tmp_path / "log").read_text().endswith(f"Error: {error.value}\n")
