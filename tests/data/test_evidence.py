"""What a file proves outranks what it looks like, and advice gives the played episodes."""

import re
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest
import yaml

from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.data.store import Episode, digest_of
from condt.errors import InputError
from tests.data.test_hdf5 import save
from tests.data.test_layouts import end_to_end, played, robomimic, singular, with_a_row

TORCHRL = Path(__file__).parents[1] / "sources/fixtures/torchrl"


@pytest.fixture
def read(tmp_path):
    def episodes(columns, env="hopper", **source):
        save(tmp_path / "a.hdf5", columns)
        source = {"kind": "file", "path": "a.hdf5"} | source
        return list(episodes_of(Task(env=env, source=source), tmp_path))

    return episodes


def advice(read, columns, env="hopper"):
    """Each suggested line, with the episodes and the mean return that the error gives for it."""
    with pytest.raises(InputError) as refusal:
        read(columns, env)
    found = re.findall(r"add '([^']+)' \((\d+) episodes, mean return (.+?)\)", str(refusal.value))
    return {line: (int(count), float(mean)) for line, count, mean in found}


def with_next(episodes):
    """As a simulator gives them: the last is close to the one before, and is in no row."""
    led = [np.vstack([e.observations[1:], e.observations[-1] + 0.25]) for e in episodes]
    return end_to_end(episodes) | {"next_observations": np.vstack(led)}


def resting(rows):
    """Every episode has these rows at the origin, with no action and no reward."""
    episodes = played(smooth=True)
    for episode in episodes:
        for column in episode[:3]:
            column[rows] = 0
    return episodes


@pytest.mark.parametrize("rows", [[0], [0, 1, 2], [5, 6, 7], [-1]], ids=str)
def test_rows_at_rest_are_steps_where_the_format_or_the_next_observations_show_it(read, rows):
    episodes = resting(rows)
    assert digest_of(read(with_next(episodes))) == digest_of(episodes)
    assert digest_of(read(robomimic(episodes))) == digest_of(episodes)
    flat = end_to_end(episodes)
    for copied in ({}, {"next_observations": np.roll(flat["observations"], -1, axis=0)}):
        with pytest.raises(InputError, match=r"filler|all-zero"):
            read(flat | copied)


def test_an_unfilled_buffer_is_refused_though_it_has_next_observations(read):
    columns = with_next(played())
    columns["dones"] = columns.pop("terminals") | columns.pop("timeouts")
    unfilled = {key: np.concatenate([one[:-5], 0 * one[:30]]) for key, one in columns.items()}
    with pytest.raises(InputError, match="all-zero rows"):
        read(unfilled)


@pytest.mark.parametrize("timeouts", [True, False])
def test_a_break_that_no_flag_explains_is_refused_without_advice(read, timeouts):
    columns = with_next([e._replace(terminated=e.terminated or not timeouts) for e in played()])
    wrapped = {key: np.delete(one, range(25, 55), axis=0) for key, one in columns.items()}
    assert advice(read, wrapped) == {}
    with pytest.raises(InputError, match=r"'next_observations' shows 1 ends.*row 24"):
        read(wrapped)


def with_one_flag(episodes, name):
    """`terminals` holds the terminations, and `dones` every end."""
    columns = with_next(episodes)
    timeouts = columns.pop("timeouts")
    if name == "dones":
        columns["dones"] = columns.pop("terminals") | timeouts
    return columns


def walks(lengths, terminated=False):
    """Of pen's sizes, from random starts. Pen's step limit is 100."""
    rng = np.random.default_rng(0)
    episodes = []
    for length in lengths:
        path = rng.normal(size=45) + 0.1 * rng.normal(size=(length, 45)).cumsum(axis=0)
        actions = rng.uniform(-1, 1, (length, 24))
        rewards = np.arange(length) == length - 1
        columns = (column.astype("f4") for column in (path, actions, rewards))
        episodes.append(Episode(*columns, terminated and length < 100))
    return episodes


def test_a_wrapped_buffer_without_timeouts_is_refused(read):
    columns = with_one_flag(walks([30, 40, 50, 60], terminated=True), "terminals")
    wrapped = {key: np.concatenate([one[100:150], one[10:100]]) for key, one in columns.items()}
    with pytest.raises(InputError, match="its last row leads to its first"):
        read(wrapped, "pen")


