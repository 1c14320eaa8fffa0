import torch

from condt.data.samplers import Draws


def test_draws_are_splitmix64s_stream_cut_into_steps():
    # The generator's published first outputs for the seed 1234567.
    stream = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    draws = Draws(1234567, (2,), torch.device("cpu"))
    found = [number for step in torch.arange(2) for number in draws(step).tolist()]
    assert found == [number >> 1 for number in stream]
