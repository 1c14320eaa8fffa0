"""From the layers of suites and a method to the settings of one run."""

import re
from collections.abc import Iterator
from functools import cached_property, reduce

from condt.spec.catalogue import Catalogue, Method, Suite
from condt.spec.code import Code, read_code
from condt.spec.environments import environment
from condt.spec.errors import InputError, unknown
from condt.spec.schema import parse
from condt.spec.settings import Scalar, Settings
from condt.spec.tasks import Task
from condt.spec.typed import Layer, nested


def merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_nested else value
    return merged


def resolve(
    suites: list[Suite], method: Method, scopes: set[str], varied: Layer | None = None
) -> Layer:
    """The suite's layers, then the method's, which may depend on the schedule, then a sweep's."""
    scopes, varied = scopes | {method.conditioning}, varied or {}
    parts: Layer = {"conditioning": method.conditioning, "loss": method.loss}
    layers = [layer for suite in suites for layer in suite.layers(scopes)]
    merged = reduce(merge, [*layers, varied], parts)
    contrast = merged.get("contrast")
    schedule = contrast.get("schedule", "joint") if isinstance(contrast, dict) else "joint"
    return reduce(merge, [*method.layers(scopes | {str(schedule).lower()}), varied], merged)


class MethodSettings:
    """The settings that a suite gives one method, task by task."""

    def __init__(self, catalogue: Catalogue, suite: str, name: str) -> None:
        self.suite, self.suites = suite, catalogue.lineage(suite)
        self.name, self.method, self.file = name, catalogue.methods[name], catalogue.files[name]
        self.outside = catalogue.outside(name)
        if strays := self.method.options() - self.options:
            hint = "Options are the further arguments of its class's __init__."
            raise InputError(
                f"In {self.file}: {unknown('option', min(strays), self.options)} {hint}"
            )

    @cached_property
    def code(self) -> dict[str, Code]:
        parts = {"conditioning": self.method.conditioning, "loss": self.method.loss or ""}
        return {role: read_code(name, role) for role, name in parts.items() if ":" in name}

    @cached_property
    def options(self) -> set[str]:
        """Those that its classes take, or that its rule's header sets."""
        if self.outside:
            return self.method.options()
        return {name.lower() for code in self.code.values() for name in code.options}

    def on(self, name: str, task: Task, varied: Layer | None = None) -> Settings:
        layer = resolve(self.suites, self.method, task.scopes(name) | {self.name}, varied)
        for role, code in self.code.items():
            if layer[role] == str(code.part):
                layer[role] = code.part
        layer["outside"] = self.outside
        if self.outside:  # it has no warm-up of ours to outlast its steps
            layer = merge(layer, {"training": {"warmup_steps": 1}})
        if isinstance(options := layer.get("options"), dict):
            layer["options"] = {key: options[key] for key in options if key in self.options}
        where = f"the settings that suite '{self.suite}' gives {self.name} on {name}"
        settings = parse(Settings, layer, where)
        for code in self.code.values():
            for option, required in code.options.items():
                if required and option.lower() not in settings.options:
                    raise InputError(
                        f"{code.part} needs '{option}'. Give it a default, or add "
                        f"'settings: {{options: {{{option}: VALUE}}}}' to {self.file}."
                    )
        return settings.without_unused(frames=environment(task.env).domain == "atari")

    def swept(
        self, name: str, task: Task, setting: str, values: list[Scalar]
    ) -> Iterator[tuple[Scalar, Settings]]:
        """Each value, as the settings hold it, unless none makes a difference to this method."""
        group, dot, key = setting.partition(".")
        if not dot:
            raise InputError(
                f"Suite '{self.suite}' varies '{setting}'. Name a setting with its group, as in "
                "'contrast.beta'."
            )
        variants = [self.on(name, task, nested({setting: value})) for value in values]
        base = self.on(name, task)
        if all(settings == base for settings in variants):
            return
        seen = set()
        for settings in variants:
            value = settings.model_dump()[group][key]
            if not re.fullmatch(r"[a-z0-9_.+-]{1,40}", word := spelt(value)):
                raise InputError(
                    f"Suite '{self.suite}' cannot vary {setting} over {value!r:.50}. Values name "
                    "folders, so they must be numbers, or short words in lower case."
                )
            if word not in seen:
                seen.add(word)
                yield value, settings


def spelt(value: Scalar) -> str:
    """A swept value, in a variant's name."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
