import gzip
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.data.store import COLUMNS, Episode
from condt.errors import InputError
from support.loopback import (
    assert_same_episodes,
    blacked_out,
    end_to_end,
    made_up_episode,
    padded,
    rows_of,
    write_checkpoint,
)

FIXTURES = Path(__file__).parent / "fixtures"
RNG = np.random.default_rng(0)
A, B, C, D = (made_up_episode("pong", steps, RNG) for steps in (4, 5, 6, 7))
ROWS, ENDS = end_to_end([A, padded(B), padded(C), padded(D)])  # A is the end of an earlier game
FRAMES = "$store$_observation_ckpt.0.gz"


def task(steps, env="pong", **more):
    source = {"kind": "dopamine", "path": ".", "steps": steps, "checkpoints": 1}
    return Task(env=env, source=source | more)


def test_a_wrapped_buffer_that_dopamine_saved():
    with np.load(FIXTURES / "played.npz") as played:
        games = [Episode(*(played[f"{name}_{n}"] for name in COLUMNS)) for n in (1, 2)]
    found = episodes_of(task(len(games[0].rewards) + 1, "breakout"), FIXTURES / "dopamine")
    assert_same_episodes(found, games)


def test_the_built_in_task_reads_the_buckets_layout(tmp_path):
    """https://github.com/takuseno/d4rl-atari/issues/19
    https://github.com/pytorch/rl/issues/3113
    https://github.com/Toshihiro-Ota/decision-mamba/issues/4
    """
    played = [made_up_episode("pong", 3, RNG) for _ in range(50)]
    for index, episode in enumerate(played):
        rows, ends = end_to_end([A, padded(episode), padded(B)])
        write_checkpoint(tmp_path / "dqn/Pong/1/replay_logs", index, rows, ends)
    source = Catalogue.load().tasks["pong-dopamine"].source.model_copy(update={"steps": 150})
    assert_same_episodes(episodes_of(Task(env="pong", source=source), tmp_path), played)
    assert source.describe()[0] == "official"
    assert task(1).source.describe()[0] == "local"


def test_a_stale_last_row_does_not_end_an_episode(tmp_path):
    write_checkpoint(tmp_path, 0, ROWS, ENDS, add_count=3 * len(ENDS) - 1)
    assert_same_episodes(episodes_of(task(11), tmp_path), [B, C])
    with pytest.raises(InputError, match="has 11 steps in whole episodes"):
        list(episodes_of(task(12), tmp_path))


def test_older_rows_do_not_pass_for_the_next_episode(tmp_path):
    rows, ends = end_to_end([padded(A), B, padded(C)])
    write_checkpoint(tmp_path, 0, rows, ends, add_count=len(ends) + 7)
    assert_same_episodes(episodes_of(task(10), tmp_path), [A, C])
    assert all(episode.terminated for episode in episodes_of(task(10), tmp_path))


def test_an_episode_that_was_cut_off_is_not_joined_to_the_next(tmp_path):
    ends = ENDS.copy()
    ends[np.flatnonzero(ENDS)[1]] = False
    write_checkpoint(tmp_path, 0, ROWS, ends)
    assert_same_episodes(episodes_of(task(13), tmp_path, changes=(changes := Counter())), [C, D])
    assert changes["rows of unfinished episodes dropped"] >= len(B.rewards)


@pytest.mark.parametrize(
    "screen",
    [
        {"rows": 2},
        {"rows": -1},
        {"rows": [1, 2, 3, 4]},
        {"rows": [4, 5, 6]},
        {"rows": [2, 3, 4], "action": [0, 1, 0]},
        {"rows": [2, 3, 4], "reward": [0, 1, 0]},
    ],
    ids=str,
)
def test_a_black_screen_is_not_padding(tmp_path, screen):
    game = blacked_out(D, **screen)
    # The first has no padding, so it may lack its start.
    write_checkpoint(tmp_path, 0, *end_to_end([game, padded(B), padded(game)]))
    assert_same_episodes(episodes_of(task(12), tmp_path), [B, game])


def test_padding_that_the_ring_has_split_still_starts_an_episode(tmp_path):
    write_checkpoint(tmp_path, 0, *end_to_end([rows_of(padded(B), 2, None), padded(C)]))
    assert_same_episodes(episodes_of(task(11), tmp_path), [B, C])


def test_only_the_start_of_the_frames_is_unpacked(tmp_path):
    write_checkpoint(tmp_path, 0, ROWS, ENDS)
    whole = gzip.decompress((tmp_path / FRAMES).read_bytes())
    (tmp_path / FRAMES).write_bytes(gzip.compress(whole[:-7056]))
    assert_same_episodes(episodes_of(task(11), tmp_path), [B, C])
    with pytest.raises(InputError, match=r"observation_ckpt.0.gz is not a whole gzipped array"):
        list(episodes_of(task(12), tmp_path))


@pytest.mark.parametrize("column", COLUMNS)
def test_any_other_content_is_another_dataset(tmp_path, column):
    changed = getattr(ROWS, column).copy()
    changed.flat[-1] += 1
    for name, rows in {
        "one": ROWS,
        "copy": ROWS,
        "two": ROWS._replace(**{column: changed}),
    }.items():
        write_checkpoint(tmp_path / name, 0, rows, ENDS)
    one, copy, two = (task(5).identity(tmp_path / name) for name in ("one", "copy", "two"))
    assert one == copy != two


def test_a_pinned_folder_plans_without_its_files_and_refuses_others(tmp_path):
    write_checkpoint(tmp_path, 0, ROWS, ENDS)
    pinned = task(5, fingerprint=task(5).source.take_fingerprint(tmp_path))
    assert pinned.identity(tmp_path / "nowhere") == task(5).identity(tmp_path)
    assert_same_episodes(episodes_of(pinned, tmp_path), [B])
    write_checkpoint(tmp_path, 0, *end_to_end([padded(D)]))
    with pytest.raises(InputError, match="but its task expects"):
        list(episodes_of(pinned, tmp_path))


def test_a_missing_checkpoint_is_named_at_planning(tmp_path):
    """https://github.com/takuseno/d4rl-atari/issues/18"""
    write_checkpoint(tmp_path, 0, ROWS, ENDS)
    with pytest.raises(InputError, match=r"observation_ckpt.1.gz does not exist"):
        task(5, checkpoints=2).identity(tmp_path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"observations": ROWS.observations[:, :64, :64]}, "frames of 84×84 bytes"),
        ({"observations": ROWS.observations / 255}, "frames of 84×84 bytes"),
        ({"rewards": ROWS.rewards[1:]}, "not one number a row"),
        ({"actions": ROWS.actions + 6}, "actions outside"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, change, complaint):
    write_checkpoint(tmp_path, 0, ROWS._replace(**change), ENDS)
    with pytest.raises(InputError, match=complaint):
        list(episodes_of(task(5), tmp_path))


def test_a_pickled_array_is_not_loaded(tmp_path):
    write_checkpoint(tmp_path, 0, ROWS, ENDS, add_count={"count": 3})
    with pytest.raises(InputError, match=r"add_count_ckpt.0.gz is not a whole gzipped array"):
        list(episodes_of(task(5), tmp_path))
