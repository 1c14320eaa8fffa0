"""The command that serves users' rules. Heavy imports wait until it is called."""

from pathlib import Path


def export(store: Path, file: Path) -> None:
    """Write a store as the HDF5 file that baseline rules read."""
    from condt.baselines.export import export_store
    from condt.data.store import Store

    export_store(Store.in_cache(store), file)