def test_dones_that_flag_a_timeout_must_explain_every_break(read):
    columns = with_one_flag(walks([100, 40, 50, 60], terminated=True), "dones")
    assert len(read(columns, "pen")) == 4
    wrapped = {key: np.delete(one, range(120, 160), axis=0) for key, one in columns.items()}
    with pytest.raises(InputError, match=r"shows 1 ends that 'dones' lacks.*row 119"):
        read(wrapped, "pen")


def test_a_timeout_in_the_starting_state_does_not_join_two_episodes(read):
    episodes = walks([30, 100, 100, 40, 50], terminated=True)
    columns = with_one_flag(episodes, "terminals")
    columns["next_observations"][229] = columns["observations"][230]
    [line] = advice(read, columns, "pen")
    assert digest_of(read(columns, "pen", **yaml.safe_load(line))) == digest_of(episodes)


def test_no_layout_is_suggested_for_timeouts_that_are_missing(read):
    columns = end_to_end(walks([100, 30, 100, 40, 100, 50], terminated=True))
    del columns["timeouts"]
    columns["dones"] = columns.pop("terminals")
    assert advice(read, columns, "pen") == {"ends: [dones, step_limit]": (6, 1)}


def test_late_flags_show_in_episodes_of_two_or_three_steps(read):
    episodes = walks([2, 3, 2, 2] * 5, terminated=True)
    columns = end_to_end(episodes)
    ends = columns.pop("terminals") | columns.pop("timeouts")
    columns["dones"] = np.append(False, ends[:-1])
    assert "layout: late_flags" in advice(read, columns, "pen")
    assert digest_of(read(columns, "pen", layout="late_flags")) == digest_of(episodes[:-1])


def test_a_break_at_the_step_limit_needs_no_flag(read):
    columns = with_next([Episode(*(one[:12] for one in e[:3]), e.terminated) for e in played()])
    columns |= {"observations": columns["observations"][:, :3], "actions": columns["rewards"] - 1.5}
    columns |= {"next_observations": columns["next_observations"][:, :3]}
    columns["timeouts"][:] = False
    episodes = read(columns, {"id": "Pendulum-v1", "step_limit": 12})
    assert [len(episode.rewards) for episode in episodes] == [12] * 12


@pytest.mark.parametrize("filler", ["repeat", "zero"])
@pytest.mark.parametrize("form", ["flat", "robomimic", "rlds"])
def test_a_placeholder_is_no_final_observation(read, form, filler):
    episodes = played()
    led = [np.vstack([e.observations[1:], e.observations[-1]]) for e in episodes]
    for one in led if filler == "zero" else []:
        one[-1] = 0
    if form == "flat":
        found = read(end_to_end(episodes) | {"next_observations": np.vstack(led)})
    elif form == "robomimic":
        groups = {f"data/demo_{n}/next_obs/flat": one for n, one in enumerate(led)}
        found = read(robomimic(episodes) | groups)
    else:
        columns = with_a_row(episodes)
        columns["observations"][columns["terminals"] | columns["timeouts"]] = [x[-1] for x in led]
        found = read(columns, layout="rlds")
    assert [episode.final for episode in found] == [None] * len(episodes)


def test_one_observation_after_every_episode_is_a_placeholder(read):
    """TensorFlow Datasets 4.9.10 converts D4RL's files in this way."""
    episodes = played()
    columns = with_a_row(episodes)
    columns["observations"][columns["terminals"] | columns["timeouts"]] = np.linspace(0, 1, 11)
    assert {episode.final is None for episode in read(columns, layout="rlds")} == {True}


