"""Contrastive losses of latents (B, views, L), where the views of one sample are positives."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import ContrastSettings
from condt.errors import InputError


def _diagonal(size: int, device: torch.device) -> Tensor:
    return torch.eye(size, dtype=torch.bool, device=device)


class SimRCRL(nn.Module):
    """ConDT's loss, for anchors a and their positives p:

    mean over i of -log(exp(a_i·p_i / τ) / Σ_{j≠i} [exp(a_i·a_j / τ) + exp(a_i·p_j / τ)])

    The positive is not in the denominator, so the loss can be negative.
    """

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


def simrcrl(anchors: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """The SimRCRL loss of (B, D) anchors and their positives, both scaled to unit length."""
    if anchors.ndim != 2 or anchors.shape != positives.shape or len(anchors) < 2:
        raise InputError(
            "simrcrl needs two (B, D) tensors of one shape, with B of 2 or more, not "
            f"{tuple(anchors.shape)} and {tuple(positives.shape)}."
        )
    if not temperature > 0:
        raise InputError(f"simrcrl needs a temperature above 0, not {temperature}.")
    latents = torch.stack([anchors, positives], dim=1)
    return SimRCRL(ContrastSettings(temperature=float(temperature)))(latents)


class RCRL(nn.Module):
    """A discriminator of whether two latents share a bucket, after Liu et al. (2021)."""

    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.hidden = nn.Linear(2 * settings.latent, settings.latent)
        self.out = nn.Linear(settings.latent, 1)

    def forward(self, latents: Tensor) -> Tensor:
        anchors, positives = latents.unbind(dim=1)
        # The hidden layer on all B x B concatenated pairs, at the cost of B pairs.
        left, right = self.hidden.weight.chunk(2, dim=1)
        hidden = F.linear(anchors, left, self.hidden.bias)[:, None] + F.linear(positives, right)
        same = self.out(hidden.relu()).squeeze(-1).sigmoid()
        size = len(latents)
        # Equal weight for the two classes, or answering 0 to all would be nearly right.
        others = same.masked_fill(_diagonal(size, same.device), 0)
        return (1 - same.diagonal()).square().mean() + others.square().sum() / (size * (size - 1))


class NTXent(nn.Module):
    """The released code's loss: each pair of views against itself and all other samples."""

    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.temperature = settings.temperature

    def forward(self, latents: Tensor) -> Tensor:
        samples, views, _ = latents.shape
        unit = F.normalize(latents, dim=-1)
        logits = torch.einsum("ivl,jwl->ivjw", unit, unit) / self.temperature
        same_sample = _diagonal(samples, latents.device)[:, None, :, None]
        negatives = logits.masked_fill(same_sample, -torch.inf).logsumexp(dim=(2, 3))  # (B, views)
        within = unit @ unit.mT / self.temperature  # (B, views, views)
        losses = F.softplus(negatives[..., None] - within)
        losses = losses.masked_fill(_diagonal(views, latents.device), 0)
        return losses.sum() / (samples * views * (views - 1))
