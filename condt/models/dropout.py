"""Dropout with cheaper masks. On a CPU, torch's take a third of a training step."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

LEVELS = 1 << 16  # so a dropout rate of 0.1 becomes 0.100006


def dropout(x: Tensor, p: float) -> Tensor:
    """Like `F.dropout`, it draws on torch's default generator alone."""
    if not p or not x.is_cpu:
        return F.dropout(x, p)
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(x.numel() // 4 + 1)
    dropped = min(round(p * LEVELS), LEVELS - 1)
    kept = bits.view(np.uint16)[: x.numel()] >= dropped
    mask = torch.from_numpy(kept.view(np.uint8)).to(x.dtype).view(x.shape)
    return x * mask.mul_(LEVELS / (LEVELS - dropped))
