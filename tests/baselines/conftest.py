from contextlib import chdir

import pytest


@pytest.fixture
def folder(tmp_path):
    """An empty working folder."""
    with chdir(tmp_path):
        yield tmp_path
