"""A causal pre-norm GPT-2, without position embeddings of its own."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from condt.spec.settings import ModelSettings

EVERY_TOKEN = slice(None)


def gpt_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.normal_(layer.weight, std=0.02)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class Block(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.width
        self.heads, self.dropout = settings.heads, settings.dropout
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = gpt_linear(width, 3 * width)
        self.attention_out = gpt_linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = gpt_linear(width, 4 * width)
        self.activation = nn.ReLU() if settings.activation == "relu" else nn.GELU()
        self.mlp_out = gpt_linear(4 * width, width)

    def forward(self, x: Tensor, visible: Tensor, read: slice) -> Tensor:
        """x (B, T, D) to (B, R, D), at the R tokens in `read`. `visible` is the (T, T) mask."""
        dropout = self.dropout if self.training else 0.0
        projected = self.query_key_value(self.attention_norm(x))
        # Each (B, heads, T, D / heads).
        queries, keys, values = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(
            queries[:, :, read], keys, values, visible[read], dropout
        )
        x = x[:, read] + F.dropout(self.attention_out(attended.transpose(1, 2).flatten(2)), dropout)
        return x + F.dropout(self.mlp_out(self.activation(self.mlp_in(self.mlp_norm(x)))), dropout)


class Transformer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, x: Tensor, read: slice) -> Tensor:
        """x (B, T, D) to (B, R, D). The last block is computed only at the tokens that are read."""
        visible = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).tril()
        x = self.dropout(x)
        *early, last = self.blocks
        for block in early:
            x = block(x, visible, EVERY_TOKEN)
        return self.norm(last(x, visible, read))
