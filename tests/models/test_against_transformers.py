"""Our DT against the plain fp32 one of the transformers library, with the same weights."""

from types import SimpleNamespace

import pytest
import torch

from condt.data.steps import Steps, StepTable
from condt.training.trainer import Phase
from tests.builders import lively_model, make_run, make_store, random_episodes, random_windows


def twin_of(model, heads):
    """The library's model; and for each parameter, its twin and whether that is transposed."""
    from transformers import DecisionTransformerConfig, DecisionTransformerModel

    config = DecisionTransformerConfig(
        state_dim=11, act_dim=3, hidden_size=16, max_ep_len=50, n_layer=2, n_head=heads
    )
    twin = DecisionTransformerModel(config).eval()
    layers = {
        model.conditioning.embed: twin.embed_return,
        model.encode_states.layers[0]: twin.embed_state,
        model.encode_actions[0]: twin.embed_action,
        model.add_time.table: twin.embed_timestep,
        model.add_time.norm: twin.embed_ln,
        model.transformer.norm: twin.encoder.ln_f,
        model.head.linear: twin.predict_action[0],
    }
    for ours, theirs in zip(model.transformer.blocks, twin.encoder.h, strict=True):
        layers |= {
            ours.attention_norm: theirs.ln_1,
            ours.mlp_norm: theirs.ln_2,
            ours.attention.query_key_value: theirs.attn.c_attn,
            ours.attention.out: theirs.attn.c_proj,
            ours.mlp_in: theirs.mlp.c_fc,
            ours.mlp_out: theirs.mlp.c_proj,
        }
    pairs = {
        parameter: (getattr(theirs, name), type(theirs).__name__ == "Conv1D")
        for ours, theirs in layers.items()
        for name, parameter in ours.named_parameters()
    }
    for ours, (theirs, transposed) in pairs.items():
        theirs.data.copy_(ours.t() if transposed else ours)
    torch.nn.init.zeros_(twin.encoder.wpe.weight)  # a constant that the original DT does not have
    return twin, pairs


def actions_of(twin, windows, real):
    return twin(
        states=windows.observations,
        actions=windows.actions,
        returns_to_go=windows.returns[..., None] / 10,
        timesteps=windows.times,
        attention_mask=real.long(),
    ).action_preds


@pytest.mark.parametrize(("heads", "real_steps"), [(1, 4), (2, 4), (1, 2)])
def test_dt_gives_the_same_actions(heads, real_steps):
    model = lively_model("dt", model={"heads": heads})
    windows = random_windows(model)
    # We pad on the right and need no mask; the library pads on the left, as the original does.
    padding = 4 - real_steps
    shifted = Steps(*(tensor.roll(padding, dims=1) for tensor in windows))
    real = (torch.arange(4) >= padding).expand(3, -1)
    theirs = actions_of(twin_of(model, heads)[0], shifted, real)
    ours = model(windows)[:, :real_steps]
    assert ours.std() > 0.1
    torch.testing.assert_close(ours, theirs[:, padding:], atol=1e-5, rtol=0)


@pytest.mark.parametrize("heads", [1, 2])
@pytest.mark.parametrize(("precision", "least", "most"), [("fp32", 0, 1e-5), ("bf16", 1e-4, 0.05)])
def test_a_training_step_has_the_same_loss_and_gradients(
    tmp_path, monkeypatch, heads, precision, least, most
):
    monkeypatch.setattr("condt.models.model.MICRO_BATCH", 5000)
    changes = {"model": {"heads": heads}, "training": {"batch": 64, "precision": precision}}
    model, step = lively_model("dt", **changes), torch.tensor(1)
    table = StepTable(make_store(tmp_path / "store", random_episodes()))
    no_update = SimpleNamespace(update=lambda lr: None)
    phase = Phase("train", make_run("dt", **changes), model, None, table, no_update, graphed=False)
    assert len(model.micro_batches(64)) == 3
    phase.train_step(1)
    ours = phase.loss_sums

    twin, pairs = twin_of(model, heads)
    rows, real = phase.windows(step)
    windows = table[rows]
    theirs = (actions_of(twin, windows, real) - windows.actions)[real].square().mean()
    theirs.backward()

    assert ours.item() == pytest.approx(theirs.item(), rel=most / 5)
    expected = torch.cat([(p.grad.t() if flip else p.grad).flatten() for p, flip in pairs.values()])
    found = torch.cat([parameter.grad.flatten() for parameter in pairs])
    assert len(pairs) == len(list(model.parameters()))
    assert least <= (found - expected).norm() / expected.norm() < most
