"""The built-in backbone: a causal pre-norm GPT-2, without position embeddings of its own."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.config.settings import ModelSettings

EVERY_TOKEN = slice(None)
DROPOUT_LEVELS = 1 << 16  # a mask uses 16 bits a value, so a dropout rate of 0.1 becomes 0.100006


def gpt_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A linear layer with GPT-2's initial weights."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.normal_(layer.weight, std=0.02)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def dropout(x: Tensor, p: float) -> Tensor:
    """Dropout with cheaper masks: on a CPU, torch's masks take a third of a training step.

    As with `F.dropout`, torch's default generator alone decides the mask.
    """
    if not p or not x.is_cpu:
        return F.dropout(x, p)
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(x.numel() // 4 + 1)
    dropped = min(round(p * DROPOUT_LEVELS), DROPOUT_LEVELS - 1)
    kept = bits.view(np.uint16)[: x.numel()] >= dropped
    mask = torch.from_numpy(kept.view(np.uint8)).to(x.dtype).view(x.shape)
    return x * mask.mul_(DROPOUT_LEVELS / (DROPOUT_LEVELS - dropped))


class Attention(nn.Module):
    """Causal self-attention: x (B, T, D) to (B, R, D), at the R tokens in `read`.

    `mask` (R, T) is added to the scores, and `p` is the dropout rate.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.query_key_value = gpt_linear(width, 3 * width)
        self.out = gpt_linear(width, width)

    def forward(self, x: Tensor, read: slice, mask: Tensor, p: float) -> Tensor:
        # A CPU is limited by arithmetic, and a GPU by kernel launches.
        if x.is_cpu and self.heads == 1:
            return self._single_head(x, read, mask, p)
        # Each (B, heads, T, D / heads).
        projected = self.query_key_value(x).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = (part.transpose(1, 2) for part in projected.unbind(dim=2))
        queries = queries[:, :, read]
        if x.is_cpu and (p or queries.dtype == torch.bfloat16):  # torch's kernel is slow here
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

    def _single_head(self, x: Tensor, read: slice, mask: Tensor, p: float) -> Tensor:
        """The same function for one head, with two matrix products per token in place of four.

        The key matrix is merged into the query matrix, and the value matrix into the output matrix.
        The key bias adds a constant to a query's scores, so it has no effect.
        """
        query, key, value = self.query_key_value.weight.chunk(3)
        query_bias, _, value_bias = self.query_key_value.bias.chunk(3)
        queries = F.linear(x[:, read].contiguous(), key.T @ query, query_bias @ key)
        weights = self._weights(queries, x, mask, p)
        bias = self.out.weight @ value_bias
        if not p:
            return F.linear(weights @ x, self.out.weight @ value, self.out.bias + bias)
        total = weights.sum(dim=-1, keepdim=True)  # not 1, because of dropout
        return F.linear(weights @ x, self.out.weight @ value, self.out.bias) + total * bias


class Block(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.width
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(width, settings.heads)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = gpt_linear(width, 4 * width)
        self.activation = nn.ReLU(inplace=True) if settings.activation == "relu" else nn.GELU()
        self.mlp_out = gpt_linear(4 * width, width)

    def forward(self, x: Tensor, read: slice, mask: Tensor, p: float) -> Tensor:
        """x (B, T, D) to (B, R, D), at the R tokens in `read`. `p` is the dropout rate."""
        x = x[:, read] + dropout(self.attention(self.attention_norm(x), read, mask, p), p)
        # Flatten first, because autograd copies a view that is changed in place.
        hidden = self.activation(self.mlp_in(self.mlp_norm(x).flatten(0, 1)))
        return x + dropout(self.mlp_out(hidden), p).view(x.shape)


class Transformer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, x: Tensor, read: slice = EVERY_TOKEN) -> Tensor:
        """x (B, T, D) to (B, R, D). The last block is computed only at the tokens that are read."""
        p = self.dropout if self.training else 0.0
        mask = x.new_full((x.shape[1], x.shape[1]), -torch.inf).triu(1)
        x = dropout(x, p)
        *early, last = self.blocks
        for block in early:
            x = block(x, EVERY_TOKEN, mask, p)
        return self.norm(last(x, read, mask[read].contiguous(), p))
