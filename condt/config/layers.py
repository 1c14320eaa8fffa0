"""From the layers of suites and a method to the settings of one run."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, reduce

from condt.config.catalogue import Catalogue
from condt.config.classes import Code, read_code
from condt.config.entries import Method, Suite, options_in
from condt.config.reads import settings_read
from condt.config.roles import ROLES, Part, each_part
from condt.config.settings import Scalar, Settings, keys_of
from condt.config.tasks import Task
from condt.config.values import Layer, nested, usual_name
from condt.envs.environment import Environment, environment
from condt.errors import InputError, unknown
from condt.schema import parse


def merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_nested else value
    return merged


def layers_of(
    suites: list[Suite], family: dict[str, Method], scopes: set[str], varied: Layer
) -> tuple[list[Layer], list[Layer]]:
    """The suites' layers, and the method's, which may depend on the schedule that those set.

    `family` is the method, after those that it extends. Options that a suite gives it by name
    come after its own.
    """
    *_, method = family.values()
    scopes = scopes | {*family, method.conditioning}
    theirs = [layer for suite in suites for layer in suite.layers(scopes)]
    for child in [*family][1:]:  # an override for the method beats one for its parent
        theirs += [layer for suite in suites for layer in suite.overriding(scopes, naming=child)]
    contrast = reduce(merge, [*theirs, varied]).get("contrast")
    schedule = contrast.get("schedule", "joint") if isinstance(contrast, dict) else "joint"
    own: list[Layer] = []
    for name, member in family.items():
        own += member.layers(scopes | {str(schedule).lower()})
        by_name = (layer for suite in suites for layer in suite.overriding(scopes, naming=name))
        own += [{"options": layer["options"]} for layer in by_name if "options" in layer]
    return theirs, own


def resolve(
    suites: list[Suite],
    name: str,
    method: Method,
    scopes: set[str],
    varied: Layer | None = None,
    ancestors: dict[str, Method] | None = None,
) -> Layer:
    """The suite's layers, then the method's, then the values of a sweep or a tuning."""
    theirs, own = layers_of(suites, (ancestors or {}) | {name: method}, scopes, varied or {})
    return reduce(merge, [*theirs, *own, varied or {}], method.model_dump(include={*ROLES}))


class MethodSettings:
    """The settings that a suite gives one method, task by task."""

    def __init__(
        self, catalogue: Catalogue, suite: str, name: str, changed: Layer | None = None
    ) -> None:
        self.changed = changed or {}  # by the workflow's config
        self.suite = suite
        self.suites = catalogue.lineage(suite)
        self.name = name
        self.method = catalogue.methods[name]
        self.file = catalogue.files[name]
        self.ancestors = catalogue.ancestors(name)
        self.family = self.ancestors | {name: self.method}
        self.external = catalogue.external_rule(name)
        strays = self.method.options() - self.options
        if strays:
            hint = "Options are the further arguments of its class's __init__."
            raise InputError(
                f"In {self.file}: {unknown('option', min(strays), self.options)} {hint}"
            )
        both = self._options(trains=True) & self._options(trains=False)
        if both:
            raise InputError(
                f"In {self.file}: its inference and a trained part both take the option "
                f"'{min(both)}', so one value would change both. Rename one."
            )

    @cached_property
    def code(self) -> list[tuple[str, Code]]:
        """Each of its classes, after its role."""
        named = each_part(self.method)
        return [(role, read_code(name, role)) for role, name in named if ":" in name]

    @cached_property
    def options(self) -> set[str]:
        """Those that its classes take, or that its rule's header sets."""
        return self._options(trains=True) | self._options(trains=False)

    def _options(self, trains: bool) -> set[str]:
        if self.external and trains:
            return self.method.options()
        codes = (code for role, code in self.code if ROLES[role].trains == trains)
        return {name.lower() for code in codes for name in code.options}

    def on(self, name: str, task: Task, varied: Layer | None = None) -> Settings:
        scopes = task.scopes(name)
        varied = merge(self.changed, varied or {})
        layer = resolve(self.suites, self.name, self.method, scopes, varied, self.ancestors)
        for role in dict(self.code):
            parts = [part for its_role, part in self._parts if its_role == role]
            layer[role] = parts if ROLES[role].many else parts[0]
        layer["outside"] = self.external
        if self.external:  # it has no warm-up or curve of ours, which may be longer than its run
            layer = merge(
                layer, nested({"training.warmup_steps": 1, "evaluation.curve_episodes": 1})
            )
        given = layer.get("options")
        if isinstance(given, dict):
            layer["options"] = {key: given[key] for key in given if key in self._options(True)}
            acting = {key: given[key] for key in given if key in self._options(False)}
            if acting:
                layer = merge(layer, {"evaluation": {"options": acting}})
        where = f"the settings that suite '{self.suite}' gives {self.name} on {name}"
        if self.changed:
            where += ", as the workflow's own settings change them"
        settings = parse(Settings, layer, where, usual_name)
        for role, code in self.code:
            for option, required in code.options.items():
                if required and option.lower() not in settings.options_of(role):
                    raise InputError(
                        f"{code.part} needs '{option}'. Give it a default, or add "
                        f"'settings: {{options: {{{option}: VALUE}}}}' to {self.file}."
                    )
        env = environment(task.env)
        settings = _in_the_targets_units(settings, env, where)
        return settings.without(self._unused(settings, env))

    def uses(self, setting: str, settings: Settings, env: Environment) -> bool:
        """Whether a setting reaches a run that has these settings."""
        group, _, key = setting.partition(".")
        if group == "options":
            return key in self.options
        return setting not in self._unused(settings, env)

    def _unused(self, settings: Settings, env: Environment) -> set[str]:
        return settings.unused(env.family).difference(*self._read)

    @cached_property
    def _read(self) -> list[set[str]]:
        """The settings that each of its classes may read."""
        method = [code for _, code in self.code]
        return [settings_read(code, role, ROLES[role].trains, method) for role, code in self.code]

    @cached_property
    def _parts(self) -> list[tuple[str, Part]]:
        parts = []
        for (role, code), read in zip(self.code, self._read, strict=True):
            reads = ROLES[role].trains and not read.isdisjoint(keys_of("evaluation"))
            parts.append((role, code.part.model_copy(update={"reads_evaluation": reads})))
        return parts

    def swept(
        self, name: str, task: Task, setting: str, values: list[Scalar], tuned: Layer
    ) -> Iterator[tuple[Scalar, Settings]]:
        """Each parsed value with its settings, or nothing if this method ignores the setting."""
        self.check_setting(setting, values)
        variants = [self.on(name, task, merge(tuned, nested({setting: v}))) for v in values]
        base = self.on(name, task, tuned)
        if all(settings == base for settings in variants):
            return
        distinct = {value_text(settings.value(setting)): settings for settings in variants}
        for settings in distinct.values():
            yield settings.value(setting), settings

    def check_setting(self, setting: str, values: list[Scalar]) -> None:
        if "." not in setting:
            raise InputError(
                f"Suite '{self.suite}' lists values for '{setting}'. Name a setting with its "
                "group, as in 'contrast.beta'."
            )
        for value in values:
            word = value_text(value if setting.startswith("options.") else str(value).lower())
            if not re.fullmatch(r"[a-z0-9_.+-]{1,40}", word):
                raise InputError(
                    f"Suite '{self.suite}' cannot vary {usual_name(setting)} over {value!r:.50}. "
                    "Values name folders, so they must be numbers, or short words in lower case."
                )


