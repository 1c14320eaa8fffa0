"""A method's conditioning and auxiliary loss, by the names in its settings."""

from torch import nn

from condt.models.conditionings import CONDITIONINGS
from condt.models.layout import Layout
from condt.models.losses import LOSSES
from condt.spec.settings import Settings


def build_conditioning(settings: Settings, layout: Layout) -> nn.Module:
    return CONDITIONINGS[settings.conditioning](settings, layout)


def build_loss(settings: Settings) -> nn.Module:
    assert settings.loss is not None
    return LOSSES[settings.loss](settings.contrast)
