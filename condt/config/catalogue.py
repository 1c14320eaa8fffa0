"""The suites, methods and tasks that exist: the project's own, and the working folder's."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar, get_args

from condt.config.entries import Init, Layered, Method, Rule, Suite
from condt.config.roles import ACTING, ROLES, TRAINED
from condt.config.settings import ExternalRule, Schedule
from condt.config.tasks import Task
from condt.config.yaml_files import MAX_BYTES, parse_yaml, read_small, read_yaml
from condt.envs.environment import ENVIRONMENTS, FAMILIES
from condt.errors import InputError, unknown
from condt.files import HOME
from condt.identity import identity
from condt.schema import parse

T = TypeVar("T")
BUILT_IN = HOME / "config"
CHECKS = BUILT_IN / "suites" / "checks"
# By name, because in a checkout a user's methods share their folder.
SHIPPED = {"dt", "dt-rot", "dt-prod", "condt-no-prod", "condt-rcrl", "condt"}
SHIPPED |= {"condt-released", "dt-mlp", "dt-mlp-fast", "dt-scaled"}
NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")
WARM_START = " (warm start)"
HEADER = b"#|"  # in a baseline rule, starts a line of the YAML that describes it


def config_folders() -> list[Path]:
    """The project's, then the user's."""
    return list(dict.fromkeys([BUILT_IN, Path("config").resolve()]))


class Entries(dict[str, T]):
    """Those of one kind. An entry with a fault stops only the commands that look it up."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.faults: dict[str, str] = {}

    def __missing__(self, name: str) -> T:
        if name in self.faults:
            raise InputError(self.faults[name])
        raise InputError(
            " ".join([unknown(self.kind, name, self), self.faults.get("", "")]).strip()
        )

    @property
    def names(self) -> list[str]:
        """With those that have a fault."""
        return [*self, *filter(None, self.faults)]

    @contextmanager
    def defining(self, *names: str) -> Iterator[None]:
        """An error in the block becomes these entries' fault. "" stands for unknown names."""
        try:
            yield
        except InputError as error:
            for name in names:
                self.pop(name, None)
                self.faults[name] = str(error)
        else:
            for name in filter(None, names):
                self.faults.pop(name, None)


