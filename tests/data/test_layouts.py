"""Each library's layout gives the episodes that were played, and doubtful files are refused."""

from collections import Counter

import gymnasium
import h5py
import numpy as np
import pytest

from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.data.store import COLUMNS, Episode, digest_of
from condt.errors import InputError
from tests.data.classic import play
from tests.data.test_hdf5 import save

LENGTHS = [20, 31, 12, 25, 18, 40, 22, 27, 15, 33, 21, 19]
PENDULUM = {"id": "Pendulum-v1", "step_limit": 200}


def played(rewards="dense", smooth=False):
    """Hopper's sizes. The first episode falls, and the others are cut short."""
    rng, episodes = np.random.default_rng(0), []
    for length in LENGTHS:
        seen = rng.normal(size=(length, 11))
        seen = seen[0] + 0.02 * seen.cumsum(axis=0) if smooth else seen
        paid = rng.random(length) + 1 if rewards == "dense" else np.arange(length) == length - 1
        columns = seen, rng.uniform(-1, 1, (length, 3)), paid
        episodes.append(Episode(*(one.astype("f4") for one in columns), not episodes))
    return episodes


def end_to_end(episodes):
    columns = {key: np.concatenate([getattr(e, key) for e in episodes]) for key in COLUMNS}
    rows = [len(episode.rewards) for episode in episodes]
    last = np.isin(np.arange(sum(rows)), np.cumsum(rows) - 1)
    fell = last & np.repeat([episode.terminated for episode in episodes], rows)
    return columns | {"terminals": fell, "timeouts": last & ~fell}


def with_a_row(episodes, late=(), filler=0):
    """Each episode gains its final observation. The `late` columns begin with the filler."""

    def longer(episode):
        more = {"observations": np.vstack([episode.observations, episode.observations[-1]])}
        for key in ("actions", "rewards"):
            column = getattr(episode, key)
            more[key] = np.insert(column, 0 if key in late else len(column), filler, axis=0)
        return episode._replace(**more)

    return end_to_end([longer(episode) for episode in episodes])


def with_reset_steps(episodes):
    """As Gymnasium's vector environments give them: the final observation, and no reward."""
    rows = episodes[:1]
    for episode in episodes[1:]:
        spent = rows[-1].observations[-1] + 0.01, rows[-1].actions[0], 0
        columns = (np.insert(one, 0, row, axis=0) for one, row in zip(episode, spent, strict=False))
        rows.append(Episode(*columns))
    return end_to_end(rows)


def padded(episodes):
    def longer(column):
        return np.concatenate([column, np.zeros((45 - len(column), *column.shape[1:]), "f4")])

    return end_to_end([Episode(*map(longer, e[:3]), e.terminated) for e in episodes])


def singular(columns):
    return {key.removesuffix("s"): columns[key] for key in COLUMNS}


def dm_env(episodes, filler=0):
    columns = with_a_row(episodes, ("actions", "rewards"), filler)
    first = np.roll(last := columns["terminals"] | columns["timeouts"], 1)
    discount = np.where(first, filler, 1.0 - columns["terminals"])
    return singular(columns) | {"step_type": 1 - first + last, "discount": discount}


def rlds(episodes, filler=0):
    columns = with_a_row(episodes, (), filler)
    last, fell = columns["terminals"] | columns["timeouts"], columns["terminals"]
    flags = {"is_first": np.roll(last, 1), "is_last": last, "is_terminal": fell}
    return singular(columns) | flags | {"discount": 1.0 - (last | np.roll(fell, -1))}


def robomimic(episodes):
    return {
        f"data/demo_{number}/{key}": column
        for number, (*steps, ended, _) in enumerate(episodes)
        for dones in [(np.arange(len(steps[2])) >= 5) & ended]
        for key, column in zip(
            ("obs/flat", "actions", "rewards", "dones"), (*steps, dones), strict=True
        )
    }


