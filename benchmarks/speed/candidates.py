"""Ways to speed up DT's step on a GPU. Of these, the trainer has only `compiled`."""

from collections.abc import Callable
from copy import copy
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.speed.ours import prepare, steps_of
from benchmarks.speed.workload import Round, Workload
from condt.models.precision import autocast, precision_on
from condt.training.trainer import Phase, Trainer


def tune_cudnn(trainer: Trainer) -> None:
    torch.backends.cudnn.benchmark = True


def space_to_depth(trainer: Trainer) -> None:
    """The first convolution, 8×8 on 4 channels of 84×84, as a 2×2 one on 64 channels of 21×21."""
    first = trainer.model.encode_states.layers[0]
    side = first.stride[0]

    def blocks_as_channels(images: Tensor) -> Tensor:
        """(N, C, H, W) to (N, side² C, H / side, W / side), with the channels last in memory."""
        blocks = images.permute(0, 2, 3, 1).unflatten(2, (-1, side)).unflatten(1, (-1, side))
        return blocks.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)

    def convolve(pixels: Tensor) -> Tensor:
        return F.conv2d(blocks_as_channels(pixels), blocks_as_channels(first.weight), first.bias)

    first.forward = convolve


def frames_in_one_pass(trainer: Trainer) -> None:
    """One compiled kernel gathers, masks and scales the frames for the encoder."""
    encoder = trainer.model.encode_states
    bf16 = precision_on(trainer.model.device, encoder.precision) == "bf16"
    gather = copy(trainer.table)._frame_stacks

    @torch.compile(fullgraph=True, dynamic=False)
    def pixels(rows: Tensor, times: Tensor) -> Tensor:
        scaled = gather(rows, times).movedim(-3, -1) / 255
        return scaled.to(torch.bfloat16 if bf16 else torch.float32).contiguous()

    def encode(stacks: Tensor) -> Tensor:
        with autocast(stacks.device, encoder.precision):
            states = encoder.layers(stacks.flatten(0, -4).permute(0, 3, 1, 2))
        return states.float().unflatten(0, stacks.shape[:-3])

    trainer.table._frame_stacks = pixels
    encoder.forward = encode


Change = Callable[[Trainer], None]
EVERY_CHANGE = [tune_cudnn, space_to_depth, frames_in_one_pass]
# The changes, and whether the losses are compiled.
CANDIDATES: dict[str, tuple[list[Change], bool]] = {
    "compiled": ([], True),
    "cudnn.benchmark": ([tune_cudnn], False),
    "space to depth": ([space_to_depth], False),
    "frames in one pass": ([frames_in_one_pass], False),
    "all but compiled": (EVERY_CHANGE, False),
    "all": (EVERY_CHANGE, True),
}


def changed_phase(trainer: Trainer, candidate: str) -> Phase:
    changes, compiled = CANDIDATES[candidate]
    for change in changes:
        change(trainer)
    phase = trainer.main_phase()
    rows, _ = phase.windows(phase.step)
    phase.table[rows]  # so that compiling the frames' pass counts as start-up
    if compiled:
        phase.compile()
    return phase


def training(candidate: str, workload: Workload, device: torch.device, precision: str) -> Round:
    trainer = Trainer(*prepare(workload, "dt", precision), device)
    return steps_of(changed_phase(trainer, candidate), workload.updates)


WORK = {candidate: partial(training, candidate) for candidate in CANDIDATES}
