"""The suites, methods and tasks that exist: the project's own, and the working folder's."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from condt.config.entries import Layered, Method, Rule, Suite
from condt.config.roles import ACTING, ROLES, TRAINED
from condt.config.settings import ExternalRule, Schedule
from condt.config.tasks import Task
from condt.config.yaml_files import parse_yaml, read_small, read_yaml
from condt.envs.environment import ENVIRONMENTS, FAMILIES
from condt.errors import InputError, unknown
from condt.files import HOME
from condt.identity import identity
from condt.schema import parse

BUILT_IN = HOME / "config"
NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")
HEADER = b"#|"  # in a baseline rule, starts a line of the YAML that describes it


def config_folders() -> list[Path]:
    """The project's, then the user's."""
    return list(dict.fromkeys([BUILT_IN, Path("config").resolve()]))


@dataclass(frozen=True)
class Catalogue:
    suites: dict[str, Suite]
    methods: dict[str, Method]
    tasks: dict[str, Task]
    files: dict[str, Path]  # where each method is defined

    @classmethod
    def load(cls) -> Self:
        """A user's entry replaces a built-in one of the same name."""
        catalogue = cls({}, {}, {}, {})
        layered: dict[Path, Layered] = {}
        for root in dict.fromkeys([HOME, Path.cwd()]):
            config, rules = root / "config", _files(root / "workflow" / "baselines", ".smk")
            for name, path in _named(_files(config / "suites")).items():
                catalogue.suites[name] = layered[path] = parse(Suite, read_yaml(path), path)
            for name, path in _named([*_files(config / "methods"), *rules]).items():
                catalogue.methods[name] = layered[path] = _read_method(path)
                catalogue.files[name] = path
            catalogue.tasks.update(_tasks_in(config / "tasks"))
        catalogue._inherit()
        for path, entry in layered.items():
            catalogue._check_scopes(entry, path)
        return catalogue

    def _inherit(self) -> None:
        """Give each method the parts of those that it extends, where it names none itself."""
        for name, method in self.methods.items():
            if method.extends is None and method.parts(ACTING):
                self.methods[name] = method.model_copy(update={"extends": self._plain(method)})
        written = dict(self.methods)
        for name, method in written.items():
            family = [*(written[ancestor] for ancestor in self.ancestors(name)), method]
            keys = {*ROLES, "only"}
            given = {key: getattr(m, key) for m in family for key in keys & m.model_fields_set}
            self.methods[name] = method.model_copy(update=given)

    def _plain(self, method: Method) -> str | None:
        """The first method that has the same trained parts, and no settings of its own."""
        for name, other in self.methods.items():
            bare = type(other) is Method and not (
                other.extends or other.settings or other.overrides
            )
            if bare and other.parts(ROLES) == method.parts(TRAINED):
                return name
        return None

    def ancestors(self, name: str) -> dict[str, Method]:
        """The methods that one extends, the furthest first."""
        chain: dict[str, Method] = {}
        child = name
        while (link := self.methods[child].extends) is not None:
            where = f"In {self.files[child]}"
            if link not in self.methods:
                raise InputError(f"{where}: {unknown('method', link, self.methods)}")
            if link == name or link in chain:
                raise InputError(f"{where}: '{link}' extends itself. Remove one 'extends'.")
            if isinstance(self.methods[link], Rule):
                raise InputError(f"{where}: '{link}' is a rule, with no parts. Remove 'extends'.")
            chain[link], child = self.methods[link], link
        return dict(reversed(chain.items()))

    def trained_as(self, name: str) -> str | None:
        """For an inference-only method, the ancestor whose checkpoints it uses."""
        method = self.methods[name]
        for ancestor, other in reversed(self.ancestors(name).items()):
            if method.parts(ACTING) and other.parts(ROLES) == method.parts(TRAINED):
                return ancestor
        return None

    def _check_scopes(self, entry: Layered, path: Path) -> None:
        """Refuse an unknown scope, which would otherwise be ignored."""
        of_tasks = {*FAMILIES, *ENVIRONMENTS, *self.tasks}
        of_runs = {*of_tasks, *self.methods, *ROLES["conditioning"].built_in}
        uses = []
        if isinstance(entry, Method):
            of_runs |= set(get_args(Schedule))  # which the suite has by then decided
            uses += [("scope", word, of_tasks) for word in entry.only]
            uses += [("suite", word, set(self.suites)) for word in entry.suites or ()]
        if isinstance(entry, Suite):
            of_runs |= {*(entry.methods or ())}  # a missing one stops this suite, and no other
        uses += [("scope", word, of_runs) for key in entry.overrides for word in key.split("+")]
        for kind, word, valid in uses:
            if word not in valid:
                raise InputError(f"In {path}: {unknown(kind, word, valid)}")

    def lineage(self, name: str) -> list[Suite]:
        """The suite, after every suite that it extends."""
        chain: dict[str, Suite] = {}
        link: str | None = name
        while link is not None:
            if link not in self.suites:
                raise InputError(unknown("suite", link, self.suites))
            if link in chain:
                raise InputError(f"Suite '{link}' extends itself. Remove one 'extends'.")
            chain[link] = self.suites[link]
            link = chain[link].extends
        return list(reversed(chain.values()))

    def joining(self, suite: str) -> list[str]:
        """The methods that run in a suite without its listing them."""
        listed = {name for other in self.suites.values() for name in other.methods or ()}
        return [
            name
            for name, method in self.methods.items()
            if (name not in listed if method.suites is None else suite in method.suites)
        ]

    def external_rule(self, name: str) -> ExternalRule | None:
        rule, path = self.methods[name], self.files[name]
        if not isinstance(rule, Rule):
            return None
        # Only the header's settings enter the identity, so a new label retrains nothing.
        texts = {
            file.relative_to(path.parent).as_posix(): [
                line.hex() for line in _lines(file.read_bytes()) if not line.startswith(HEADER)
            ]
            for file in files_of_rule(path)
        }
        return ExternalRule(digest=identity(texts), hands_back=rule.hands_back)


