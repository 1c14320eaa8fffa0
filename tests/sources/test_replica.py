"""Replicas, on slices of D4RL's own files."""

import hashlib
import multiprocessing
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.sources.d4rl_policy import read_policy
from condt.envs.environment import environment
from condt.errors import InputError
from condt.jobs.estimate import storage
from condt.runs.plan import make_plan
from condt.schema import parse
from support.loopback import assert_same_episodes
from support.synthetic import SIX_REPLICAS

HOPPER, EXPERT, CLONED = "hopper_medium-v2.hdf5", "pen-expert-v1.hdf5", "pen-cloned-v1.hdf5"


@pytest.fixture
def slices(shared_data):
    return shared_data / "d4rl-slices"


def replica(path, **more):
    return {"kind": "replica", "path": path} | more


def draw(env, source, folder, cores=1):
    return list(episodes_of(Task(env=env, source=source), folder, cores))


def test_every_pinned_slice_passes_its_check(slices):
    for task in make_plan({"suite": "replica", "tasks": SIX_REPLICAS}).tasks.values():
        for source in [part.source for part in getattr(task.source, "parts", [])] or [task.source]:
            content = (slices / source.path).read_bytes()
            assert hashlib.sha256(content).hexdigest() == source.sha256
            assert len(content) == source.download.bytes
            read_policy(slices / source.path, environment(task.env))


def test_hopper_earns_what_d4rls_does(slices):
    episodes = draw("hopper", replica(HOPPER, episodes=16), slices)
    # The full file's means are 1422 and 457. One episode's return deviates by 380.
    assert np.mean([e.rewards.sum() for e in episodes]) == pytest.approx(1422, abs=250)
    assert np.mean([len(e.rewards) for e in episodes]) == pytest.approx(457, abs=80)


def test_the_hammer_expert_has_the_noise_that_acted(slices):
    episodes = draw("hammer", replica("hammer-expert-v1.hdf5", episodes=3), slices)
    assert np.median([e.rewards.sum() for e in episodes]) > 5000  # -286 with last_fc_log_std


def test_steps_end_with_the_episode_that_reaches_them_and_a_seed_decides_the_draw(slices):
    first, second = draw("hopper", replica(HOPPER, episodes=2), slices)
    exact = len(first.rewards)
    assert_same_episodes(draw("hopper", replica(HOPPER, steps=exact), slices), [first])
    assert_same_episodes(draw("hopper", replica(HOPPER, steps=exact + 1), slices), [first, second])
    (other,) = draw("hopper", replica(HOPPER, episodes=1, seed=1), slices)
    assert not np.array_equal(other.observations[0], first.observations[0])


def test_a_mixture_plays_each_part_and_its_seed_draws_them_afresh(slices):
    parts = [{"source": replica(CLONED), "episodes": 2}, {"source": replica(EXPERT, episodes=1)}]
    mixed = draw("pen", {"kind": "mixture", "parts": parts, "seed": 3}, slices)
    alone = draw("pen", replica(CLONED, episodes=2, seed=3), slices)
    assert_same_episodes(mixed, alone + draw("pen", replica(EXPERT, episodes=1, seed=3), slices))


@pytest.mark.parametrize(
    ("env", "source", "cores"),
    [
        pytest.param(
            "hopper", replica(HOPPER, steps=2000), 3, marks=[pytest.mark.slow, pytest.mark.ci]
        ),
        ("pen", replica(EXPERT, episodes=5), 2),
    ],
)
def test_any_number_of_cores_draws_the_same_episodes(slices, env, source, cores):
    assert_same_episodes(draw(env, source, slices, cores), draw(env, source, slices))
    assert multiprocessing.active_children() == []


@pytest.mark.slow
@pytest.mark.ci
def test_a_killed_worker_is_an_error(slices):
    episodes = episodes_of(Catalogue.load().tasks["pen-mixture-replica"], slices, cores=2)
    next(episodes)
    _, worker = multiprocessing.active_children()
    worker.kill()
    with pytest.raises(InputError, match="draws the replica died"):
        list(episodes)
    assert multiprocessing.active_children() == []


