"""Exports a store in D4RL's layout, which external baselines already read."""

from pathlib import Path

import h5py
import numpy as np

from condt.data.store import Store
from condt.files import atomic

FORMAT = 1


def export_store(store: Store, path: Path) -> None:
    """An older store, which has no final observations, gives no `next_observations`."""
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
        if store.finals is None or store.has_final is None:
            return
        file["has_next_observation"] = ~last | np.repeat(store.has_final, store.lengths)
        if layout:
            file.create_dataset("final_observations", data=store.finals, **layout)
            file.create_virtual_dataset("next_observations", _next_frames(store, file))
        else:
            following = np.roll(store.observations, -1, axis=0)
            following[last] = store.finals
            file["next_observations"] = following


def _next_frames(store: Store, file: h5py.File) -> h5py.VirtualLayout:
    """A view of the frames that the file already holds, which would otherwise double its size."""
    frames, finals = (
        h5py.VirtualSource(".", name, file[name].shape)  # "." is this file, under any name
        for name in ("observations", "final_observations")
    )
    view = h5py.VirtualLayout(store.observations.shape, np.uint8)
    for episode, (start, length) in enumerate(zip(store.starts, store.lengths, strict=True)):
        last = start + length - 1
        if length > 1:
            view[start:last] = frames[start + 1 : last + 1]
        view[last] = finals[episode]
    return view