@pytest.fixture
def read(tmp_path):
    def digest(columns, env="hopper", changes=None, **source):
        save(tmp_path / "a.hdf5", columns)
        task = Task(env=env, source={"kind": "file", "path": "a.hdf5"} | source)
        return digest_of(episodes_of(task, tmp_path, changes=changes))

    return digest


@pytest.mark.parametrize("rewards", ["dense", "sparse"])
@pytest.mark.parametrize("filler", [0, np.nan])
@pytest.mark.parametrize("library", [dm_env, rlds])
def test_a_librarys_keys_give_its_layout(read, library, filler, rewards):
    changes = Counter()
    assert read(library(played(rewards), filler), changes=changes) == digest_of(played(rewards))
    assert changes[f"filler rows dropped by the layout {library.__name__}"] == len(LENGTHS)


@pytest.mark.parametrize("library", [dm_env, rlds])
def test_filler_that_holds_values_is_dropped_only_if_the_task_says_so(read, library):
    with pytest.raises(InputError, match=f"suggest the layout {library.__name__}"):
        read(library(played(), 0.5))
    assert read(library(played(), 0.5), layout=library.__name__) == digest_of(played())


def test_robomimics_groups_are_its_episodes_in_their_order(read):
    assert read(robomimic(played()) | {"mask/train": [b"demo_0"]}) == digest_of(played())


@pytest.mark.parametrize(
    "name", ["data/demo_{}/{}".format, "{1}_{0}".format, lambda n, key: f"{'test/' * n}{key}"]
)
def test_keys_that_leave_out_other_steps_are_refused(read, name):
    columns = end_to_end(played())
    both = {name(n, key): column for n in (0, 1) for key, column in columns.items()}
    keys = {key: name(0, key) for key in columns}
    with pytest.raises(InputError, match=f"leaves out other steps.*{name(1, 'rewards')}"):
        read(both, keys=keys)
    assert read(both, keys=keys, accept="other_parts") == digest_of(played())


@pytest.mark.parametrize(
    ("layout", "columns", "rewards"),
    [
        ("reset_step", with_reset_steps, "dense"),
        ("late_rewards", lambda episodes: with_a_row(episodes, ["rewards"]), "dense"),
        *(
            (*case, rewards)
            for rewards in ("dense", "sparse")
            for case in [
                ("dm_env", lambda episodes: with_a_row(episodes, ["actions", "rewards"])),
                ("rlds", with_a_row),
                ("padded", padded),
            ]
        ),
    ],
)
def test_filler_is_refused_with_the_layout_that_drops_it(read, layout, columns, rewards):
    with pytest.raises(InputError, match=f"'layout: {layout}'"):
        read(columns(played(rewards)))
    assert read(columns(played(rewards)), layout=layout) == digest_of(played(rewards))


def test_with_sparse_rewards_the_observations_show_a_misplaced_end(read):
    episodes = played("sparse", smooth=True)
    with pytest.raises(InputError, match="layout: reset_step"):
        read(with_reset_steps(episodes))
    columns = end_to_end(episodes)
    firsts = np.append(False, (columns.pop("terminals") | columns.pop("timeouts"))[:-1])
    with pytest.raises(InputError, match="layout: late_flags"):
        read(columns | {"dones": firsts})


def test_a_sparse_reward_shows_that_dones_are_on_first_rows(read):
    episodes = [episode._replace(terminated=False) for episode in played("sparse")]
    columns = end_to_end(episodes)
    columns["dones"] = np.append(False, (columns.pop("terminals") | columns.pop("timeouts"))[:-1])
    with pytest.raises(InputError, match=r"only reward.*layout: late_flags"):
        read(columns)
    assert read(columns, keys={"episode_starts": "dones"}) == digest_of(episodes)
    finished = [episode._replace(terminated=True) for episode in episodes[:-1]]
    assert read(columns, layout="late_flags") == digest_of(finished)


