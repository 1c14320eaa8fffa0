import torch
from torch import nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, model, tokens, length):
        super().__init__()
        width, self.tokens, self.length = model.width, tokens, length
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(model.dropout)
        # A filter for each feature and each kind of token: return, state and action.
        self.filters = nn.Conv1d(width, width * tokens, length, groups=width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        past = F.pad(self.norm(x).mT, (self.length - 1, 0))  # on the left alone, so it is causal
        every = self.filters(past).unflatten(1, (-1, self.tokens))  # (B, D, tokens, T)
        places = torch.arange(x.shape[1], device=x.device)
        x = x + every[:, :, places % self.tokens, places].mT
        return x + self.dropout(self.mlp(x))


class ConvFormer(nn.Module):
    """Decision ConvFormer (Kim et al. 2024): short causal convolutions in place of attention."""

    graph_safe = True

    def __init__(self, settings, layout, tokens, filter_length=6):
        super().__init__()
        model = settings.model
        blocks = [Block(model, tokens, filter_length) for _ in range(model.layers)]
        self.layers = nn.Sequential(nn.Dropout(model.dropout), *blocks, nn.LayerNorm(model.width))

    def forward(self, x):
        return self.layers(x)
