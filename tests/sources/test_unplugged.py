import gzip
import io
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from condt.config.tasks import Task
from condt.data.sources import download, episodes_of, unplugged
from condt.data.sources.tfrecord import read_examples
from condt.data.sources.unplugged import read_shard_start
from condt.data.store import COLUMNS, Episode
from condt.envs.environment import environment
from condt.errors import InputError
from support.loopback import (
    assert_same_episodes,
    blacked_out,
    features_of,
    framed,
    made_up_episode,
    padded,
    png,
    random_play,
    rows_of,
    serve_shards,
    shard_of,
)

FIXTURES = Path(__file__).parent / "fixtures"
RNG = np.random.default_rng(0)
A, B, C, D = (made_up_episode("pong", steps, RNG) for steps in (4, 5, 6, 7))
# For each shard, a fragment and then episodes of 3, 4 and 5 steps.
PLAYED = [[made_up_episode("pong", steps, RNG) for steps in (2, 3, 4, 5)] for _ in range(50)]
FIRSTS = [episodes[1] for episodes in PLAYED]
SHARD_7 = "Pong/run_1-00007-of-00050"


@cache
def shards():
    return [shard_of(map(features_of, episodes)) for episodes in PLAYED]


@pytest.fixture
def bucket(host):
    serve_shards(host, "pong", shards())
    return host


def pong(steps=150, **more):
    return Task(env="pong", source={"kind": "rl-unplugged", "steps": steps, **more})


def read(records, quota, game="pong"):
    return list(read_shard_start(io.BytesIO(shard_of(records)), quota, game, "the shard"))


def with_rewards(record, rewards):
    rewards = list(map(float, rewards))
    return record | {"clipped_rewards": rewards, "clipped_episode_return": [sum(rewards)]}


@pytest.fixture
def asterix(shared_data):
    """The two records of a real shard, and their episodes."""
    with (shared_data / "rl-unplugged" / "asterix-run_1-00000-of-00001").open("rb") as file:
        records = list(read_examples(file))
    steps = sum(len(record["actions"]) for record in records)
    # A shard's first record is dropped. Seaquest has all the actions that Asterix has.
    return records, read([features_of(A), *records], steps, "seaquest")


def test_real_rewards_belong_to_the_actions_that_change_the_score(asterix):
    _, episodes = asterix
    assert len(episodes) == 2
    for episode in episodes:
        score = episode.observations[1:, 73:77]  # the first frame does not show it yet
        changes = (score[1:] != score[:-1]).any(axis=(1, 2))
        assert changes.any()
        np.testing.assert_array_equal(episode.rewards, [0, *changes, 0])


def test_our_writer_gives_the_real_records_back(asterix):
    for record, episode in zip(*asterix, strict=True):
        written = features_of(episode)
        assert written.keys() == record.keys()
        for name in record.keys() - {"observations", "checkpoint_idx", "episode_idx"}:
            assert written[name] == record[name], name


@cache
def game_of_pong():
    play = random_play("pong", 1200)
    return rows_of(play, 0, np.flatnonzero(play.rewards == -1)[20] + 1)


def test_a_played_game_of_pong_passes_its_check():
    assert_same_episodes(read([features_of(A), features_of(game_of_pong())], 1), [game_of_pong()])


@pytest.mark.parametrize("rows_early", [-1, 0, 2])
def test_pong_in_any_other_alignment_is_refused(rows_early):
    game = game_of_pong()
    moved = np.roll(np.pad(game.rewards, 2), -rows_early)[2:-2]
    with pytest.raises(InputError, match="the shard does not hold each reward one row before"):
        read([features_of(A), with_rewards(features_of(game), moved)], 1)


def test_pongs_error_names_the_key_that_reads_rewards_as_stored(host, tmp_path):
    aligned = [[with_rewards(features_of(e), e.rewards) for e in shard[:2]] for shard in PLAYED]
    serve_shards(host, "pong", map(shard_of, aligned))
    with pytest.raises(InputError, match="'early_rewards: false'"):
        list(episodes_of(pong(), tmp_path))
    assert_same_episodes(episodes_of(pong(early_rewards=False), tmp_path), FIRSTS)
    assert pong(early_rewards=False).identity(tmp_path) != pong().identity(tmp_path)

    serve_shards(host, "pong", [shard_of(map(features_of, [A, game_of_pong()]))])
    with pytest.raises(InputError, match="'early_rewards: true'"):
        list(episodes_of(pong(early_rewards=False), tmp_path))