@pytest.mark.parametrize("name", ["cartpole.h5", "cartpole.npz"])
def test_torchrls_own_file_gives_the_episodes_that_it_collected(name):
    """conformance/torchrl_files.py wrote them, with one-hot actions and an unfinished episode."""
    env = {"id": "CartPole-v1", "step_limit": 20}
    ours = list(episodes_of(Task(env=env, source={"kind": "file", "path": name}), TORCHRL))
    theirs = np.load(TORCHRL / "expected.npz")
    assert [len(episode.rewards) for episode in ours] == theirs["lengths"].tolist()
    assert [episode.terminated for episode in ours] == theirs["terminated"].tolist()
    assert {episode.terminated for episode in ours} == {True, False}
    assert np.array_equal(np.concatenate([e.actions for e in ours]), theirs["actions"])
    assert np.array_equal([episode.final for episode in ours], theirs["finals"])


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "Hopper-v5"])
def test_cleanrls_dones_are_refused_with_the_line_that_gives_the_episodes(read, name):
    env = gymnasium.make(name, 60)
    env.action_space.seed(0)
    rows, lengths = [], []
    for seed in range(15):
        observation, over, start = env.reset(seed=seed)[0], False, len(rows)
        while not over:
            action = env.action_space.sample()
            following, reward, fell, late, _ = env.step(action)
            rows.append((observation, action, reward, 0 < start == len(rows)))
            observation, over = following, fell or late
        lengths.append(len(rows) - start)
    keys = ("obs", "actions", "rewards", "dones")
    columns = dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))
    spec = {"id": name, "step_limit": 60}
    [line] = advice(read, columns, spec)
    finished = lengths if lengths[-1] == 60 else lengths[:-1]  # no row flags the last end
    assert [len(e.rewards) for e in read(columns, spec, **yaml.safe_load(line))] == finished


def dreamer(episodes):
    columns = with_a_row(episodes, ["rewards"])
    last = columns["terminals"] | columns["timeouts"]
    flags = {"is_first": np.roll(last, 1), "is_last": last, "is_terminal": columns["terminals"]}
    return singular(columns) | flags


@pytest.mark.parametrize("rewards", ["dense", "sparse"])
@pytest.mark.parametrize(
    "writer",
    [dreamer, with_a_row, lambda episodes: with_a_row(episodes, ["actions", "rewards"], np.nan)],
    ids=["Dreamer", "final rows", "first rows of NaN"],
)
def test_the_only_advice_gives_the_episodes_and_says_so(read, writer, rewards):
    episodes = played(rewards)
    [(line, outcome)] = advice(read, writer(episodes)).items()
    assert outcome == pytest.approx((12, np.mean([e.rewards.sum() for e in episodes])), rel=1e-5)
    assert digest_of(read(writer(episodes), **yaml.safe_load(line))) == digest_of(episodes)


def test_episodes_of_twice_the_limit_are_whole_if_their_observations_run_on(read):
    moves = np.random.default_rng(0).normal(size=(6, 100, 45)).astype("f4")
    rest = {"actions": moves.reshape(600, 45)[:, :24] / 9, "rewards": np.ones(600)}
    rest |= {"terminals": np.zeros(600), "timeouts": np.arange(600) % 200 == 199}
    whole = moves.reshape(3, 200, 45).cumsum(axis=1).reshape(600, 45)
    assert [len(e.rewards) for e in read(rest | {"observations": whole}, "pen")] == [200] * 3
    joined = rest | {"observations": moves.cumsum(axis=1).reshape(600, 45)}
    assert advice(read, joined, "pen") == {"ends: [terminals, timeouts, step_limit]": (6, 100)}


def test_flags_that_are_saved_as_objects_are_named_as_such(tmp_path):
    columns = end_to_end(played())
    dones = (columns.pop("terminals") | columns.pop("timeouts")).astype(object)
    np.savez(tmp_path / "a.npz", **columns, dones=dones)
    with pytest.raises(InputError, match=r"'dones' holds text or Python objects.*tolist"):
        summarise(tmp_path / "a.npz", "hopper")


def test_steps_that_are_saved_as_one_dictionary_are_named_as_objects(tmp_path):
    np.savez(tmp_path / "a.npz", data=end_to_end(played()))
    with pytest.raises(InputError, match=r"It has data \(saved as objects\)"):
        summarise(tmp_path / "a.npz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("comma", ",;\t")
def test_a_csv_file_is_named_with_how_to_convert_it(tmp_path, comma, encoding):
    (tmp_path / "log").write_text("obs,action\r\n0.1,1\r\n".replace(",", comma), encoding)
    with pytest.raises(InputError, match=r"CSV.*numpy\.savez"):
        summarise(tmp_path / "log")


def test_an_hdf5_file_that_begins_with_text_is_no_csv_file(tmp_path):
    with h5py.File(tmp_path / "a", "w", userblock_size=512) as file:
        file.update(end_to_end(played()))
    with (tmp_path / "a").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(116))
    assert summarise(tmp_path / "a").episodes == 12