FORKED_JOB = """
import multiprocessing, os, pathlib, sys
from condt.data.sources import episodes_of
from condt.config.catalogue import Catalogue

def job():
    task = Catalogue.load().tasks["pen-mixture-replica"]
    episodes = episodes_of(task, pathlib.Path(sys.argv[1]), cores=2)
    next(episodes)
    print(len(multiprocessing.active_children()), flush=True)
    exec(sys.argv[2])

multiprocessing.get_context("fork").Process(target=job).start()
"""


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "sys.exit(1)"])
def test_workers_end_quietly_with_their_job(slices, ending):
    # This returns only when every process that inherited the output has ended.
    command = [sys.executable, "-c", FORKED_JOB, slices, ending]
    job = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (job.stdout, job.stderr) == ("2\n", "")


@pytest.mark.parametrize(
    ("name", "key", "change", "words"),
    [
        (HOPPER, "metadata/policy/fc1/weight", np.transpose, "misses infos/action_log_probs"),
        (HOPPER, "metadata/policy/last_fc_log_std/bias", lambda x: x + 0.1, "action_log_probs"),
        (EXPERT, "metadata/policy/fc1/weight", np.transpose, "misses infos/action_mean"),
        (EXPERT, "infos/action_log_std", lambda x: x + 0.5, "misses the noise in actions"),
        (CLONED, "metadata/policy/fc1/weight", np.transpose, "misses actions"),
        (CLONED, "metadata/policy/fc0/weight", np.transpose, "unknown form"),
        (HOPPER, "metadata/policy/nonlinearity", lambda x: "gelu", "unknown form: it has gelu"),
        (HOPPER, "infos/action_log_probs", None, "lacks infos/action_log_probs"),
        (HOPPER, "metadata/policy", None, "has no metadata/policy"),
    ],
)
def test_a_policy_that_does_not_reproduce_the_actions_is_refused(
    slices, tmp_path, name, key, change, words
):
    with h5py.File(shutil.copyfile(slices / name, tmp_path / name), "r+") as file:
        value = change and change(file[key][()])
        del file[key]
        if change:
            file[key] = value
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        draw("hopper" if name == HOPPER else "pen", replica(name, episodes=1), tmp_path)


def test_another_environments_file_is_refused(slices):
    with pytest.raises(InputError, match=HOPPER):
        draw("walker2d", replica(HOPPER, episodes=1), slices)


@pytest.mark.parametrize("size", [{}, {"episodes": 1, "steps": 1}])
def test_a_replica_has_one_size(size):
    with pytest.raises(InputError, match="either 'episodes' or 'steps'"):
        parse(Task, {"env": "hopper", "source": replica(HOPPER, **size)}, "a task")


def test_a_slice_is_downloaded_once_and_spares_the_whole_file(slices, host, tmp_path):
    host.files[f"d4rl_mujoco_hopper/{HOPPER}"] = (slices / HOPPER).read_bytes()
    (tmp_path / HOPPER).write_bytes(b"the whole dataset has the same name")
    task = Catalogue.load().tasks["hopper-medium-replica"]
    found = [next(episodes_of(task, folder)) for folder in (tmp_path, tmp_path, slices)]
    assert_same_episodes(found[:2], found[1:])
    assert len(host.requests) == 1
    assert (tmp_path / HOPPER).read_bytes().startswith(b"the whole")


def test_the_suite_downloads_only_the_slices_that_are_missing(slices, tmp_path):
    def download(folder):
        config = {"suite": "replica", "data_dir": folder, "results_dir": tmp_path}
        return storage(make_plan(config | {"tasks": SIX_REPLICAS})).download

    assert download(tmp_path) == sum(path.stat().st_size for path in slices.glob("*-v[12].hdf5"))
    assert download(slices) == 0


def test_the_suite_has_the_papers_settings_for_each_original():
    plan = make_plan({"suite": "replica", "seeds": 1})
    originals = [task.original for task in plan.tasks.values()]
    config = {"suite": "paper", "tasks": originals, "methods": list(plan.methods), "seeds": 1}
    paper = {(run.task, run.method): run for run in make_plan(config).runs}
    assert len(paper) == len(plan.runs)
    for run in plan.runs:
        original = paper[run.task.removesuffix("-replica"), run.method]
        assert (run.settings, run.env) == (original.settings, original.env)
        assert run.dataset.kind == "replica"
