"""A causal pre-norm GPT-2, without position embeddings of its own."""

import torch
from torch import Tensor, nn

from condt.config.settings import ModelSettings
from condt.models.attention import Attention
from condt.models.dropout import dropout
from condt.models.linear import gpt_linear

EVERY_TOKEN = slice(None)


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
        # As a matrix, because autograd copies a view that is changed in place.
        hidden = self.activation(self.mlp_in(self.mlp_norm(x).flatten(0, 1)))
        return x + dropout(self.mlp_out(hidden), p).view(x.shape)


class Transformer(nn.Module):
    takes_read = True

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
