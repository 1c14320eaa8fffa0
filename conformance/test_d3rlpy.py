"""Our reader against d3rlpy's own, versions 1 and 2, on files that they write."""

import subprocess
import sys

import pytest

from support.d3rlpy import FILES, assert_read_as_d3rlpy_does


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d3rlpy")
    for python in (".venv-d3rlpy1/bin/python", sys.executable):
        subprocess.run([python, "conformance/d3rlpy_files.py", folder, "200"], check=True)
    return folder


@pytest.mark.parametrize("name", FILES)
def test_episodes_match(folder, name):
    assert_read_as_d3rlpy_does(folder, name)
