"""Random integers that are a function of a seed and the training step.

With no state, they are the same on every device, inside a CUDA graph, and after an interruption.
They are those of SplitMix64 (Steele, Lea and Flood 2014), which can start anywhere in its stream.
"""

from math import prod

import torch
from torch import Tensor


def _signed(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


GAMMA = _signed(0x9E3779B97F4A7C15)
ROUNDS = ((30, _signed(0xBF58476D1CE4E5B9)), (27, _signed(0x94D049BB133111EB)))


class Draws:
    def __init__(self, seed: int, shape: tuple[int, ...], device: torch.device) -> None:
        places = torch.arange(1, prod(shape) + 1, device=device).view(shape)
        self.first, self.stride = seed + GAMMA * places, _signed(GAMMA * prod(shape))

    def __call__(self, step: Tensor) -> Tensor:
        """Integers from 0 to 2^63, of the shape given, for an int64 `step` that broadcasts."""
        bits = self.first + step * self.stride
        for shift, multiplier in ROUNDS:
            bits = (bits ^ _shifted(bits, shift)) * multiplier
        return _shifted(bits ^ _shifted(bits, 31), 1)


def _shifted(bits: Tensor, shift: int) -> Tensor:
    """To the right, as if unsigned."""
    return (bits >> shift) & ((1 << (64 - shift)) - 1)
