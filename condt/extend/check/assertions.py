"""What every check uses."""

import torch
from torch import Tensor

TOLERANCE = 1e-4


class Broken(Exception):
    """A check failed. The message says what to mend."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Broken(fault)


def close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, atol=TOLERANCE, rtol=TOLERANCE)


def require_tensor(name: str, given: object, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    found = f"{given.dtype} {tuple(given.shape)}" if isinstance(given, Tensor) else type(given)
    wanted = f"{dtype} {tuple(shape)}"
    require(found == wanted, f"{name} gives {found}, not {wanted}.")
