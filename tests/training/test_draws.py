import torch

from condt.data.draws import Draws
from condt.data.samplers import AHEAD, BucketPairs
from condt.data.steps import StepTable
from tests.builders import make_store, random_episodes


def test_draws_are_splitmix64s_stream_cut_into_steps():
    # The generator's published first outputs for the seed 1234567.
    stream = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    draws = Draws(1234567, (2,), torch.device("cpu"))
    found = [number for step in torch.arange(2) for number in draws(step).tolist()]
    assert found == [number >> 1 for number in stream]


def test_pairs_drawn_ahead_are_those_of_their_own_step_in_any_order(tmp_path):
    table = StepTable(make_store(tmp_path / "store", random_episodes(lengths=(90, 40))))
    pairs = BucketPairs(table, batch=5, buckets=8, seed=0)
    for step in torch.tensor([AHEAD + 3, 1, AHEAD - 1, AHEAD, 2, 100_000]):
        assert torch.equal(pairs(step), pairs._draw(step))