@dataclass(frozen=True)
class Catalogue:
    suites: Entries[Suite]
    methods: Entries[Method]
    tasks: Entries[Task]
    files: dict[str, Path]  # where each method is defined
    in_faulty_suites: set[str]  # the words of those files, among which are their methods
    checks: set[str]  # the built-in suites that each answer one question of the study

    @classmethod
    def load(cls) -> Self:
        """A user's entry replaces a built-in one of the same name."""
        self = cls(Entries("suite"), Entries("method"), Entries("task"), {}, set(), set())
        suite_files = {}
        for root in dict.fromkeys([HOME, Path.cwd()]):
            config = root / "config"
            rules = _files(root / "workflow" / "baselines", ".smk")
            checks = _by_name(_files(CHECKS) if root == HOME else [])
            for name, paths in (checks | _by_name(_files(config / "suites"))).items():
                with self.suites.defining(name):
                    suite_files[name] = paths[0]
                    path = _only(paths)
                    self.suites[name] = parse(Suite, read_yaml(path), path)
            for name, paths in _by_name([*_files(config / "methods"), *rules]).items():
                with self.methods.defining(name):
                    self.files[name] = _only(paths)
                    self.methods[name] = _read_method(name, self.files[name])
            _read_tasks(config / "tasks", self.tasks)
        for name in [name for name, task in self.tasks.items() if not task.enters_paper_claims]:
            self.tasks[name] = self.tasks.pop(name)  # last, so `condt check` prefers a user's task
        for entries, files in ((self.methods, self.files), (self.suites, suite_files)):
            for name in list(entries):
                with entries.defining(name):
                    self._check_scopes(entries[name], files[name])
        self.checks.update(name for name, path in suite_files.items() if path.parent == CHECKS)
        for name in self.suites.faults:
            self.in_faulty_suites.update(re.findall(r"[\w.-]+", _raw_text(suite_files[name])))
        self._inherit()
        return self

    def _inherit(self) -> None:
        """Give each method the parts of those that it extends, where it names none itself."""
        for name, method in self.methods.items():
            if method.extends is None and method.parts(ACTING):
                self.methods[name] = method.model_copy(update={"extends": self._plain(method)})
        written = dict(self.methods)
        for name, method in written.items():
            with self.methods.defining(name):
                family = [*(written[ancestor] for ancestor in self.ancestors(name)), method]
                keys = {*ROLES, "only", "init"}
                given = {key: getattr(m, key) for m in family for key in keys & m.model_fields_set}
                if given.get("init"):  # beside its every score, because it had more training
                    given["label"] = method.label + WARM_START
                    given["latex_label"] = method.latex_label and method.latex_label + WARM_START
                self.methods[name] = method.model_copy(update=given)

    def _plain(self, method: Method) -> str | None:
        """The first method that has the same trained parts, and no settings of its own."""
        for name, other in self.methods.items():
            bare = type(other) is Method and not (
                other.extends or other.init or other.settings or other.overrides
            )
            if bare and other.parts(ROLES) == method.parts(TRAINED):
                return name
        return None

    def ancestors(self, name: str) -> dict[str, Method]:
        """The methods that one extends, the furthest first."""
        chain: dict[str, Method] = {}
        child = name
        link = self.methods[child].extends
        while link is not None:
            where = f"In {self.files[child]}"
            if link not in self.methods.names:
                raise InputError(f"{where}: {unknown('method', link, self.methods)}")
            if link == name or link in chain:
                raise InputError(f"{where}: '{link}' extends itself. Remove one 'extends'.")
            if isinstance(self.methods[link], Rule):
                raise InputError(f"{where}: '{link}' is a rule, with no parts. Remove 'extends'.")
            chain[link] = self.methods[link]
            child = link
            link = self.methods[child].extends
        return dict(reversed(chain.items()))

    def trained_as(self, name: str) -> str | None:
        """For an inference-only method, the ancestor whose checkpoints it uses."""
        method = self.methods[name]
        for ancestor, other in reversed(self.ancestors(name).items()):
            same = other.parts(ROLES) == method.parts(TRAINED) and other.init == method.init
            if method.parts(ACTING) and same:
                return ancestor
        return None

    def init_of(self, name: str) -> Init | None:
        """A method's `init`, once the whole chain is known to be sound."""
        chain = [name]
        init = self.methods[name].init
        while init:
            where = f"In {self.files[chain[-1]]}, under 'init'"
            for word, entries in ((init.method, self.methods), (init.task, self.tasks)):
                if word is not None and word not in entries.names:
                    raise InputError(f"{where}: {unknown(entries.kind, word, entries)}")
            if init.method in chain:
                circle = " starts from ".join([*chain, init.method])
                raise InputError(f"{where}: {circle}. Give one of them 'init: none'.")
            if isinstance(self.methods[init.method], Rule):
                raise InputError(f"{where}: '{init.method}' is a rule, which writes no checkpoint.")
            chain.append(init.method)
            init = self.methods[init.method].init
        return self.methods[name].init

    def _check_scopes(self, entry: Layered, path: Path) -> None:
        """Refuse an unknown scope, which would otherwise be ignored."""
        of_tasks = {*FAMILIES, *ENVIRONMENTS, *self.tasks.names}
        of_runs = {*of_tasks, *self.methods.names, *ROLES["conditioning"].built_in}
        uses = []
        if isinstance(entry, Method):
            of_runs |= set(get_args(Schedule))  # which the suite has by then decided
            uses += [("scope", word, of_tasks) for word in entry.only]
            uses += [("suite", word, set(self.suites.names)) for word in entry.suites or ()]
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
            if link in chain:
                raise InputError(f"Suite '{link}' extends itself. Remove one 'extends'.")
            chain[link] = self.suites[link]
            link = chain[link].extends
        return list(reversed(chain.values()))

    def joining(self, suite: str) -> list[str]:
        """The methods that run in a suite without its listing them."""
        listed = {name for other in self.suites.values() for name in other.methods or ()}
        listed |= self.in_faulty_suites
        joining = []
        for name in self.methods.names:  # one with a fault is taken to join, and stops the plan
            suites = self.methods[name].suites if name in self.methods else None
            joins = name not in listed if suites is None else suite in suites
            if joins:
                joining.append(name)
        return joining

    def listing_suites(self, method: str) -> list[str]:
        """The suites that list a user's method which would otherwise join every suite."""
        if self.methods[method].suites is not None or method in SHIPPED:
            return []
        return [name for name, suite in self.suites.items() if method in (suite.methods or ())]

    def external_rule(self, name: str) -> ExternalRule | None:
        rule = self.methods[name]
        if not isinstance(rule, Rule):
            return None
        digest = code_digest(self.files[name].parent, self.files_of_rule(name))
        return ExternalRule(digest=rule.same_as.get(digest, digest), hands_back=rule.hands_back)

    def files_of_rule(self, name: str) -> list[Path]:
        """Those in its identity: with its name, in a folder of that name, and that it shares."""
        path = self.files[name]
        folder = path.with_suffix("")
        inside = [file for file in folder.rglob("*") if not _is_hidden(file.relative_to(folder))]
        beside = [file for file in path.parent.iterdir() if file.stem == path.stem]
        return [file for file in (*beside, *inside, *self.shared_files(name)) if file.is_file()]

    def shared_files(self, name: str) -> list[Path]:
        rule, path = self.methods[name], self.files[name]
        assert isinstance(rule, Rule)
        files = [path.parent / shared for shared in rule.shares]
        for file in files:
            if not file.is_file():
                raise InputError(f"In {path}, under 'shares': {file} is not a file.")
        return files