def config_files() -> list[Path]:
    """Each folder's config.yaml, or config.yml, in any letter case."""
    found = (_named([p for p in _files(f) if p.stem.lower() == "config"]) for f in config_folders())
    return [named["config"] for named in found if named]


def files_of_rule(path: Path) -> list[Path]:
    """The files in a rule's identity: those with its name, and in a folder of that name."""
    folder = path.with_suffix("")
    inside = (
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts)
    )
    beside = (file for file in path.parent.iterdir() if file.stem == path.stem)
    return sorted(file for file in (*beside, *inside) if file.is_file())


def _files(folder: Path, *suffixes: str) -> list[Path]:
    wanted = suffixes or (".yaml", ".yml")
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in wanted)


def _name(name: object, path: Path) -> str:
    # Names become paths and command arguments.
    if not NAME.fullmatch(str(name).lower()):
        raise InputError(
            f"In {path}: rename '{name}'. A name holds only a-z, digits, '-', '_' and '.'."
        )
    return str(name).lower()


def _named(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (name := _name(path.stem, path)) in named:
            raise InputError(f"{named[name]} and {path} both define '{name}'. Rename one.")
        named[name] = path
    return named


def _lines(content: bytes) -> list[bytes]:
    return content.removeprefix(codecs.BOM_UTF8).splitlines()


def _read_method(path: Path) -> Method:
    if path.suffix.lower() != ".smk":
        return parse(Method, read_yaml(path), path)
    # Other lines are left blank, so that errors give the file's own line numbers.
    lines = _lines(read_small(path))
    header = [line.removeprefix(HEADER) * line.startswith(HEADER) for line in lines]
    if not any(header):
        raise InputError(f"{path} needs a first line such as '#| label: {path.stem.upper()}'.")
    return parse(Rule, parse_yaml(b"\n".join(header), path), path)


def _tasks_in(folder: Path) -> dict[str, Task]:
    tasks = {}
    for path in _files(folder):
        for key, entry in read_yaml(path).items():
            name = _name(key, path)
            if name in tasks:
                raise InputError(f"In {path}: task '{name}' is already defined. Rename one.")
            if name == "cache":
                raise InputError(f"In {path}: rename 'cache', as results/cache is condt's own.")
            tasks[name] = parse(Task, entry, f"{path}, task '{name}'")
    return tasks
