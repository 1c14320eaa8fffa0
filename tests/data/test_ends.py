"""Where a flat file's episodes end, and which files get new identities for it."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from condt.cli import app
from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.errors import InputError
from condt.identity import identity, sha256_of
from tests.data.test_hdf5 import save

LENGTHS = [30, 120, 7, 55]  # one outlasts pen's step limit of 100
STEPS, LAST, FIRST = 212, [29, 149, 156, 211], [0, 30, 150, 157]
NAMES = np.repeat([7, 3, 9, 4], LENGTHS)


def flags(rows, steps=STEPS):
    return np.isin(np.arange(steps), rows)


def steps(count=STEPS):
    rng = np.random.default_rng(0)
    observations, actions = rng.random((count, 45), np.float32), rng.random((count, 24), np.float32)
    return {"observations": observations, "actions": actions, "rewards": np.ones(count)}


def following(last, count=STEPS):
    """Next observations as a simulator gives them: after a last row, one that no row holds."""
    return np.roll(steps(count)["observations"], -1, axis=0) + flags(last, count)[:, None]


@pytest.fixture
def task(tmp_path):
    def saved(signs, count=STEPS, **source):
        save(tmp_path / "a.hdf5", steps(count) | signs)
        return Task(env="pen", source={"kind": "file", "path": tmp_path / "a.hdf5"} | source)

    return saved


def lengths(task):
    return [len(episode.rewards) for episode in episodes_of(task, task.source.path.parent)]


NO_FALL, ONE_FALL = {"terminals": flags([])}, {"terminals": flags([29])}
SIGNS = {
    "d3rlpy 1": ONE_FALL | {"episode_terminals": flags(LAST).astype("f4")},
    "Gymnasium": {"terminated": flags([29]), "truncated": flags(LAST[1:])},
    "Minari": {"terminations": flags([29]), "truncations": flags(LAST[1:])},
    "RLlib": {"terminateds": flags([29]), "truncateds": flags(LAST[1:]), "eps_id": NAMES},
    "mixed names": ONE_FALL | {"truncations": flags(LAST[1:])},
    "Stable-Baselines3": {"dones": flags(LAST), "timeouts": flags(LAST[1:])},
    "dones alone": {"dones": flags(LAST)},
    "dones beside terminals": ONE_FALL | {"Done": flags(LAST)[:, None]},
    "jaxrl": {"masks": 1.0 - flags([29]), "dones_float": 1.0 * flags(LAST)},
    "RLDS": {"is_first": flags(FIRST), "is_last": flags(LAST), "is_terminal": flags([29])},
    "first rows": {"episode_starts": flags(FIRST)},
    "first rows beside terminals": ONE_FALL | {"isFirst": flags(FIRST)},
    "dm_env": {"step_type": 1 - flags(FIRST) + flags(LAST), "discount": 0.99 * ~flags([29])},
    "numbered": NO_FALL | {"episode_index": NAMES},
    "named": NO_FALL | {"traj_ids": NAMES.astype("S")},
    "clock": ONE_FALL | {"timesteps": np.concatenate([np.arange(n) + 1 for n in LENGTHS])},
    "listed lengths": NO_FALL | {"path_lengths": LENGTHS},
    "listed ends": NO_FALL | {"meta/episode_ends": np.add(LAST, 1)},
    "listed last rows": NO_FALL | {"episode_ends": LAST},
    "listed starts": NO_FALL | {"episode_starts": FIRST},
    "old Gym's info": ONE_FALL | {"infos/TimeLimit.truncated": flags(LAST[1:])},
    "breaks": ONE_FALL | {"next_observations": following(LAST)},
    "breaks alone": {"next_obs": following(LAST).astype("f2")},
    "breaks and idle timeouts": NO_FALL | {"timeouts": flags([]), "next_states": following(LAST)},
}


@pytest.mark.parametrize("name", SIGNS)
def test_every_sign_gives_the_episodes(task, name):
    own = task(SIGNS[name])
    assert lengths(own) == LENGTHS
    rule = summarise(own.source.path).ends  # which needs no environment
    assert lengths(task(SIGNS[name], ends=rule)) == LENGTHS


@pytest.mark.parametrize(
    "name", ["d3rlpy 1", "Gymnasium", "Stable-Baselines3", "RLDS", "dm_env", "jaxrl", "breaks"]
)
def test_a_fall_is_told_from_a_timeout(task, tmp_path, name):
    assert [e.terminated for e in episodes_of(task(SIGNS[name]), tmp_path)] == [1, 0, 0, 0]


D4RL = ONE_FALL | {"timeouts": flags(LAST[1:])}
SOUND = {
    "flags": D4RL,
    "true next observations": D4RL | {"next_observations": following(LAST)},
    "shifted next observations": D4RL | {"next_observations": following([])},
    "every other sign": D4RL | {"dones": flags(LAST), "is_first": flags(FIRST), "episode": NAMES},
    "some first rows": D4RL | {"infos/is_reset_state": flags(FIRST[:2])},
    "harmless keys": D4RL
    | {"episode_returns": [1.5, 2], "last_action": np.arange(STEPS) % 3, "step": np.arange(STEPS)}
    | {"masks": np.arange(STEPS) % 2, "infos/start_height": np.linspace(0, 1, STEPS)},
}


@pytest.mark.parametrize("name", SOUND)
def test_a_file_that_is_valid_gets_no_warning(task, name, caplog):
    own = task(SOUND[name])
    assert lengths(own) == LENGTHS and not caplog.text


@pytest.mark.parametrize(
    "more", [{}, {"dones": flags([29], 250)}, {"next_observations": following([], 250)}]
)
def test_the_step_limit_stands_in_where_nothing_shows_timeouts(task, more):
    own = task({"terminals": flags([29], 250)} | more, 250)
    assert lengths(own) == [30, 100, 100]
    assert summarise(own.source.path, "pen").ends.endswith("step_limit")
    with pytest.raises(InputError, match="give --env"):
        summarise(own.source.path)


@pytest.mark.parametrize(("tail", "expected"), [(99, [99, 20, 99, 99]), (60, [99, 20, 99])])
def test_qlearning_transitions_keep_their_last_episode_only_if_whole(task, tail, expected, caplog):
    """Their next observations run on over a fall, and break where a last row was dropped."""
    count = 218 + tail
    signs = {"terminals": flags([118], count), "next_observations": following([98, 217], count)}
    assert lengths(task(signs, count)) == expected
    assert ("dropped the last 60 rows" in caplog.text) == (tail == 60)


def test_an_unflagged_tail_is_dropped_though_its_first_row_is_marked(task, caplog):
    signs = {"is_first": flags(FIRST), "is_last": flags(LAST[:3])}
    assert lengths(task(signs)) == LENGTHS[:3] and "dropped the last 55 rows" in caplog.text


AT_GOAL = [*range(60, 100), 130, *range(270, 290)]


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ({"timeouts": flags([99, 199, 299], 300)}, [100] * 3),
        ({"timeouts": flags([99, 149, 299], 300)}, [100, 50, 150]),
        ({"next_observations": following([99, 199], 300)}, [100] * 3),
        ({"timeouts": flags([99, 199, 299], 300), "terminals": flags([5, 6], 300)}, [100] * 3),
        ({"episode_terminals": flags([99, 299], 300), "terminals": flags([5], 300)}, [100, 200]),
        (
            {"terminals": flags([5], 300), "timeouts": flags([99, 199, 299], 300)}
            | {"next_observations": following([99, 199], 300)},
            [100] * 3,
        ),
    ],
    ids=["steady", "unsteady", "by breaks", "briefly", "d3rlpy", "once, with no break"],
)
def test_terminals_after_which_the_episode_continues_end_nothing(task, signs, expected, caplog):
    own = task({"terminals": flags(AT_GOAL, 300)} | signs, 300)
    assert lengths(own) == expected
    assert "'terminals' flags" in caplog.text and "'ends'" in caplog.text


def test_the_task_chooses_with_one_key(task, tmp_path, caplog):
    signs = {"terminals": flags(AT_GOAL, 300), "timeouts": flags([99, 199, 299], 300)}
    choices = {
        "timeouts": [100] * 3,
        "step_limit": [100] * 3,
        "[terminals:last, timeouts]": [100, 31, 69, 90, 10],
        "terminals, timeouts": [61, *[1] * 39, 31, 69, 71, *[1] * 19, 10],
    }
    tasks = {words: task(signs, 300, ends=words) for words in choices}
    assert {words: lengths(own) for words, own in tasks.items()} == choices
    assert len({own.identity(tmp_path) for own in tasks.values()}) == 4 and not caplog.text


def test_episodes_of_one_step_are_kept_with_a_warning_unless_breaks_confirm_them(task, caplog):
    signs = {"terminals": flags([0, 1, 2, 29]), "timeouts": flags([211])}
    confirmed = task(signs | {"next_observations": following([0, 1, 2, 29])})
    assert lengths(confirmed) == [1, 1, 1, 27, 182] and not caplog.text
    assert lengths(task(signs)) == [1, 1, 1, 27, 182]
    assert "2 episodes of one step" in caplog.text and "terminals:last" in caplog.text


def test_a_terminal_that_moved_no_timeout_is_kept_with_a_warning(task, caplog):
    own = task({"terminals": flags([5], 300), "timeouts": flags([99, 199, 299], 300)}, 300)
    assert lengths(own) == [6, 94, 100, 100]
    assert "evenly spaced" in caplog.text


def test_flags_on_first_rows_under_a_last_rows_name_get_a_warning(task, caplog):
    lengths(task({"dones": flags(FIRST[1:]), "next_observations": following(LAST)}))
    assert "3 episodes of one step" in caplog.text


def test_a_break_that_no_flag_marks_is_an_end_and_is_named(task, caplog):
    own = task(D4RL | {"next_observations": following([*LAST, 9])})
    assert lengths(own) == [10, 20, 120, 7, 55]
    assert "'next_observations' shows 1 ends that are not in 'terminals' and" in caplog.text


@pytest.mark.parametrize("order", ["shuffled", "interleaved"])
@pytest.mark.parametrize("sign", ["next_observations", "episode_id"])
def test_rows_out_of_order_are_refused(task, order, sign):
    columns = steps() | D4RL | {sign: following(LAST) if "next" in sign else NAMES}
    rows = np.arange(STEPS).reshape(4, -1).T.ravel()
    rows = rows if order == "interleaved" else np.random.default_rng(0).permutation(STEPS)
    own = task({key: column[rows] for key, column in columns.items()})
    with pytest.raises(InputError, match=f"not in time order.*{sign}"):
        lengths(own)


@pytest.mark.parametrize("column", [steps()["observations"], np.zeros((STEPS, 2))])
def test_next_observations_that_say_nothing_are_named_and_left_out(task, column, caplog):
    own = task(D4RL | {"next_observations": column})
    assert lengths(own) == LENGTHS and "was not used" in caplog.text


@pytest.mark.parametrize("key", ["resets", "game_over", "rollout_end", "EpisodeBoundary"])
def test_an_unknown_key_that_looks_like_a_boundary_is_never_ignored(task, key, caplog):
    with pytest.raises(InputError, match=f"'{key}' may mark episodes.*'ends'"):
        lengths(task(ONE_FALL | {key: flags(LAST)}))
    assert lengths(task(ONE_FALL | {key: flags(LAST)}, ends=[key])) == LENGTHS
    assert lengths(task(ONE_FALL | {key: flags(FIRST)}, keys={"episode_starts": key})) == LENGTHS
    assert lengths(task(D4RL | {key: flags([5])})) == LENGTHS and f"'{key}' may" in caplog.text


@pytest.mark.parametrize("column", [flags(LAST)[1:], np.ones((STEPS, 2)), [5, 300]])
def test_a_known_key_that_is_malformed_is_never_ignored(task, column):
    with pytest.raises(InputError, match="'episode_ends' may mark episodes"):
        lengths(task(ONE_FALL | {"episode_ends": column}))


@pytest.mark.parametrize(
    ("signs", "source", "cause"),
    [
        ({}, {}, "lacks terminals.*It has actions, observations, rewards.*step_limit"),
        (D4RL, {"ends": "dones"}, "lacks dones, which 'ends' names. It has actions"),
        (D4RL | {"x": np.arange(STEPS)}, {"ends": "x"}, "'x' does not show where episodes end"),
        (D4RL, {"keys": {"timeouts": "late"}}, "lacks late. It has actions"),
    ],
)
def test_a_choice_that_the_file_cannot_meet_is_refused(task, signs, source, cause):
    with pytest.raises(InputError, match=cause):
        lengths(task(signs, **source))


def test_inspect_names_its_rule_and_takes_a_choice(task):
    def said(*options):
        return CliRunner().invoke(app, ["inspect", str(task(D4RL).source.path), *options]).stdout

    assert "ends: terminals, timeouts\n" in said()
    chosen = json.loads(said("--json", "--ends=timeouts"))
    assert (chosen["ends"], chosen["episodes"]) == ("timeouts", 3)


@pytest.mark.parametrize(("most", "stored"), [(1.00005, 1.00005), (1.01, 1), (5, 1)])
def test_only_actions_really_beyond_a_built_in_range_change_the_store(
    task, tmp_path, caplog, most, stored
):
    actions = steps()["actions"]
    actions[[3, 200], :2] = most, -most
    own = task(D4RL | {"actions": actions})
    first, *_ = episodes_of(own, tmp_path)
    assert first.actions[3].tolist() == [np.float32(stored), np.float32(-stored), *actions[3, 2:]]
    assert ("clipped the actions of 2 of 212 steps" in caplog.text) == (stored == 1)


def test_the_samples_of_d4rl_keep_their_identities(shared_data):
    tasks = [task for name, task in Catalogue.load().tasks.items() if name.endswith("-sample")]
    for task in tasks:
        found = task.identity(shared_data / "locomotion/d4rl-subsets")
        assert found == identity(1, task.env, task.source.sha256)
    assert len(tasks) == 9


def test_an_identity_needs_only_the_files_checksum(task, tmp_path):
    own = task(SIGNS["d3rlpy 1"])
    assert own.identity(tmp_path) == identity(1, "pen", sha256_of(own.source.path))


@pytest.mark.parametrize("key", ["timeouts", "truncated", "infos/timeout"])
def test_long_episodes_are_named_if_no_timeout_is_ever_flagged(task, key, caplog):
    """Converters often fill that key with zeros, which joins each timed-out episode to the next."""
    signs = {"terminals": flags([29, 156, 211]), key: flags([])}
    assert lengths(task(signs)) == [30, 127, 55]
    assert "1 episodes outlast the step limit of 100" in caplog.text
    assert lengths(task(signs, ends=["terminals", key, "step_limit"])) == [30, 100, 27, 55]


@pytest.mark.parametrize("more", [{"episodes": 3}, {"timeout": 100}])
def test_one_number_about_the_whole_file_marks_no_episode(task, more, caplog):
    own = task({"terminals": flags([29], 230)} | more, 230)
    assert lengths(own) == [30, 100, 100] and not caplog.text


def test_a_chosen_part_of_the_observations_has_its_own_next_part(task, caplog):
    parts = {"next_observations/state": following(LAST), "next_observations/goal": np.ones(STEPS)}
    columns = {"observations/state": steps()["observations"], "observations/goal": np.ones(STEPS)}
    own = task({}, keys={"observations": "observations/state"})
    rest = {key: steps()[key] for key in ("actions", "rewards")}
    save(own.source.path, rest | columns | parts | ONE_FALL)
    assert lengths(own) == LENGTHS and "was not used" not in caplog.text


@pytest.mark.parametrize("stray", [{"init": flags([5, 90])}, {"step": np.arange(STEPS) % 40}])
def test_a_key_that_only_sounds_like_a_boundary_yields_to_the_timeouts(task, caplog, stray):
    sound = task(ONE_FALL | {"timeouts": flags(LAST[1:])} | stray)
    assert lengths(sound) == LENGTHS
    assert "misses most timeouts" in caplog.text


def test_dones_on_first_rows_get_advice_that_fixes_them(task, caplog):
    assert lengths(task({"dones": flags(FIRST)})) != LENGTHS
    assert "keys: {episode_starts: dones}" in caplog.text
    assert lengths(task({"dones": flags(FIRST)}, keys={"episode_starts": "dones"})) == LENGTHS
