"""Compiling losses and samplers with `torch.compile`, which fuses small kernels into fewer."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from condt.models.precision import precision_on

OPTIONS: dict[str, Any] = {
    "fallback_random": True,  # draw the dropout masks that a plain step would draw
    "compile_threads": 1,  # or else every job starts a process for each core
}
# The largest relative error in the loss and in each parameter's gradient. A fused kernel skips
# some of bf16's roundings.
TOLERANCE = {"fp32": 0.01, "bf16": 0.1}
NEGLIGIBLE = 1e-4  # of the largest gradient: a smaller one may be rounding error alone

Loss = Callable[..., Tensor]
Rows = TypeVar("Rows")


def compile_sampler(sampler: Callable[[Tensor], Rows], step: Tensor) -> Callable[[Tensor], Rows]:
    """Raises if compiling fails, or if it changes the rows that are drawn."""
    compiled = torch.compile(sampler, fullgraph=True, dynamic=False, options=OPTIONS)
    later = step + 1000  # step 0 would not test the jump along the random stream
    torch.testing.assert_close(compiled(later), sampler(later), rtol=0, atol=0)
    return compiled


def compile_loss(
    loss: Loss, inputs: tuple[object, ...], parameters: list[Tensor], precision: str
) -> Loss:
    """Raises if compiling fails, or if it changes the loss or the gradients of `inputs`."""
    torch.compiler.assume_constant_result(precision_on)  # it asks the driver, so is not traced
    compiled = torch.compile(loss, fullgraph=True, dynamic=False, options=OPTIONS)
    expected = _loss_and_gradients(loss, inputs, parameters)
    with warnings.catch_warnings(action="ignore"):  # every job would print the compiler's hints
        found = _loss_and_gradients(compiled, inputs, parameters)
    tolerance = TOLERANCE[precision_on(parameters[0].device, precision)]
    floor = NEGLIGIBLE * max(gradient.norm().item() for gradient in expected[1:])
    for ours, plain in zip(found, expected, strict=True):
        if not (ours - plain).norm() <= tolerance * plain.norm() + floor:
            raise ArithmeticError("the compiled loss or its gradients differ from the plain ones")
    return compiled


def _loss_and_gradients(
    loss: Loss, inputs: tuple[object, ...], parameters: list[Tensor]
) -> list[Tensor]:
    """Leaves the random state as it was, so that each call draws the same masks."""
    device = parameters[0].device
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        value = loss(*inputs)
        gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
    torch.cuda.empty_cache()  # the steps run on another stream, which cannot reuse this memory
    return [value.detach(), *gradients]
