"""The MLP and the training loop of the baselines that only imitate."""

from collections.abc import Callable

import numpy as np
import torch
from shared.job import DEVICE, Data
from torch import Tensor, nn

LOG_EVERY = 1000


def episodes(data: Data) -> list[np.ndarray]:
    """The rows of each episode."""
    ends = np.flatnonzero(data["terminals"] | data["timeouts"]) + 1
    return np.split(np.arange(len(data["rewards"])), ends[:-1])


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


def fit(
    model: nn.Module,
    loss_of: Callable[..., Tensor],
    columns: list[np.ndarray],
    steps: int,
    batch_size: int,
    lr: float,
) -> None:
    """Adam on uniformly drawn rows. `loss_of` gets a batch of each column."""
    model.to(DEVICE)
    tensors = [torch.as_tensor(column, dtype=torch.float32, device=DEVICE) for column in columns]
    optimiser = torch.optim.Adam(model.parameters(), lr, fused=True)
    for step in range(1, steps + 1):
        rows = torch.randint(len(tensors[0]), (batch_size,), device=DEVICE)
        loss = loss_of(*(tensor[rows] for tensor in tensors))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % LOG_EVERY == 0 or step == steps:
            print(f"Step {step:,} of {steps:,}: loss {loss.item():.4g}", flush=True)
