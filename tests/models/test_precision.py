"""Saving casts changes no number: each is checked against autocast alone."""

import pytest
import torch

from tests.builders import lively_model, random_windows

BF16 = {"precision": "bf16"}


def test_weights_cast_at_once_give_the_same_gradients(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # a GPU's branches

    def gradients(training):
        model = lively_model("dt", model={"dropout": 0}, training=BF16).train(training)
        model(random_windows(model)).square().sum().backward()
        return [parameter.grad for parameter in model.parameters()]

    torch.testing.assert_close(gradients(True), gradients(False), rtol=0, atol=0)


@pytest.mark.parametrize("pixels", ["unit", "centred"])
def test_pixels_in_bf16_are_those_of_fp32_rounded_once(pixels):
    model = lively_model("dt", "pong", model={"pixels": pixels}, training=BF16)
    encoder, frames, seen = model.encode_states, random_windows(model).observations[0], []
    encoder.mean.uniform_(0, 255)
    encoder.layers.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder(frames)
    expected = frames / 255 if pixels == "unit" else (frames - encoder.mean) / 32
    torch.testing.assert_close(seen[0], expected.bfloat16(), rtol=0, atol=0)