def _in_the_targets_units(settings: Settings, env: Environment, where: str) -> Settings:
    """The default target is a return of the data, so it must fall by rewards clipped like those."""
    evaluation = settings.evaluation
    asked = evaluation.subtract if "subtract" in evaluation.model_fields_set else None
    if asked == "either":
        raise InputError(f"In {where}: set evaluation.subtract to raw or clipped.")
    self_reported = settings.outside and settings.outside.hands_back == "result"
    if not env.clipped_rewards or evaluation.target is not None or self_reported:
        return settings
    if asked == "raw" and not env.unit_rewards:
        raise InputError(
            f"In {where}: evaluation.subtract is raw, but the default target is a sum of clipped "
            "rewards. Give a raw evaluation.target, or remove evaluation.subtract."
        )
    subtract = "either" if env.unit_rewards and asked != "clipped" else "clipped"
    evaluation = evaluation.model_copy(update={"subtract": subtract})
    return settings.model_copy(update={"evaluation": evaluation})


def check_options(catalogue: Catalogue, suite: str, varied: Iterable[str]) -> None:
    """Refuse an option that no method would get, which would otherwise be ignored."""
    uses: list[tuple[str | None, str]]  # an override's key, or None in a sweep; and the option
    uses = [(None, key.removeprefix("options.")) for key in varied if key.startswith("options.")]
    for link in catalogue.lineage(suite):
        layers = {"": link.settings} | link.overrides
        uses += [(key, option) for key, layer in layers.items() for option in options_in(layer)]
    if not uses:
        return
    methods = []
    for name in catalogue.methods:
        with suppress(InputError):  # a faulty method stops only the plans that have it
            methods.append(MethodSettings(catalogue, suite, name))
    for scope, option in uses:
        users = [method for method in methods if option in method.options]
        if not users:
            known = {name for method in methods for name in method.options}
            raise InputError(f"In suite '{suite}': {unknown('option', option, known)}")
        if scope is not None and all(
            any(option in options_in(member.settings) for member in user.family.values())
            and user.family.keys().isdisjoint(scope.split("+"))
            for user in users
        ):
            name = users[0].name
            raise InputError(
                f"Suite '{suite}' sets the option '{option}', but {name}'s own value wins. Name "
                f"the method: 'overrides: {{{name}: {{options: {{{option}: VALUE}}}}}}'."
            )


def value_text(value: Scalar) -> str:
    """A swept value, as a variant's name spells it."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
