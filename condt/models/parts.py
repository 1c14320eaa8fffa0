"""A method's conditioning and auxiliary loss: built in, or a class in the user's own file."""

import sys
from types import ModuleType

from torch import nn

from condt.models.conditionings import CONDITIONINGS
from condt.models.layout import Layout
from condt.models.losses import LOSSES
from condt.spec.errors import InputError
from condt.spec.loading.code import find_code
from condt.spec.settings import Part, Settings


def build_conditioning(settings: Settings, layout: Layout) -> nn.Module:
    if not isinstance(part := settings.conditioning, Part):
        return CONDITIONINGS[part](settings, layout)
    module = _build(part, "conditioning", settings, settings, layout)
    if not isinstance(tokens := getattr(module, "tokens", None), int) or tokens < 2:
        raise InputError(
            f"{part} must say how many tokens it gives a step: set 'tokens = 2' or more."
        )
    return module


def build_loss(settings: Settings) -> nn.Module:
    assert settings.loss is not None
    if not isinstance(part := settings.loss, Part):
        return LOSSES[part](settings.contrast)
    return _build(part, "loss", settings, settings.contrast)


def _build(part: Part, role: str, settings: Settings, *arguments: object) -> nn.Module:
    code = find_code(part, role)
    if (name := f"condt_part_{part.digest}") not in sys.modules:
        sys.modules[name] = module = ModuleType(name)  # dataclasses look their module up there
        module.__file__ = str(code.path)
        try:
            exec(compile(code.module, code.path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    kind = getattr(sys.modules[name], part.name)
    if not issubclass(kind, nn.Module):
        raise InputError(f"{part} must be a subclass of torch.nn.Module.")
    given = settings.options
    return kind(
        *arguments, **{key: given[key.lower()] for key in code.options if key.lower() in given}
    )
