import pytest
import torch
from scipy.stats import binomtest

from condt.models.transformer import Attention, dropout


def test_dropout_zeroes_its_fraction_independently_and_keeps_the_mean():
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(333, 601), 0.1) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9], rel=1e-4)
    neighbours = (first.flatten()[:-1:2] == 0) & (first.flatten()[1::2] == 0)
    for dropped, fraction in [(first == 0, 0.1), (first + second == 0, 0.01), (neighbours, 0.01)]:
        assert binomtest(int(dropped.sum()), dropped.numel(), fraction).pvalue > 0.01


@pytest.mark.parametrize("heads", [1, 4])
def test_attention_under_dropout_is_the_textbook_one_with_the_same_mask(heads):
    torch.manual_seed(0)
    attention, x, read = Attention(8, heads), torch.randn(3, 5, 8), slice(1, None, 2)
    for parameter in attention.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    mask = torch.full((5, 5), -torch.inf).triu(1)[read]
    torch.manual_seed(1)
    found = attention(x, read, mask, 0.4)

    parts = attention.query_key_value(x).chunk(3, dim=-1)
    queries, keys, values = (part.view(3, 5, heads, -1).transpose(1, 2) for part in parts)
    weights = (queries[:, :, read] @ keys.mT / (8 / heads) ** 0.5 + mask).softmax(dim=-1)
    torch.manual_seed(1)
    expected = attention.out((dropout(weights, 0.4) @ values).transpose(1, 2).flatten(2))
    torch.testing.assert_close(found, expected)
