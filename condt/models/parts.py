"""Building a method's parts: each is built in, or a class in the user's own file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn

from condt.config.classes import Code, find_code
from condt.config.local_code import PART_PREFIX, guard_parts
from condt.config.roles import ROLES, Part
from condt.config.settings import Settings
from condt.data.samplers import uniform_sampler
from condt.errors import InputError
from condt.identity import derive_seed
from condt.models.conditionings import Product, Rotation, Token
from condt.models.heads import ReturnToGo, linear_head
from condt.models.losses import RCRL, NTXent, SimRCRL
from condt.models.transformer import Transformer

# Each takes its role's arguments, as a user's class does. AdamW is in training/optimiser.py.
BUILT_IN: dict[str, dict[str, Any]] = {
    "conditioning": {"token": Token, "product": Product, "rotation": Rotation},
    "loss": {"simrcrl": SimRCRL, "rcrl": RCRL, "ntxent": NTXent},
    "backbone": {"transformer": lambda settings, layout, tokens: Transformer(settings.model)},
    "head": {"linear": linear_head},
    "sampler": {"uniform": uniform_sampler},
    "inference": {"return-to-go": lambda settings, layout: ReturnToGo()},
}


@contextmanager
def seeded(*purpose: object) -> Iterator[None]:
    """A random stream for one module, so its weights are the same in every method that has it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*purpose))
        yield


def build(role: str, settings: Settings, *arguments: object, part: Part | None = None) -> Any:
    """The method's module for `role`. `arguments` are those that `ROLES` lists after the settings.

    `part` chooses one of a role that has a list.
    """
    chosen = part or getattr(settings, role)
    own_settings = settings.contrast if role == "loss" else settings
    if not isinstance(chosen, Part):
        return BUILT_IN[role][chosen](own_settings, *arguments)
    code = find_code(chosen, role)
    given = settings.options_of(role)
    options = {key: given[key.lower()] for key in code.options if key.lower() in given}
    return _load_class(code, role)(own_settings, *arguments, **options)


def graph_safe(settings: Settings) -> dict[str, bool]:
    """By role, whether the user's trained classes allow CUDA graphs.

    An optimiser never does, because torch's keep their learning rates on the host.
    """
    safe: dict[str, bool] = {}
    for role, part in settings.user_parts:
        if ROLES[role].trains:
            says_so = getattr(_load_class(find_code(part, role), role), "graph_safe", False)
            allows = bool(says_so) and role != "optimiser"
            safe[role] = allows and safe.get(role, True)  # a role may have several classes
    return safe


def _load_class(code: Code, role: str) -> type[nn.Module]:
    part = code.part
    name = PART_PREFIX + part.digest
    if name not in sys.modules:
        guard_parts()
        sys.modules[name] = module = ModuleType(name)  # dataclasses look their module up there
        module.__file__ = str(code.path)
        try:
            exec(compile(code.module, code.path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    cls = getattr(sys.modules[name], part.name)
    if not issubclass(cls, nn.Module):
        raise InputError(f"{part} must be a subclass of torch.nn.Module.")
    for method in ROLES[role].methods:
        if getattr(cls, method, None) is getattr(nn.Module, method, None):
            raise InputError(f"Under '{role}', {part} needs a method '{method}'. Add it.")
    return cls
