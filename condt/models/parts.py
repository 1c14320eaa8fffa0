"""Building a method's parts: each is built in, or a class in the user's own file."""

import sys
from types import ModuleType
from typing import Any

from torch import nn

from condt.config.classes import Code, find_code
from condt.config.local_code import PART_PREFIX, guard_parts
from condt.config.roles import ROLES, Part
from condt.config.settings import Settings
from condt.data.samplers import UniformStarts
from condt.errors import InputError
from condt.models.conditionings import CONDITIONINGS
from condt.models.heads import linear_head
from condt.models.inference import ReturnToGo
from condt.models.layout import Layout
from condt.models.losses import LOSSES
from condt.models.transformer import Transformer

# Each takes its role's arguments, as a user's class does.
BUILT_IN: dict[str, dict[str, Any]] = {
    "conditioning": {**CONDITIONINGS},
    "loss": {**LOSSES},
    "backbone": {"transformer": lambda settings, layout, tokens: Transformer(settings.model)},
    "head": {"linear": linear_head},
    "sampler": {"uniform": UniformStarts.for_training},
    "inference": {"return-to-go": lambda settings, layout: ReturnToGo()},
}


def build(role: str, settings: Settings, *arguments: object) -> Any:
    """`arguments` are those that the role's row lists."""
    if not isinstance(part := getattr(settings, role), Part):
        return BUILT_IN[role][part](*arguments)
    code, given = find_code(part, role), settings.options_of(role)
    options = {key: given[key.lower()] for key in code.options if key.lower() in given}
    return _class_of(code, role)(*arguments, **options)


def build_conditioning(settings: Settings, layout: Layout) -> nn.Module:
    module = build("conditioning", settings, settings, layout)
    if not isinstance(tokens := getattr(module, "tokens", None), int) or tokens < 2:
        raise InputError(
            f"{settings.conditioning} must say how many tokens it gives a step: set 'tokens = 2' "
            "or more."
        )
    return module


def build_loss(settings: Settings) -> nn.Module:
    return build("loss", settings, settings.contrast)


def graph_safe(settings: Settings) -> dict[str, bool]:
    """For each class of the user's that trains, whether it says that a CUDA graph may record it."""
    return {
        role: bool(getattr(_class_of(find_code(part, role), role), "graph_safe", False))
        for role, part in settings.user_parts.items()
        if ROLES[role].trains
    }


def _class_of(code: Code, role: str) -> type[nn.Module]:
    part = code.part
    if (name := PART_PREFIX + part.digest) not in sys.modules:
        guard_parts()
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
    for method in ROLES[role].methods:
        if getattr(kind, method, None) is getattr(nn.Module, method, None):
            raise InputError(f"As a {role}, {part} needs a method '{method}'. Add it.")
    return kind
