"""Files that d3rlpy 1.1.1 and 2.8.1 wrote; conformance/d3rlpy_files.py makes them again."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from condt.data.commands import summarise
from condt.errors import InputError
from support.d3rlpy import FILES, assert_read_as_d3rlpy_does

FIXTURES = Path(__file__).parent / "fixtures" / "d3rlpy"


@pytest.mark.parametrize("name", FILES)
def test_episodes_are_those_that_d3rlpy_reads(name, caplog):
    assert_read_as_d3rlpy_does(FIXTURES, name)
    assert not caplog.text


def changed(folder, name, key, value):
    with h5py.File(path := Path(shutil.copy(FIXTURES / name, folder)), "a") as file:
        del file[key]
        if value is not None:
            file[key] = value
    return path


def test_a_file_from_before_version_1_has_its_rewards_a_row_late(tmp_path):
    path = changed(tmp_path, "cartpole-1.h5", "version", None)
    with pytest.raises(InputError, match="suggest the layout late_rewards"):
        summarise(path)
    with h5py.File(path, "a") as file:
        file["rewards"][np.append(0, np.flatnonzero(file["episode_terminals"])[:-1] + 1)] = 0
    assert (summarise(path).steps, summarise(path).return_mean) == (58, 58 / 5)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("num_episodes", 4, "more than the 4 episodes"),
        ("num_episodes", 6, "episode 5 lacks observations_5"),
        ("terminated_2", None, "lacks the number 'terminated_2'"),
        ("rewards_1", np.ones(3), "episode 1: .*lengths are"),
        ("actions_0", h5py.ExternalLink("other.h5", "actions_0"), "link to another file"),
    ],
)
def test_a_faulty_file_of_version_2_is_refused(tmp_path, key, value, cause):
    with pytest.raises(InputError, match=cause):
        summarise(changed(tmp_path, "cartpole-2.h5", key, value))


def test_version_2_takes_no_choice_of_ends():
    with pytest.raises(InputError, match="Remove 'ends'"):
        summarise(FIXTURES / "cartpole-2.h5", ends="terminals")
