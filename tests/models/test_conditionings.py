import torch
from scipy.stats import ks_2samp, ortho_group

from condt.models.conditionings import householder_products
from condt.models.parts import seeded
from tests.builders import lively_model


def draw(centres, size):
    with seeded("test"):
        return householder_products(torch.tensor(centres), 1.0, size)


def test_rotations_are_orthogonal():
    matrices = draw([-3.0, 0.0, 12.0, 14000.0], 32)
    torch.testing.assert_close(matrices @ matrices.mT, torch.eye(32).expand(4, -1, -1))


def test_a_centre_of_zero_draws_as_scipy_does():
    ours = draw([0.0] * 2000, 4)
    theirs = torch.tensor(ortho_group.rvs(4, size=2000, random_state=0))
    for statistic in (
        lambda m: m[:, 0, 0],
        lambda m: m[:, 1, 3],
        lambda m: m.diagonal(0, 1, 2).sum(1),
    ):
        assert ks_2samp(statistic(ours), statistic(theirs)).pvalue > 0.01


def test_high_buckets_resemble_their_neighbours_and_low_ones_do_not():
    low, next_low, high, next_high = draw([0.05, 0.15, 11.85, 11.95], 64)
    assert abs((low * next_low).sum() / 64) < 0.1
    assert (high * next_high).sum() / 64 > 0.9


def test_rotation_uses_the_bucket_of_the_unscaled_return():
    model = lively_model("dt-rot", rotation={"top": 100})  # buckets of 25, at a return scale of 10
    returns = torch.tensor([-5.0, 24.0, 26.0, 99.0, 500.0])
    states, actions = torch.randn(2, 5, 16)
    tokens = torch.stack(model.condition(returns, states, actions), dim=1)
    for row, bucket in enumerate([0, 0, 1, 3, 3]):
        matrix = model.conditioning.matrices[bucket]
        expected = torch.stack([matrix @ states[row], matrix @ actions[row]])
        torch.testing.assert_close(tokens[row], expected)


def test_rotation_in_training_has_the_plain_values_and_gradients_after_loading_too():
    rotation = lively_model("dt-rot").conditioning
    returns, pulls = torch.linspace(0, 4, 15).view(3, 5, 1), torch.randn(2, 3, 5, 16)
    embeddings = torch.randn(2, 3, 5, 16, requires_grad=True)
    for _ in range(2):
        found = torch.stack(rotation(returns, *embeddings))
        torch.testing.assert_close(found, torch.stack(rotation(returns, *embeddings.detach())))
        # A rotation's gradient is its inverse, so rotating that gives back the pull.
        (gradient,) = torch.autograd.grad(found, embeddings, pulls)
        torch.testing.assert_close(torch.stack(rotation(returns, *gradient)), pulls)
        rotation.state_dict()["matrices"].copy_(rotation.matrices.flip(0))  # as resuming does


def test_product_gates_both_embeddings_by_a_leaky_line_of_the_return():
    model = lively_model("dt-prod", model={"width": 2})
    model.conditioning.embed.load_state_dict(
        {"weight": torch.tensor([[2.0], [-1.0]]), "bias": torch.tensor([1.0, 1.0])}
    )
    tokens = model.condition(torch.tensor(30.0), torch.tensor([1.0, 2.0]), torch.tensor([3.0, 4.0]))
    # g / 10 is 3, so the gate is (7, 0.01 x -2).
    torch.testing.assert_close(torch.stack(tokens), torch.tensor([[7.0, -0.04], [21.0, -0.08]]))