def test_a_game_with_49_shards_is_read_from_them_all(host, tmp_path):
    for index, shard in enumerate(shards()[:49]):
        host.files[f"StarGunner/run_1-{index:05d}-of-00049"] = shard
    task = Task(env="stargunner", source={"kind": "rl-unplugged", "steps": 49 * 3})
    assert_same_episodes(episodes_of(task, tmp_path), FIRSTS[:49])


def test_only_pong_within_its_step_limit_must_score_last(monkeypatch):
    quiet = B._replace(rewards=np.zeros(5))
    records = [features_of(A), features_of(quiet)]
    assert_same_episodes(read(records, 1, "qbert"), [quiet])
    short = replace(environment("pong"), step_limit=5)
    monkeypatch.setattr(unplugged, "environment", lambda _: short)
    assert_same_episodes(read(records, 1), [quiet])


def test_in_no_game_is_a_last_rows_reward_lost():
    with pytest.raises(InputError, match="a reward would come after the end of its game"):
        read([features_of(A), with_rewards(features_of(B), [0, 0, 0, 0, 1])], 1, "qbert")


def test_a_shard_that_tensorflow_wrote():
    with np.load(FIXTURES / "played.npz") as played:
        games = [Episode(*(played[f"{name}_{n}"] for name in COLUMNS)) for n in (1, 2)]
    with (FIXTURES / "run_1-00000-of-00050").open("rb") as file:
        found = read_shard_start(file, len(games[0].rewards) + 1, "breakout", "the shard")
        assert_same_episodes(found, games)


def test_each_shard_gives_an_equal_share_of_whole_episodes(bucket, tmp_path):
    """https://github.com/takuseno/d4rl-atari/issues/18"""
    # 5 steps are due from each. The first gives 3 + 4, so the second owes only 3.
    expected = [e for n, episodes in enumerate(PLAYED) for e in episodes[1 : 3 - n % 2]]
    assert_same_episodes(episodes_of(pong(250), tmp_path, changes=(changes := Counter())), expected)
    assert changes["steps with the reward moved a row later"] == 250
    assert sum(len(episode.rewards) for episode in expected) == 250
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_every_shard_gives_an_episode_however_few_steps_are_wanted(bucket, tmp_path):
    assert_same_episodes(episodes_of(pong(1), tmp_path), FIRSTS)


def test_only_the_start_of_a_shard_is_fetched(bucket, tmp_path):
    rest = framed({"observations": [RNG.bytes(1 << 20)]}) * 32
    start = b"".join(framed(features_of(episode)) for episode in PLAYED[7])
    bucket.files[SHARD_7] = gzip.compress(start + rest, compresslevel=0)
    assert_same_episodes(episodes_of(pong(), tmp_path), FIRSTS)
    assert bucket.sent[SHARD_7] < len(rest) / 4


