"""Causal self-attention, for the tokens that are read."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.models.dropout import dropout
from condt.models.linear import gpt_linear


class Attention(nn.Module):
    """x (B, T, D) to (B, R, D), at the R tokens in `read`.

    `mask` (R, T) is added to the scores, and `p` is the dropout rate.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.query_key_value = gpt_linear(width, 3 * width)
        self.out = gpt_linear(width, width)

    def forward(self, x: Tensor, read: slice, mask: Tensor, p: float) -> Tensor:
        # A CPU is bound by arithmetic, and a GPU by the count of kernels.
        if x.is_cpu and self.heads == 1:
            return self._folded(x, read, mask, p)
        # Each (B, heads, T, D / heads).
        projected = self.query_key_value(x).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = (part.transpose(1, 2) for part in projected.unbind(dim=2))
        queries = queries[:, :, read]
        if x.is_cpu and (p or queries.dtype == torch.bfloat16):  # where torch's own is slow
            weights = self._weights(queries.flatten(0, 1), keys.flatten(0, 1), mask, p)
            attended = weights.unflatten(0, (-1, self.heads)) @ values
        else:
            causal = len(mask) == x.shape[1]
            attended = F.scaled_dot_product_attention(
                queries, keys, values, None if causal else mask, p, causal
            )
        return self.out(attended.transpose(1, 2).flatten(2))

    def _weights(self, queries: Tensor, keys: Tensor, mask: Tensor, p: float) -> Tensor:
        """(N, R, d) and (N, T, d) to (N, R, T)."""
        return dropout(mask.add(queries @ keys.mT, alpha=self.scale).softmax(dim=-1), p)

    def _folded(self, x: Tensor, read: slice, mask: Tensor, p: float) -> Tensor:
        """The same function for one head, with two products a token in place of four.

        The key's matrix joins the query's, and the value's joins the output's. The key's bias
        adds the same to all of a query's scores, so it has no effect.
        """
        query, key, value = self.query_key_value.weight.chunk(3)
        query_bias, _, value_bias = self.query_key_value.bias.chunk(3)
        queries = F.linear(x[:, read].contiguous(), key.T @ query, query_bias @ key)
        weights = self._weights(queries, x, mask, p)
        bias = self.out.weight @ value_bias
        if not p:
            return F.linear(weights @ x, self.out.weight @ value, self.out.bias + bias)
        total = weights.sum(dim=-1, keepdim=True)  # dropout moves it away from 1
        return F.linear(weights @ x, self.out.weight @ value, self.out.bias) + total * bias