def config_files() -> list[Path]:
    """Each folder's config.yaml, or config.yml, in any letter case."""
    found = (_by_name(_files(folder)).get("config") for folder in config_folders())
    return [_only(paths) for paths in found if paths]


def code_digest(folder: Path, files: list[Path]) -> str:
    """Without the headers, so a new label retrains nothing. Their settings count elsewhere."""
    texts = {
        file.relative_to(folder).as_posix(): [
            line.hex() for line in _lines(file.read_bytes()) if not line.startswith(HEADER)
        ]
        for file in files
    }
    return identity(texts)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__pycache__")) for part in path.parts)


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


def _by_name(paths: list[Path]) -> dict[str, list[Path]]:
    names = dict.fromkeys(path.stem.lower() for path in paths)
    return {name: [path for path in paths if path.stem.lower() == name] for name in names}


def _only(paths: list[Path]) -> Path:
    """Of the files that define one name."""
    name = _name(paths[0].stem, paths[0])
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} both define '{name}'. Rename one.")
    return paths[0]


def _lines(content: bytes) -> list[bytes]:
    return content.removeprefix(codecs.BOM_UTF8).splitlines()


def _read_method(name: str, path: Path) -> Method:
    if path.suffix.lower() != ".smk":
        return _labelled(parse(Method, read_yaml(path), path), name)
    # Other lines are left blank, so that errors give the file's own line numbers.
    lines = _lines(read_small(path))
    header = [line.removeprefix(HEADER) if line.startswith(HEADER) else b"" for line in lines]
    if not any(header):
        raise InputError(f"{path} needs a first line such as '#| label: {path.stem.upper()}'.")
    return _labelled(parse(Rule, parse_yaml(b"\n".join(header), path), path), name)


def _raw_text(path: Path) -> str:
    """Of a file that is not valid: its ASCII letters in lower case, without comments."""
    text = path.read_bytes()[:MAX_BYTES].replace(b"\0", b"").decode("ascii", "ignore")
    return re.sub("#.*", "", text.lower())


def _labelled(method: Method, name: str) -> Method:
    return method.model_copy(update={"label": method.label or name})


def _read_tasks(folder: Path, tasks: Entries[Task]) -> None:
    seen = set()
    for path in _files(folder):
        entries = {}
        try:
            entries = read_yaml(path)
        except InputError:
            # It may be meant to replace a built-in task, which must not then run in its place.
            keys = re.findall(r"([\w.-]+)\W?\s*:", _raw_text(path))
            names = [key for key in keys if key in tasks]
            seen.update(names)
            with tasks.defining("", *names):
                raise
        for key, entry in entries.items():
            name = str(key).lower()
            with tasks.defining(name):
                if _name(key, path) in seen:
                    raise InputError(f"In {path}: task '{name}' is already defined. Rename one.")
                seen.add(name)
                if name == "cache":
                    raise InputError(f"In {path}: rename 'cache', as results/cache is condt's own.")
                tasks[name] = parse(Task, entry, f"{path}, task '{name}'")
