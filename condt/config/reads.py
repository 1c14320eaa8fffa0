"""Which settings a user's classes may read, found without running them.

A run resets the settings that nothing uses, so that they stay out of its identity. This follows
the `settings` argument through a class's file. Wherever the trail is lost, as in
`settings.model_dump()` or a call of another package, all that the value holds counts as read.
"""

import ast
from collections.abc import Iterable
from typing import Any

from condt.config.classes import Code, constructor
from condt.config.settings import GROUP_RECORDS, Settings, keys_of
from condt.config.values import canonical

# These read no setting that a run leaves unused.
HARMLESS = {"torch.nn.Module", "torch.nn.Identity"}
HARMLESS |= {"condt.Transformer", "condt.state_encoder", "condt.action_encoder"}
REFLECTION = {"locals", "vars", "eval", "exec"}


def settings_read(code: Code, role: str, trains: bool, method: Iterable[Code]) -> set[str]:
    """Keys such as `model.width`. Any class of the `method` may read what this one stores."""
    group = "contrast" if role == "loss" else ""
    nodes = list(ast.walk(code.module))
    if any(map(_hides_names, nodes)):
        return keys_of(group)
    if role == "loss":
        return _read_by_loss(code)
    trail = _Trail([one.module for one in method])
    trail.enter(code.part.name, code.module, 0, "")
    # Stored runs have these groups whole in their identities.
    named = {node.attr for node in nodes if isinstance(node, ast.Attribute) and trains}
    return trail.read.union(*map(keys_of, named & {"contrast", "rotation"}))


def _hides_names(node: ast.AST) -> bool:
    """Whether it may reach a variable without naming it, or from another function."""
    match node:
        case ast.Name(id=name):
            return name in REFLECTION
        case ast.Attribute(attr=name):
            return name in ("__dict__", "f_locals")
    return isinstance(node, ast.Global | ast.Nonlocal)


def _read_by_loss(code: Code) -> set[str]:
    """The keys that its own constructor names, or all if it passes the settings on."""
    every = keys_of("contrast")
    *_, own = (node for node in code.module.body if _defined(node) == code.part.name)
    match [node for node in ast.walk(own) if _defined(node) == "__init__"]:
        case [ast.FunctionDef(args=ast.arguments(args=[_, first, *_])) as init]:
            nodes = list(ast.walk(init))
            uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == first.arg]
            taken = [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.value in uses]
            read = {f"contrast.{name}" for name in taken}
            if len(taken) == len(uses) and read <= every:
                return read
    return every


def _word(node: ast.AST) -> object:
    """The name, attribute or text that a node spells."""
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
            return word
    return None


def _defined(node: ast.AST) -> str | None:
    return node.name if isinstance(node, ast.ClassDef | ast.FunctionDef) else None


def _full_name(name: str, module: ast.Module) -> str:
    """`torch.nn.Module` for `nn.Module`, by the file's imports."""
    first, dot, rest = name.partition(".")
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                if first == (alias.asname or alias.name):
                    return package + alias.name + dot + rest
    return name


