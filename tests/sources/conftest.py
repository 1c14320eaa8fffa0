import pytest

from condt.data.sources import download
from support.loopback import Host


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that a download would have slept."""
    slept = []
    monkeypatch.setattr(download, "sleep", slept.append)
    return slept


@pytest.fixture
def host(monkeypatch, tmp_path, pauses):
    """The only dataset host, with an empty D4RL cache beside it."""
    with Host() as host:
        for name, value in host.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path / "d4rl-cache"))
        yield host
