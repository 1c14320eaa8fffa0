import pytest
import torch

from condt.data.steps import Steps
from condt.models.heads import DiscreteHead
from condt.models.model import DecisionTransformer
from tests.builders import SIX, lively_model, make_run, make_store, random_episodes, random_windows

every_model = pytest.mark.parametrize(
    ("method", "env"),
    [(method, env) for method in [*SIX, "condt-released"] for env in ("hopper", "pong")],
)


def changed(windows, other, fields, steps):
    copies = {field: getattr(windows, field).clone() for field in fields}
    for field, tensor in copies.items():
        tensor[:, steps] = getattr(other, field)[:, steps]
    return windows._replace(**copies)


@every_model
def test_a_prediction_ignores_the_future_and_its_own_action(method, env):
    model = lively_model(method, env)
    windows, other = random_windows(model), random_windows(model, seed=1)
    altered = changed(changed(windows, other, Steps._fields, [2, 3]), other, ["actions"], [1])
    assert torch.equal(model(windows)[:, :2], model(altered)[:, :2])


@every_model
@pytest.mark.parametrize(
    ("field", "step"),
    [("returns", 1), ("observations", 1), ("observations", 0), ("actions", 0), ("times", 0)],
)
def test_a_prediction_uses_the_present_and_the_past(method, env, field, step):
    model = lively_model(method, env)
    windows = random_windows(model)
    altered = changed(windows, random_windows(model, seed=1), [field], [step])
    assert (model(windows) - model(altered))[:, 1].abs().max() > 1e-4


@every_model
def test_padding_adds_nothing_to_the_loss(method, env):
    model = lively_model(method, env)
    windows = random_windows(model)
    real = (torch.arange(4) < 2).expand(3, -1)
    unpadded = Steps(*(tensor[:, :2] for tensor in windows))
    loss = torch.nn.functional.mse_loss
    expected = (
        torch.nn.functional.cross_entropy(model(unpadded).flatten(0, 1), unpadded.actions.flatten())
        if env == "pong"
        else loss(model(unpadded), unpadded.actions)
    )
    torch.testing.assert_close(model.action_loss(windows, real / 6), expected)


@pytest.mark.parametrize("env", ["hopper", "pong"])
def test_methods_start_from_the_same_weights_and_seeds_do_not(tmp_path, env):
    store = make_store(tmp_path / "store", random_episodes(env))

    def weights(method, seed=0):
        model = DecisionTransformer.untrained(make_run(method, env, seed), store)
        state = model.state_dict()
        return {k: v for k, v in state.items() if not k.startswith(("cond", "add_time.places"))}

    for method in SIX[1:]:
        torch.testing.assert_close(weights(method), weights("dt"), atol=0, rtol=0)
    assert not torch.equal(*(weights("dt", seed)["head.linear.weight"] for seed in (0, 1)))


def test_states_are_standardised_and_a_constant_feature_is_left_unscaled(tmp_path):
    episodes = list(random_episodes())
    for episode in episodes:
        episode.observations[:, 4] = 0.1
    store = make_store(tmp_path / "store", episodes)
    encoder = DecisionTransformer.untrained(make_run(), store).encode_states
    standard = (torch.tensor(store.observations) - encoder.mean) / encoder.deviation
    torch.testing.assert_close(standard.mean(dim=0), torch.zeros(11), atol=1e-6, rtol=0)
    torch.testing.assert_close(standard.std(dim=0, correction=0), (torch.arange(11) != 4).float())
    assert encoder.deviation[4] == 1


def test_discrete_actions_are_sampled_in_proportion():
    logits = torch.tensor([0.1, 0.0, 0.6, 0.3]).log().expand(1000, -1)
    actions = DiscreteHead(4, 4).act(logits, (torch.arange(1000)[:, None] + 0.5) / 1000)
    assert actions.bincount().tolist() == [100, 0, 600, 300]
