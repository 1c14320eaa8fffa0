from pathlib import Path

import torch


class Scaled(torch.nn.Module):
    tokens = 2

    def __init__(self, settings, layout):
        super().__init__()
        self.scale = float(Path("scale.txt").read_text())

    def forward(self, returns, states, actions):
        return states + self.scale * returns, actions
