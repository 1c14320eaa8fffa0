"""From the layers of suites and a method to the settings of one run."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce

from condt.spec.environments import environment
from condt.spec.errors import InputError, unknown
from condt.spec.loading.catalogue import Catalogue
from condt.spec.loading.code import Code, read_code
from condt.spec.loading.entries import Method, Suite, options_in
from condt.spec.loading.typed import Layer, nested
from condt.spec.schema import parse
from condt.spec.settings import Scalar, Settings
from condt.spec.tasks import Task


def merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_nested else value
    return merged


def resolve(
    suites: list[Suite], name: str, method: Method, scopes: set[str], varied: Layer | None = None
) -> Layer:
    """The suite's layers, then the method's, which may depend on the schedule, then a sweep's.

    Options that a suite gives the method by name come after the method's own.
    """
    scopes, varied = scopes | {name, method.conditioning}, varied or {}
    parts: Layer = {"conditioning": method.conditioning, "loss": method.loss}
    layers = [layer for suite in suites for layer in suite.layers(scopes)]
    merged = reduce(merge, [*layers, varied], parts)
    contrast = merged.get("contrast")
    schedule = contrast.get("schedule", "joint") if isinstance(contrast, dict) else "joint"
    by_name = [
        {"options": layer["options"]}
        for suite in suites
        for layer in suite.overriding(scopes, naming=name)
        if "options" in layer
    ]
    own = method.layers(scopes | {str(schedule).lower()})
    return reduce(merge, [*own, *by_name, varied], merged)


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
        layer = resolve(self.suites, self.name, self.method, task.scopes(name), varied)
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
        conditioning = self.code.get("conditioning")
        return settings.without_unused(
            frames=environment(task.env).domain == "atari",
            keep_contrast=conditioning is not None and conditioning.mentions("contrast"),
        )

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


def check_options(catalogue: Catalogue, suite: str, varied: Iterable[str]) -> None:
    """An option that no method would get is a mistake that would pass in silence."""
    uses: list[tuple[str | None, str]]  # an override's key, or None in a sweep; and the option
    uses = [(None, key.removeprefix("options.")) for key in varied if key.startswith("options.")]
    for link in catalogue.lineage(suite):
        layers = {"": link.settings} | link.overrides
        uses += [(key, option) for key, layer in layers.items() for option in options_in(layer)]
    methods = [MethodSettings(catalogue, suite, name) for name in catalogue.methods if uses]
    for scope, option in uses:
        if not (takers := [method for method in methods if option in method.options]):
            known = {name for method in methods for name in method.options}
            raise InputError(f"In suite '{suite}': {unknown('option', option, known)}")
        if scope is not None and all(
            option in options_in(taker.method.settings) and taker.name not in scope.split("+")
            for taker in takers
        ):
            name = takers[0].name
            raise InputError(
                f"Suite '{suite}' sets the option '{option}', but {name}'s own value wins. Name "
                f"the method: 'overrides: {{{name}: {{options: {{{option}: VALUE}}}}}}'."
            )


def spelt(value: Scalar) -> str:
    """A swept value, in a variant's name."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