@pytest.mark.parametrize(
    "fault", [403, 404, 429, "drop", "stall", "page", "unlabelled page", "empty", "corrupt"]
)
def test_a_transient_fault_is_survived(bucket, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(download, "STALL_SECONDS", 0.5)
    bucket.faults[SHARD_7], bucket.cut = [fault], 150
    assert_same_episodes(episodes_of(pong(), tmp_path), FIRSTS)
    assert bucket.requests.count((SHARD_7, 0)) + bucket.requests.count((SHARD_7, 150)) >= 2


def test_a_changed_action_is_caught_by_the_records_checksum(bucket, tmp_path):
    records = [features_of(episode) for episode in PLAYED[7]]
    changed = records[1] | {"actions": [(action + 1) % 6 for action in records[1]["actions"]]}
    forged = framed(changed)[:-4] + framed(records[1])[-4:]
    bucket.files[SHARD_7] = gzip.compress(framed(records[0]) + forged)
    with pytest.raises(InputError, match="a record has a wrong checksum"):
        list(episodes_of(pong(), tmp_path))


def test_a_failed_import_keeps_its_shards_and_takes_one_placed_by_hand(bucket, tmp_path):
    """https://github.com/takuseno/d4rl-atari/issues/19
    https://github.com/pytorch/rl/issues/3113
    https://github.com/Toshihiro-Ota/decision-mamba/issues/4
    """
    shard = bucket.files.pop(SHARD_7)
    placed = tmp_path / "atari_episodes_ordered" / SHARD_7
    with pytest.raises(InputError) as error:
        list(episodes_of(pong(), tmp_path))
    for words in ("HTTP 404", f"put it at {placed}", "pong-dopamine"):
        assert words in str(error.value)

    placed.parent.mkdir(parents=True)
    placed.write_bytes(shard[:100])
    with pytest.raises(InputError, match="cannot give its 3 steps: it ends too early"):
        list(episodes_of(pong(), tmp_path))

    placed.write_bytes(shard[:-20])
    bucket.requests.clear()
    assert_same_episodes(episodes_of(pong(), tmp_path), FIRSTS)
    assert [path[11:16] for path, _ in bucket.requests] == [f"{n:05d}" for n in range(8, 50)]
    assert placed.read_bytes() == shard[:-20]


def test_steps_and_run_choose_the_data_and_its_identity(host, tmp_path):
    serve_shards(host, "pong", shards(), run=2)
    assert_same_episodes(episodes_of(pong(run=2), tmp_path), FIRSTS)
    assert len({task.identity(tmp_path) for task in (pong(), pong(151), pong(run=2))}) == 3


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([features_of(e) for e in (A, B, C)], [B, C]),
        ([features_of(padded(e)) for e in (A, B)], [A, B]),
        ([features_of(A) | {"clipped_episode_return": [99.0]}, features_of(B)], [B]),
        ([features_of(blacked_out(A, 1)), features_of(B)], [B]),
        ([features_of(A), features_of(B, ended=False), features_of(C), features_of(D)], [D]),
        ([features_of(A), features_of(B) | {"discounts": [0.0, 0.99, 0.99, 0.99, 0.0]}], [B]),
    ],
    ids=["bare", "padded", "first reward lost", "black frame", "cut in two", "first discount 0"],
)
def test_padding_and_partial_episodes_are_dropped(records, expected):
    assert_same_episodes(read(records, sum(len(e.rewards) for e in expected)), expected)


@pytest.mark.parametrize(("rows", "reward"), [(2, 0), (2, 1), ([2, 3, 4], 0), (-1, 1)])
def test_a_black_screen_is_not_padding(rows, reward):
    game = blacked_out(D, rows, reward=reward)
    assert_same_episodes(read([features_of(A), features_of(game)], 1), [game])


def test_rewards_are_clipped_and_the_last_is_kept():
    raw = B._replace(rewards=np.array([0, 25.0, 0, 1, -3]))
    (episode,) = read([features_of(A), features_of(raw)], 1)
    assert episode.rewards.tolist() == [0, 1, 0, 1, -1]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"actions": [0, 1, 2, 3]}, "lists differ in length"),
        ({"actions": [0, 1, 2, 3, 6]}, "actions outside the game's 0 to 5"),
        ({"actions": [0, 1, 2, 3, -1]}, "actions outside"),
        ({"actions": [0.0] * 5}, "no 'actions' of type int"),
        ({"clipped_episode_return": [99.0]}, "not its 99"),
        ({"clipped_rewards": [float("nan")] * 5}, "NaN"),
        ({"discounts": [1.0, 1.0, 0.0, 1.0, 0.0]}, "goes on after its terminal step"),
        ({"observations": [b"text"] * 5}, "not an 84×84 grey PNG"),
        ({"observations": [png(np.ones((84, 84, 3), np.uint8))] * 5}, "not an 84×84 grey PNG"),
        ({"observations": [png(np.zeros((84, 84), np.uint8))] * 5}, "only black frames"),
    ],
)
def test_what_does_not_fit_is_refused(change, complaint):
    with pytest.raises(InputError, match=f"the shard is not in .*{complaint}"):
        read([features_of(A), features_of(B) | change], 1)


def test_a_shard_without_flagged_ends_is_not_read_to_its_end():
    with pytest.raises(InputError, match="20 successive episodes have no flagged end"):
        read([features_of(A, ended=False)] * 30, 1)


def test_a_shard_with_too_few_steps_is_refused():
    with pytest.raises(InputError, match="has 5 steps in whole episodes, but 6 are needed"):
        read([features_of(A), features_of(B)], 6)


def test_replay_needs_a_game():
    with pytest.raises(ValueError, match="needs an Atari game, not hopper"):
        Task(env="hopper", source=pong().source)
