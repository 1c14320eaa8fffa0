"""Auxiliary losses. Each takes latents (B, views, L), where the views in a line are positives."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import ContrastSettings
from condt.errors import InputError


def simrcrl(anchors: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """The SimRCRL loss of (B, D) anchors and their positives, both scaled to unit length.

    mean over i of -log(exp(a_i·p_i / τ) / Σ_{j≠i} [exp(a_i·a_j / τ) + exp(a_i·p_j / τ)])

    The positive is not in the denominator, so the loss can be negative.
    """
    if anchors.ndim != 2 or anchors.shape != positives.shape or len(anchors) < 2:
        raise InputError(
            "simrcrl needs two (B, D) tensors of one shape, with B of 2 or more, not "
            f"{tuple(anchors.shape)} and {tuple(positives.shape)}."
        )
    if not temperature > 0:
        raise InputError(f"simrcrl needs a temperature above 0, not {temperature}.")
    latents = torch.stack([anchors, positives], dim=1)
    return SimRCRL(ContrastSettings(temperature=float(temperature)))(latents)


def _diagonal(size: int, device: torch.device) -> Tensor:
    return torch.eye(size, dtype=torch.bool, device=device)


class SimRCRL(nn.Module):
    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, latents: Tensor) -> Tensor:
        if self.settings.unit_length:
            latents = F.normalize(latents, dim=-1)
        anchors, positives = latents.unbind(dim=1)
        scaled = anchors / self.settings.temperature
        across = scaled @ positives.T  # [i, j] is a_i·p_j / τ
        other = scaled @ anchors.T if self.settings.denominator == "poster" else across.T
        own = _diagonal(len(latents), latents.device)
        negatives = torch.stack([other, across]).masked_fill(own, -torch.inf)
        return (negatives.logsumexp(dim=(0, 2)) - across.diagonal()).mean()


class RCRL(nn.Module):
    """A discriminator of whether two latents share a bucket, after Liu et al. (2021)."""

    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.hidden = nn.Linear(2 * settings.latent, settings.latent)
        self.out = nn.Linear(settings.latent, 1)

    def forward(self, latents: Tensor) -> Tensor:
        anchors, positives = latents.unbind(dim=1)
        # The hidden layer on all B x B joined pairs, at the cost of B.
        left, right = self.hidden.weight.chunk(2, dim=1)
        hidden = F.linear(anchors, left, self.hidden.bias)[:, None] + F.linear(positives, right)
        same = self.out(hidden.relu()).squeeze(-1).sigmoid()
        size = len(latents)
        # Equal weight for the two classes, or answering 0 to all would be nearly right.
        others = same.masked_fill(_diagonal(size, same.device), 0)
        return (1 - same.diagonal()).square().mean() + others.square().sum() / (size * (size - 1))


class NTXent(nn.Module):
    """The released code's loss: each pair in a line against all other lines, and against itself."""

    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.temperature = settings.temperature

    def forward(self, latents: Tensor) -> Tensor:
        lines, views, _ = latents.shape
        unit = F.normalize(latents, dim=-1)
        logits = torch.einsum("ivl,jwl->ivjw", unit, unit) / self.temperature
        same_line = _diagonal(lines, latents.device)[:, None, :, None]
        negatives = logits.masked_fill(same_line, -torch.inf).logsumexp(dim=(2, 3))  # (B, views)
        within = unit @ unit.mT / self.temperature  # (B, views, views)
        losses = F.softplus(negatives[..., None] - within)
        losses = losses.masked_fill(_diagonal(views, latents.device), 0)
        return losses.sum() / (lines * views * (views - 1))


LOSSES = {"simrcrl": SimRCRL, "rcrl": RCRL, "ntxent": NTXent}
