"""Where a flat file's episodes end, and which files get new identities for it."""

import json
import re
from collections import Counter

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


def changes(task):
    list(episodes_of(task, task.source.path.parent, changes=(found := Counter())))
    return found


def refused(task, cause):
    with pytest.raises(InputError, match=cause):
        lengths(task)


NO_FALL, ONE_FALL = {"terminals": flags([])}, {"terminals": flags([29])}
SIGNS = {
    "d3rlpy 1": ONE_FALL | {"episode_terminals": flags(LAST).astype("f4")},
    "Gymnasium": {"terminated": flags([29]), "truncated": flags(LAST[1:])},
    "Minari": {"terminations": flags([29]), "truncations": flags(LAST[1:])},
    "RLlib": {"terminateds": flags([29]), "truncateds": flags(LAST[1:]), "eps_id": NAMES},
    "mixed names": ONE_FALL | {"truncations": flags(LAST[1:])},
    "Stable-Baselines3": {"dones": flags(LAST), "timeouts": flags(LAST[1:])},
    "dones beside terminals": ONE_FALL | {"Done": flags(LAST)[:, None]},
    "jaxrl": {"masks": 1.0 - flags([29]), "dones_float": 1.0 * flags(LAST)},
    "MushroomRL": {"last": flags(LAST), "absorbing": flags([29])},
    "first rows": {"episode_starts": flags(FIRST)},
    "first rows beside terminals": ONE_FALL | {"isFirst": flags(FIRST)},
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
    "name", ["d3rlpy 1", "Gymnasium", "Stable-Baselines3", "MushroomRL", "jaxrl", "breaks"]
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
def test_a_file_whose_keys_agree_is_read_unchanged(task, name):
    own = task(SOUND[name])
    assert lengths(own) == LENGTHS and not changes(own)


@pytest.mark.parametrize(
    "more", [{}, {"dones": flags([29], 250)}, {"next_observations": following([], 250)}]
)
def test_a_file_without_timeouts_is_cut_at_the_step_limit_only_if_the_task_agrees(task, more):
    signs = {"terminals": flags([29], 250)} | more
    refused(task(signs, 250), r"longer than the step limit.*3 episodes.*accept: \[step_limit")
    own = task(signs, 250, accept=["step_limit"])
    assert lengths(own) == [30, 100, 100]
    assert changes(own)["episodes ended by the step limit alone"] == 2
    assert summarise(own.source.path, "pen", accept="step_limit").ends.endswith("step_limit")
    with pytest.raises(InputError, match="give --env"):
        summarise(own.source.path)


@pytest.mark.parametrize(("tail", "expected"), [(99, [99, 20, 99, 99]), (60, [99, 20, 99])])
def test_qlearning_transitions_keep_their_last_episode_only_if_whole(task, tail, expected):
    """Their next observations run on over a fall, and break where a last row was dropped."""
    count = 218 + tail
    signs = {"terminals": flags([118], count), "next_observations": following([98, 217], count)}
    assert lengths(task(signs, count)) == expected
    assert changes(task(signs, count))["rows dropped after the last end"] == tail % 99


def test_an_unflagged_tail_is_dropped_though_its_first_row_is_marked(task):
    own = task({"first": flags(FIRST), "last": flags(LAST[:3])})
    assert lengths(own) == LENGTHS[:3] and changes(own) == {"rows dropped after the last end": 55}


def test_a_tail_too_long_for_one_episode_is_refused(task):
    signs = NO_FALL | {"timeouts": flags([11])}
    refused(task(signs), r"last 200 rows.*ends: \[terminals, timeouts, step_limit\]")
    assert lengths(task(signs, ends="terminals, timeouts, step_limit")) == [12, 100, 100]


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
def test_terminals_after_which_the_episode_continues_are_refused(task, signs, expected):
    signs = {"terminals": flags(AT_GOAL, 300)} | signs
    with pytest.raises(InputError, match="'terminals'") as refusal:
        lengths(task(signs, 300))
    advice = re.search(r"'ends: (.*?)'", str(refusal.value))[1]
    assert lengths(task(signs, 300, ends=advice)) == expected


def test_the_task_chooses_with_one_key(task, tmp_path):
    signs = {"terminals": flags(AT_GOAL, 300), "timeouts": flags([99, 199, 299], 300)}
    choices = {
        "timeouts": [100] * 3,
        "step_limit": [100] * 3,
        "[terminals:last, timeouts]": [100, 31, 69, 90, 10],
        "terminals, timeouts": [61, *[1] * 39, 31, 69, 71, *[1] * 19, 10],
    }
    tasks = {words: task(signs, 300, ends=words) for words in choices}
    assert {words: lengths(own) for words, own in tasks.items()} == choices
    assert len({own.identity(tmp_path) for own in tasks.values()}) == 4


def test_runs_of_one_step_episodes_are_refused_unless_breaks_confirm_them(task):
    signs = {"terminals": flags([0, 1, 2, 29]), "timeouts": flags([211])}
    confirmed = task(signs | {"next_observations": following([0, 1, 2, 29])})
    assert lengths(confirmed) == [1, 1, 1, 27, 182]
    refused(task(signs), "3 episodes of one step.*terminals:last")


def test_a_run_at_the_goal_before_any_timeout_is_refused(task):
    signs = {"terminals": flags([64, 65, 66], 67), "timeouts": flags([], 67)}
    refused(task(signs, 67), "2 episodes of one step")
    assert lengths(task(signs, 67, ends="terminals:last, timeouts")) == [67]


def test_terminals_between_even_timeouts_are_ends_if_they_restart_the_clock(task):
    signs = {"terminals": flags([19, 59, 99], 120), "timeouts": flags([39, 79, 119], 120)}
    assert lengths(task(signs, 120)) == [20] * 6
    refused(task(signs | {"terminals": flags([5], 120)}, 120), "evenly spaced")


def test_keys_that_disagree_are_refused_until_the_task_chooses(task, tmp_path):
    signs = D4RL | {"next_observations": following([*LAST, 9])}
    refused(task(signs), "'next_observations' shows 1 ends that 'terminals' and 'timeouts' lacks")
    assert lengths(task(signs, ends="terminals, timeouts")) == LENGTHS
    accepted = task(signs, accept="ends")
    assert lengths(accepted) == [10, 20, 120, 7, 55]
    assert changes(accepted) == {"steps read with 'accept: [ends]'": STEPS}
    assert accepted.identity(tmp_path) == task(signs).identity(tmp_path)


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
def test_next_observations_that_say_nothing_are_left_out(task, column):
    assert lengths(task(D4RL | {"next_observations": column})) == LENGTHS


@pytest.mark.parametrize("key", ["resets", "game_over", "rollout_end", "EpisodeBoundary"])
def test_an_unknown_key_that_looks_like_a_boundary_is_never_ignored(task, key):
    with pytest.raises(InputError, match=f"'{key}' may mark episodes.*'ends: "):
        lengths(task(ONE_FALL | {key: flags(LAST)}))
    assert lengths(task(ONE_FALL | {key: flags(LAST)}, ends=[key])) == LENGTHS
    assert lengths(task(ONE_FALL | {key: flags(FIRST)}, keys={"episode_starts": key})) == LENGTHS
    refused(task(D4RL | {key: flags([5])}), f"'{key}' may mark episodes")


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
def test_only_actions_really_beyond_a_built_in_range_change_the_store(task, tmp_path, most, stored):
    actions = steps()["actions"]
    actions[[3, 200], :2] = most, -most
    own = task(D4RL | {"actions": actions})
    first, *_ = episodes_of(own, tmp_path)
    assert first.actions[3].tolist() == [np.float32(stored), np.float32(-stored), *actions[3, 2:]]
    assert changes(own)["steps with actions clipped to the range"] == 2 * (stored == 1)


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
def test_long_episodes_are_refused_if_no_timeout_is_ever_flagged(task, key):
    """Converters often fill that key with zeros, which joins each timed-out episode to the next."""
    signs = {"terminals": flags([29, 156, 211]), key: flags([])}
    refused(task(signs), "longer than the step limit.*timeouts are missing")
    assert lengths(task(signs, accept="step_limit")) == [30, 127, 55]
    assert lengths(task(signs, ends=["terminals", key, "step_limit"])) == [30, 100, 27, 55]


@pytest.mark.parametrize("more", [{"episodes": 3}, {"timeout": 100}])
def test_one_number_about_the_whole_file_marks_no_episode(task, more):
    own = task({"terminals": flags([29], 230)} | more, 230)
    assert lengths(own) == [30, 100, 100]


def test_a_chosen_part_of_the_observations_has_its_own_next_part(task):
    parts = {"next_observations/state": following(LAST), "next_observations/goal": np.ones(STEPS)}
    columns = {"observations/state": steps()["observations"], "observations/goal": np.ones(STEPS)}
    own = task({}, keys={"observations": "observations/state"})
    rest = {key: steps()[key] for key in ("actions", "rewards")}
    save(own.source.path, rest | columns | parts | ONE_FALL)
    assert lengths(own) == LENGTHS


@pytest.mark.parametrize("stray", [{"init": flags([5, 90])}, {"step": np.arange(STEPS) % 40}])
def test_a_key_that_only_sounds_like_a_boundary_is_refused(task, stray):
    refused(task(D4RL | stray), f"keys disagree.*{next(iter(stray))}")


def test_dones_that_may_lack_the_timeouts_are_refused_if_episodes_are_long(task):
    signs = {"dones": flags([239, 479], 480)}
    refused(task(signs, 480), r"longer than the step limit.*ends: \[dones, step_limit\]")
    assert lengths(task(signs, 480, ends="dones, step_limit")) == [100, 100, 40] * 2
    assert lengths(task({"dones": flags([99, 199, 211])})) == [100, 100, 12]


@pytest.mark.parametrize("more", [{}, {"next_observations": following(LAST)}])
def test_dones_on_first_rows_are_refused_with_the_line_that_fixes_them(task, more):
    signs = {"dones": flags(FIRST)} | more
    refused(task(signs), "keys: {episode_starts: dones}")
    assert lengths(task(signs, keys={"episode_starts": "dones"})) == LENGTHS


EVERY_100 = flags(range(99, 400, 100), 400)


@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ({"timeouts": flags([199, 399], 400)}, "as if timeouts are missing"),
        ({"timeouts": EVERY_100, "mask": ~flags(range(24, 400, 25), 400)}, "evenly spaced"),
        ({"terminals": ~EVERY_100}, "99% of the rows"),
    ],
)
def test_flags_that_cannot_be_the_episodes_are_refused(task, marks, words):
    with pytest.raises(InputError, match=words):
        lengths(task(marks, 400))


@pytest.mark.parametrize(
    "more", [{"num_episodes": np.array([4])}, {"episode_success": np.array([1, 0, 1, 1], bool)}]
)
def test_facts_about_the_episodes_are_not_taken_for_their_ends(task, more):
    assert lengths(task({"timeouts": EVERY_100} | more, 400)) == [100] * 4
