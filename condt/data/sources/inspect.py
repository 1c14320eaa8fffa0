"""The summary of a dataset that no task need name."""

from pathlib import Path
from tempfile import TemporaryDirectory

from condt.data.sources.hdf5 import read_episodes
from condt.data.sources.minari import read_minari
from condt.data.store import MANIFEST, Store, write_store
from condt.spec.environments import ENVIRONMENTS, EnvironmentSpec, environment
from condt.spec.errors import InputError, unknown
from condt.spec.loading.catalogue import Catalogue
from condt.spec.result import DataSummary
from condt.spec.sources import MinariSource


def summarise(path: Path, env_or_task: str | None = None) -> DataSummary:
    """Of a D4RL-layout file, or the folder of a Minari dataset or a store."""
    if (path / MANIFEST).exists():
        return Store(path).summary
    env = _environment(env_or_task.lower()) if env_or_task else None
    if path.is_dir():
        episodes = read_minari(MinariSource(kind="minari", path=path).locate(Path()), env)
    else:
        episodes = read_episodes(path, environment(env) if env else None)
    with TemporaryDirectory() as scratch:
        write_store(store := Path(scratch) / "store", episodes)
        return Store(store).summary


def _environment(name: str) -> EnvironmentSpec:
    known: dict[str, EnvironmentSpec] = {n: task.env for n, task in Catalogue.load().tasks.items()}
    known |= {name: name for name in ENVIRONMENTS}
    if name not in known:
        raise InputError(unknown("environment or task", name, known))
    return known[name]