class _Trail:
    """Follows a value that is one `group` of the settings, or all of them if that is ""."""

    def __init__(self, modules: list[ast.Module]) -> None:
        nodes = (node for module in modules for node in ast.walk(module))
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self.followed: set[tuple[ast.AST, str]] = set()
        self.read: set[str] = set()

    def lose(self, group: str) -> None:
        self.read |= keys_of(group)

    def follow(self, node: ast.AST, group: str) -> None:
        """`node` is an expression that has the value."""
        if (node, group) in self.followed:
            return
        self.followed.add((node, group))
        match self.parents[node]:
            case ast.Attribute() as attribute:
                self._take(attribute, group)
            case ast.Assign(targets=targets):
                for target in targets:
                    self._store(target, group)
            case ast.AnnAssign(target=target):
                self._store(target, group)
            case ast.Tuple() as packed:  # as in `self.a, self.b = settings, layout`
                self._unpack(packed, node, group)
            case ast.Call(args=arguments) as call if node in arguments:
                before = arguments[: arguments.index(node)]
                self._call(call, sum(_word(one) != "self" for one in before), group)
            case ast.keyword(arg=str(name)) as keyword:
                self._call(self.parents[keyword], name, group)
            case _:
                self.lose(group)

    def _take(self, attribute: ast.Attribute, group: str) -> None:
        name = attribute.attr
        if name == "model_copy":
            self.follow(self.parents[attribute], group)
        elif not group and name in GROUP_RECORDS:
            self.follow(attribute, name)
        elif canonical(f"{group}.{name}") in keys_of(group):
            self.read.add(canonical(f"{group}.{name}"))
        elif hasattr(GROUP_RECORDS.get(group, Settings), name):  # a method, such as model_dump
            self.lose(group)

    def _unpack(self, packed: ast.Tuple, node: ast.AST, group: str) -> None:
        match self.parents[packed]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(packed.elts):
                paired: dict[ast.AST, ast.AST] = dict(zip(packed.elts, targets, strict=True))
                self._store(paired[node], group)
            case _:
                self.lose(group)

    def _store(self, target: ast.AST, group: str) -> None:
        scope = self._enclosing(target, ast.FunctionDef)
        if isinstance(target, ast.Name) and scope:
            self._follow_name(target.id, ast.walk(scope), ast.Name, group)
        elif isinstance(target, ast.Attribute):  # as text, it may go to getattr
            self._follow_name(target.attr, self.parents, ast.Attribute | ast.Constant, group)
        else:
            self.lose(group)

    def _follow_name(self, name: str, nodes: Iterable[ast.AST], kind: Any, group: str) -> None:
        for node in nodes:
            stored = isinstance(getattr(node, "ctx", None), ast.Store)
            if isinstance(node, kind) and _word(node) == name and not stored:
                self.follow(node, group)

    def _call(self, call: ast.AST, place: int | str, group: str) -> None:
        """The value is the argument at `place`, which is a position or a keyword."""
        if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args):
            self.lose(group)
            return
        module = self._enclosing(call, ast.Module)
        owner = self._enclosing(call, ast.ClassDef)
        called = ast.unparse(call.func)
        if owner and called.startswith("super(") and called.endswith(").__init__"):
            names = [ast.unparse(base) for base in owner.bases]
        else:
            names = [called.removeprefix("self.").removesuffix(".__init__")]
        for name in names:
            self.enter(name, module, place, group)

    def enter(self, name: str, module: ast.Module, place: int | str, group: str) -> None:
        """Follow an argument into the class or the function of this name."""
        found = [node for node in ast.walk(module) if _defined(node) == name]
        if not found and _full_name(name, module) not in HARMLESS:
            self.lose(group)
        for node in found:
            if isinstance(node, ast.FunctionDef):
                self._enter_function(node, place, group)
            elif isinstance(node, ast.ClassDef):
                self._enter_class(node, module, place, group)

    def _enter_class(
        self, node: ast.ClassDef, module: ast.Module, place: int | str, group: str
    ) -> None:
        init = constructor(node)
        if init:
            self._enter_function(init, place, group)
        elif node.decorator_list or node.name in map(
            ast.unparse, node.bases
        ):  # such as a dataclass
            self.lose(group)
        else:
            for base in node.bases:
                self.enter(ast.unparse(base), module, place, group)

    def _enter_function(self, function: ast.FunctionDef, place: int | str, group: str) -> None:
        given = function.args
        positional = [one.arg for one in (*given.posonlyargs, *given.args)]
        if isinstance(self.parents[function], ast.ClassDef):
            positional = positional[1:]
        places: dict[int | str, str] = dict(enumerate(positional))
        places |= {name: name for name in (*positional, *(one.arg for one in given.kwonlyargs))}
        if place in places and not function.decorator_list:
            self._follow_name(places[place], ast.walk(function), ast.Name, group)
        else:
            self.lose(group)

    def _enclosing(self, node: ast.AST, kind: type) -> Any:
        while node in self.parents and not isinstance(node, kind):
            node = self.parents[node]
        return node if isinstance(node, kind) else None