def interleaved(columns, workers):
    rows = np.arange(len(columns["rewards"]) // workers * workers).reshape(workers, -1).T.ravel()
    return {key: column[rows] for key, column in columns.items()}


@pytest.mark.parametrize("workers", [2, 4])
def test_workers_that_end_together_are_refused(read, workers):
    alike = [Episode(*(column[:12] for column in episode[:3])) for episode in played()]
    with pytest.raises(InputError, match=r"episodes of one step.*interleaved"):
        read(interleaved(end_to_end(alike), workers))


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_real_workers_that_end_apart_are_refused(read, shared_data, workers):
    with h5py.File(shared_data / "locomotion/d4rl-subsets/hopper-medium-v2.hdf5") as file:
        columns = {key: file[key][:] for key in (*COLUMNS, "terminals", "timeouts")}
    with pytest.raises(InputError, match=f"{workers} workers are interleaved"):
        read(interleaved(columns, workers))


@pytest.mark.parametrize("scale", [[128] * 3, [1, 1, 128]])
def test_actions_in_other_units_are_refused_until_the_task_gives_their_range(read, scale):
    columns = end_to_end(played())
    columns["actions"] *= scale
    with pytest.raises(InputError, match=r"outside its range.*action_range"):
        read(columns)
    assert read(columns, action_range=[[-x for x in scale], scale]) == digest_of(played())


def test_actions_that_were_already_scaled_are_not_scaled_again(read):
    episodes = [Episode(e.observations[:, :3], e.actions[:, :1], *e[2:]) for e in played()]
    with pytest.raises(InputError, match=r"fill \[-1, 1\].*from -2 to 2.*action_range: \[-1, 1\]"):
        read(end_to_end(episodes), PENDULUM)
    assert read(end_to_end(episodes), PENDULUM, action_range="-1,1") == digest_of(episodes)
    halved = [episode._replace(actions=episode.actions / 2) for episode in episodes]
    assert read(end_to_end(episodes), PENDULUM, accept="unit_actions") == digest_of(halved)


@pytest.mark.parametrize("given", [[1, -1], [[0, 0], [1, 1]]])
def test_a_range_that_cannot_be_is_refused(read, given):
    with pytest.raises(ValueError, match="action_range"):
        read(end_to_end(played()), action_range=given)


@pytest.mark.parametrize("kind", ["file", "minari"])
def test_each_reading_and_each_reread_has_its_own_identity(tmp_path, kind):
    def task(**more):
        return Task(env="hopper", source={"kind": kind, "path": "a", "sha256": "0" * 64} | more)

    found = []
    for reading in [{}, {"action_range": [0, 1]}, *[{"layout": "rlds"}] * (kind == "file")]:
        for reread in (False, 2, 3):
            found.append(task(**reading, reread=reread).identity(tmp_path))
    found.append(task(reread=True).identity(tmp_path))
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    "name", ["Blackjack-v1", "FrozenLake-v1", "MountainCar-v0", "Taxi-v4", "InvertedPendulum-v5"]
)
def test_random_play_passes_every_check(read, name):
    """Between them: one-step episodes, true rows of zeros, sparse rewards and unpaid last steps."""
    env, rows = gymnasium.make(name, 30), []
    env.action_space.seed(0)
    for seed in range(40):
        (observation, _), flags = env.reset(seed=seed), []
        while not any(flags):
            following, reward, *flags, _ = env.step(action := env.action_space.sample())
            rows.append((observation, action, reward, *flags))
            observation = following
    keys, changes = (*COLUMNS, "terminals", "timeouts"), Counter()
    columns = dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))
    read(columns, {"id": name, "step_limit": 30}, changes)
    firsts = np.roll(columns.pop("terminals") | columns.pop("timeouts"), 1)
    assert not changes
    read(columns | {"episode_starts": firsts}, {"id": name, "step_limit": 30})


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_steady_control_passes_every_check(tmp_path, name):
    assert summarise(play(tmp_path / "a.hdf5", name, 1, 200)).steps == 200


def test_every_real_file_passes_every_check(shared_data):
    files = [*shared_data.rglob("*.hdf5")]
    assert files and not any(summarise(file).changes for file in files)
