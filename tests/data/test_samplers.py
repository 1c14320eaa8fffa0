from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from condt.config.settings import ContrastSettings
from condt.data.samplers import BucketPairs, UniformStarts, WindowSampler, WindowViews, bucket_of
from condt.data.steps import StepTable
from condt.data.store import Episode
from condt.errors import InputError
from tests.builders import make_store, random_episodes

STEP = torch.tensor(1)


def table_with_returns(tmp_path, returns):
    episodes = [Episode(np.zeros((1, 2)), np.zeros((1, 1)), np.array([g])) for g in returns]
    return StepTable(make_store(tmp_path / "store", episodes))


def test_windows_start_anywhere_and_stop_at_their_episodes_end(tmp_path):
    table = StepTable(make_store(tmp_path / "store", random_episodes(lengths=(4, 1, 2))))
    rows, real = WindowSampler(table, 7000, 3, 0, UniformStarts(table, 3, "step"))(STEP)
    seen = Counter(tuple(row[mask].tolist()) for row, mask in zip(rows, real, strict=True))
    assert set(seen) == {(0, 1, 2), (1, 2, 3), (2, 3), (3,), (4,), (5, 6), (6,)}
    assert chisquare(list(seen.values())).pvalue > 0.01


@pytest.mark.parametrize(
    ("kind", "chances"),
    [
        ("fitted", {0: 1, 1: 1, 2: 3, 5: 1, 6: 3}),  # of 9 steps; row 5 is an episode of one
        ("episode", {0: 1, 1: 1, 2: 1, 6: 3}),  # half to each episode of more than two steps
    ],
)
def test_the_authors_windows_start_where_theirs_do(tmp_path, kind, chances):
    table = StepTable(make_store(tmp_path / "store", random_episodes(lengths=(5, 1, 3))))
    rows, _ = WindowSampler(table, 9000, 3, 0, UniformStarts(table, 3, kind, margin=2))(STEP)
    seen = Counter(rows[:, 0].tolist())
    assert set(seen) == set(chances)
    expected = [9000 * chance / sum(chances.values()) for chance in chances.values()]
    assert chisquare([seen[start] for start in chances], expected).pvalue > 0.01


def test_windows_by_episode_need_one_that_is_long_enough(tmp_path):
    with pytest.raises(InputError, match="more than 3 steps"):
        UniformStarts(table_with_returns(tmp_path, [1, 2]), 3, "episode", margin=3)


def test_buckets_have_equal_width_and_catch_what_lies_outside():
    returns = torch.tensor([-99.0, -10, -0.1, 0, 19.9, 20, 30, 99])
    assert bucket_of(returns, -10, 30, 4).tolist() == [0, 0, 0, 1, 2, 3, 3, 3]


def test_pairs_are_two_different_steps_from_each_of_different_buckets(tmp_path):
    # Five buckets of width 10 from -20. One is empty, and one holds a single step.
    table = table_with_returns(tmp_path, [25, -20, 1, 30, -15, 2, 11, 3])
    sampler = BucketPairs(table, batch=2, buckets=5, seed=0)
    batches = [sampler(step).tolist() for step in torch.arange(900)]
    assert all(len(batch) == 2 for batch in batches)
    buckets = [{1, 4}, {2, 5, 7}, {0, 3}]
    for batch in batches:
        assert all(sum(set(pair) <= bucket for pair in batch) <= 1 for bucket in buckets)
    seen = Counter(tuple(pair) for batch in batches for pair in batch)
    chance = {(a, p): 1 / (len(b) * (len(b) - 1)) for b in buckets for a in b for p in b - {a}}
    assert set(seen) == set(chance)
    assert chisquare([seen[pair] for pair in chance], [600 * c for c in chance.values()])[1] > 0.01


def test_with_few_buckets_all_are_used(tmp_path):
    table = table_with_returns(tmp_path, [0, 0, 5, 5, 9, 9])
    assert sorted(BucketPairs(table, 64, 128, seed=0)(STEP).flatten().tolist()) == list(range(6))


@pytest.mark.parametrize("returns", [[3, 3, 3, 3], [0, 0, 9]])
def test_with_one_usable_bucket_the_loss_is_refused(tmp_path, returns):
    with pytest.raises(InputError, match="needs two return buckets"):
        BucketPairs(table_with_returns(tmp_path, returns), 64, 128, seed=0)


def test_released_positives_are_real_steps_of_one_window(tmp_path):
    table = StepTable(make_store(tmp_path / "store", random_episodes(lengths=(4, 2))))
    rows = WindowViews(table, ContrastSettings(batch=3000, views=3), length=3, seed=0)(STEP)
    seen = {frozenset(line) for line in rows.tolist()}
    assert {line for line in seen if len(line) == 3} == {frozenset({0, 1, 2}), frozenset({1, 2, 3})}
    assert all(line <= {0, 1, 2, 3} or line <= {4, 5} for line in seen)
    # Row 5 fills the window that starts there and half of the one before. Drawing padding, which
    # repeats it, would raise that half to two thirds.
    assert (rows[rows >= 4] == 5).float().mean() == pytest.approx(0.75, abs=0.03)
