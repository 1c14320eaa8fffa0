import numpy as np
import pytest

from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.data.sources import episodes_of
from condt.errors import InputError
from support.loopback import assert_same_episodes, d4rl_file, made_up_episode, serve_d4rl

# An episode's length tells its file and its place there.
RNG = np.random.default_rng(0)
CLONED = [made_up_episode("pen", steps, RNG) for steps in range(1, 41)]
EXPERT = [made_up_episode("pen", steps, RNG) for steps in range(41, 61)]


def mixture(host, cloned=15, expert=5, seed=0):
    parts = [
        {"source": serve_d4rl(host, "cloned", d4rl_file(CLONED)), "episodes": cloned},
        {"source": serve_d4rl(host, "expert", d4rl_file(EXPERT)), "episodes": expert},
    ]
    return Task(env="pen", source={"kind": "mixture", "parts": parts, "seed": seed})


def lengths(task, folder):
    return [len(episode.rewards) for episode in episodes_of(task, folder)]


def test_each_file_gives_its_count_of_different_whole_episodes(host, tmp_path):
    drawn = lengths(mixture(host), tmp_path)
    assert len(set(drawn)) == 20
    assert [steps > 40 for steps in drawn] == [False] * 15 + [True] * 5
    expected = [(CLONED + EXPERT)[steps - 1] for steps in drawn]
    assert_same_episodes(episodes_of(mixture(host), tmp_path), expected)


def test_the_draw_is_even_over_seeds(host, tmp_path):
    draws = [steps for seed in range(40) for steps in lengths(mixture(host, seed=seed), tmp_path)]
    counts = np.bincount(draws, minlength=41)[1:41]  # each is binomial: 15 ± 3.1
    assert counts.min() >= 3
    assert counts.max() <= 27


def test_counts_and_seed_are_part_of_the_identity(host, tmp_path):
    tasks = [
        mixture(host),
        mixture(host, cloned=16),
        mixture(host, expert=6),
        mixture(host, seed=1),
    ]
    assert len({task.identity(tmp_path) for task in tasks}) == 4


def test_too_few_episodes_are_refused(host, tmp_path):
    with pytest.raises(InputError, match="takes 21 episodes of expert, which has 20"):
        lengths(mixture(host, expert=21), tmp_path)


@pytest.mark.parametrize("env", ["pen", "hammer", "relocate"])
def test_the_papers_mixtures(env):
    task = Catalogue.load().tasks[f"{env}-mixture"]
    parts = [(part.source.dataset, part.episodes) for part in task.source.parts]
    assert (task.env, parts) == (env, [(f"{env}-cloned-v0", 3750), (f"{env}-expert-v0", 1250)])
