"""Whether embeddings keep the state. Under the product, the return alone can satisfy the loss."""

import torch
from torch import Tensor

from condt.data.steps import StepTable
from condt.models.model import DecisionTransformer, seeded
from condt.training.log import Diverged

SAMPLE = 512


def effective_rank(vectors: Tensor) -> float:
    """Of (N, D) vectors about their mean, after Roy and Vetterli (2007). 0 if all are equal."""
    spectrum = torch.linalg.svdvals((vectors - vectors.mean(dim=0)).double())
    if not spectrum.any():
        return 0.0
    return torch.special.entr(spectrum / spectrum.sum()).sum().exp().item()


@torch.no_grad()
def state_rank(model: DecisionTransformer, table: StepTable, seed: int) -> float:
    with seeded(seed):
        rows = torch.randint(len(table), (SAMPLE,)).to(table.device)
    states = model.eval().tokens(table[rows].to(model.device))[-2].cpu()
    model.train()
    if not states.isfinite().all():
        raise Diverged("the embeddings are not finite")
    return effective_rank(states)
