"""Have TorchRL collect steps and save them, beside the episodes that it splits them into.

It needs torchrl 0.15, h5py and gymnasium. This renews the tests' fixtures:

    python conformance/torchrl_files.py tests/sources/fixtures/torchrl
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torchrl.collectors import Collector
from torchrl.collectors.utils import split_trajectories
from torchrl.envs import Compose, GymEnv, InitTracker, StepCounter, TransformedEnv

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    env = TransformedEnv(GymEnv("CartPole-v1"), Compose(StepCounter(20), InitTracker()))
    env.set_seed(0)
    torch.manual_seed(0)
    [steps] = Collector(env, frames_per_batch=120, total_frames=120)
    steps.to_h5(str(folder / "cartpole.h5"))
    np.savez_compressed(folder / "cartpole.npz", **steps.flatten_keys().numpy())

    episodes = [one[one["collector", "mask"]] for one in split_trajectories(steps)]
    finished = [one for one in episodes if one["next", "done"][-1]]
    np.savez_compressed(
        folder / "expected.npz",
        lengths=[len(one) for one in finished],
        terminated=[bool(one["next", "terminated"][-1]) for one in finished],
        actions=torch.cat([one["action"].argmax(-1) for one in finished]),
        finals=torch.stack([one["next", "observation"][-1] for one in finished]),
    )
