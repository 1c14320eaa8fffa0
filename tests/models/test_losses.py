from itertools import permutations
from math import exp, log
from statistics import fmean

import pytest
import torch
from torch.nn.functional import normalize

import condt
from condt.config.settings import ContrastSettings
from condt.models.losses import RCRL, NTXent, SimRCRL


def latents(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def double_loop(a, p, tau, transcription=False):
    losses = []
    for i in range(len(a)):
        denominator = 0
        for j in range(len(a)):
            if j != i:
                first = a[j] @ p[i] if transcription else a[i] @ a[j]
                denominator += exp(first / tau) + exp(a[i] @ p[j] / tau)
        losses.append(-log(exp(a[i] @ p[i] / tau) / denominator))
    return fmean(losses)


def test_simrcrl_of_the_identity_is_the_worked_value():
    assert condt.simrcrl(torch.eye(2), torch.eye(2), 1).item() == pytest.approx(log(2) - 1)


@pytest.mark.parametrize(("size", "tau"), [(2, 1.0), (7, 0.1), (16, 0.02)])
def test_simrcrl_equals_a_double_loop(size, tau):
    a, p = latents(2, size, 5)
    expected = double_loop(normalize(a), normalize(p), tau)
    assert condt.simrcrl(a, p, tau).item() == pytest.approx(expected, abs=1e-10)


def test_simrcrl_settings_give_the_other_readings():
    settings = ContrastSettings(temperature=2, unit_length=False, denominator="transcription")
    pairs = latents(6, 2, 5)
    expected = double_loop(pairs[:, 0], pairs[:, 1], 2, transcription=True)
    assert SimRCRL(settings)(pairs).item() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("anchors", "positives", "tau"), [((1, 4), (1, 4), 1), ((3, 4), (2, 4), 1), ((3, 4), (3, 4), 0)]
)
def test_simrcrl_refuses_what_has_no_value(anchors, positives, tau):
    with pytest.raises(ValueError, match="simrcrl needs"):
        condt.simrcrl(latents(*anchors), latents(*positives), tau)


def test_rcrl_is_the_squared_error_of_an_mlp_on_joined_latents():
    loss, pairs = RCRL(ContrastSettings(latent=5)).double(), latents(4, 2, 5)

    def same(i, j):
        return loss.out(loss.hidden(torch.cat([pairs[i, 0], pairs[j, 1]])).relu()).sigmoid().item()

    matching = fmean((1 - same(i, i)) ** 2 for i in range(4))
    others = fmean(same(i, j) ** 2 for i, j in permutations(range(4), 2))
    assert loss(pairs).item() == pytest.approx(matching + others)


def test_ntxent_equals_loops_over_every_pair_of_a_window():
    views = latents(4, 3, 5)
    z = normalize(views, dim=-1)
    terms = []
    for i in range(4):
        for v, w in permutations(range(3), 2):
            positive = exp(z[i, v] @ z[i, w] / 0.1)
            rest = sum(exp(z[i, v] @ other / 0.1) for j in range(4) if j != i for other in z[j])
            terms.append(-log(positive / (positive + rest)))
    assert NTXent(ContrastSettings())(views).item() == pytest.approx(fmean(terms))
