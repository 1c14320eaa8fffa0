import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """Real D4RL episodes and expert policies. They are other people's, so none is committed."""
    folder = Path(os.environ.get("CONDT_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        absent = pytest.fail if os.environ.get("CONDT_REQUIRE_TEST_DATA") else pytest.skip
        absent(f"no reference data in {folder}; set CONDT_TEST_DATA to its folder")
    return folder


def pytest_configure():
    # No test may reach a real host or a developer's own D4RL cache.
    os.environ |= {
        "CONDT_D4RL_MIRRORS": "http://127.0.0.1:1/{file}",
        "CONDT_SLICE_MIRRORS": "http://127.0.0.1:1/{file}",
        "CONDT_RLU_MIRRORS": "http://127.0.0.1:1/{file}",
        "D4RL_DATASET_DIR": os.devnull,
        "OMP_NUM_THREADS": "1",
    }
