"""The similarity of embeddings within and across bins of return-to-go."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from condt.data.samplers import bucket_of
from condt.data.steps import StepTable
from condt.models.model import DecisionTransformer
from condt.runs.result import Embedding, Probe

BINS = 10
STEPS_PER_BIN = 100
POINTS_PER_BIN = 20


@torch.no_grad()
def probe(
    trained: DecisionTransformer, untrained: DecisionTransformer, table: StepTable, seed: int
) -> Probe:
    low, high = trained.layout.lowest_return, trained.layout.highest_return
    membership = bucket_of(table.returns, low, high, BINS)
    shuffled = torch.randperm(len(table), generator=torch.Generator().manual_seed(seed))
    shuffled_bins = membership[shuffled]
    rows = [shuffled[shuffled_bins == index][:STEPS_PER_BIN] for index in range(BINS)]

    def embedding(model: DecisionTransformer) -> Embedding:
        vectors = model.embed(table[torch.cat(rows)].to(model.device)).cpu()
        by_bin = F.normalize(vectors.double(), dim=-1).split([len(part) for part in rows])
        points = principal_components(torch.cat([part[:POINTS_PER_BIN] for part in by_bin]))
        return Embedding(similarity=similarity(by_bin), points=points.round(decimals=3).tolist())

    return Probe(
        edges=np.linspace(low, high, BINS + 1).tolist(),
        point_bins=[index for index, part in enumerate(rows) for _ in part[:POINTS_PER_BIN]],
        trained=embedding(trained),
        untrained=embedding(untrained),
    )


def similarity(bins: tuple[Tensor, ...]) -> list[list[float | None]]:
    """Mean dot product between the (N_i, D) vectors of every two bins, leaving out self-pairs."""

    def mean(first: Tensor, second: Tensor) -> float | None:
        products = first @ second.T
        if first is second:
            products = products[~torch.eye(len(first), dtype=torch.bool)]
        return round(products.mean().item(), 5) if products.numel() else None

    return [[mean(first, second) for second in bins] for first in bins]


def principal_components(vectors: Tensor) -> Tensor:
    """(N, D) to (N, 2)."""
    centred = vectors - vectors.mean(dim=0)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors
    return centred @ axes[:, [-1, -2]]
