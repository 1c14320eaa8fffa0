"""Exports a store in D4RL's layout, which external baselines already read."""

from pathlib import Path

import h5py
import numpy as np

from condt.data.store import Store
from condt.files import atomic

FORMAT = 1


def export_store(store: Store, path: Path) -> None:
    last = store.remaining == 1
    terminated = np.repeat(store.terminated, store.lengths)
    # Frames compress well, and a chunk for each keeps any one quick to read.
    frames = {"compression": "gzip", "chunks": (1, *store.observations.shape[1:])}
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs["format"] = FORMAT
        layout = frames if store.observations.ndim == 3 else {}
        file.create_dataset("observations", data=store.observations, **layout)
        file["actions"], file["rewards"] = store.actions, store.rewards
        file["terminals"], file["timeouts"] = last & terminated, last & ~terminated
