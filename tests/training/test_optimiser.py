import copy

import pytest
import torch
from torch import nn

from condt.config.settings import TrainingSettings
from condt.training.optimiser import Optimiser, lr_at


def test_the_gym_learning_rate_warms_up_linearly_and_stays():
    rates = [lr_at(step, TrainingSettings()) for step in (1, 5000, 10_000, 55_000, 100_000)]
    assert rates == pytest.approx([1e-8, 5e-5, 1e-4, 1e-4, 1e-4])


def test_the_cosine_falls_once_to_its_floor():
    settings = TrainingSettings(steps=110, warmup_steps=10, rate=1, final_rate_share=0.1)
    assert [lr_at(step, settings) for step in (10, 60, 110)] == pytest.approx([1, 0.55, 0.1])


@pytest.mark.parametrize("decayed", ["all", "matrices"])
@pytest.mark.parametrize("clip", [0.25, 1e3])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_updates_equal_those_of_torchs_adamw(decayed, clip, as_on_a_gpu, monkeypatch):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 1))
    theirs, unreached = copy.deepcopy(ours), nn.Linear(1, 1)
    before = unreached.weight.clone()
    settings = TrainingSettings(weight_decay=0.5, decayed=decayed, betas=(0.8, 0.9), clip=clip)
    optimiser = Optimiser({ours: 1.0, ours[0]: 3.0, unreached: 2.0}, settings)
    if as_on_a_gpu:
        monkeypatch.setattr(torch.Tensor, "is_cpu", False)

    rest = 0.5 if decayed == "all" else 0.0
    groups = [
        {"params": [theirs[0].weight], "lr": 0.03, "weight_decay": rest},
        {"params": [theirs[1].weight, theirs[3].weight], "weight_decay": 0.5},
        {"params": [theirs[1].bias, *theirs[2].parameters(), theirs[3].bias], "weight_decay": rest},
    ]
    reference = torch.optim.AdamW(groups, lr=0.01, betas=(0.8, 0.9))
    for step in range(5):
        inputs = torch.tensor([step, 4 - step])
        ours(inputs).square().sum().backward()
        optimiser.update(lr=torch.tensor(0.01))
        reference.zero_grad()
        theirs(inputs).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert torch.equal(unreached.weight, before)
    # The weights hardly depend on the gradients' scale, but Adam's state does.
    for our, their in zip(ours.parameters(), theirs.parameters(), strict=True):
        found = [optimiser.exp_avg[our], optimiser.exp_avg_sq[our], optimiser.steps[our]]
        expected = [reference.state[their][key] for key in ("exp_avg", "exp_avg_sq", "step")]
        torch.testing.assert_close(found, expected)


def test_a_gradient_that_is_not_a_number_spoils_every_weight():
    layer = nn.Linear(1, 1)
    layer.weight.grad, layer.bias.grad = torch.ones(1, 1), torch.tensor([torch.nan])
    Optimiser({layer: 1.0}, TrainingSettings()).update(torch.tensor(0.01))
    assert layer.weight.isnan().all()
