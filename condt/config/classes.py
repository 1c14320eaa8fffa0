"""A user's class, read without running it, so that planning never imports torch."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from condt.config.catalogue import config_folders
from condt.config.roles import ROLES, Part
from condt.config.yaml_files import read_small
from condt.errors import InputError, unknown
from condt.identity import identity, outline

PASSIVE = {*sys.stdlib_module_names, "condt", "numpy", "torch"}  # importing these changes nothing


@dataclass(frozen=True)
class Code:
    part: Part
    path: Path
    # Only what the class needs of its file. Just this is hashed, and just this is ever run.
    module: ast.Module
    options: dict[str, bool]  # its constructor's further arguments, and whether each is required


def read_code(reference: str, role: str) -> Code:
    """`reference` is FILE:CLASS."""
    file, _, name = reference.rpartition(":")
    places = [folder / "methods" / file for folder in reversed(config_folders())]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise InputError(f"The {role} {reference} needs {places[0]}, which does not exist.")
    try:
        body = ast.parse(read_small(path), path).body
    except (SyntaxError, RecursionError) as error:
        raise InputError(f"{path} is not valid Python: {error}.") from None
    classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    if name not in classes:
        raise InputError(f"In {path}: {unknown('class', name, classes)}")
    module = ast.Module(_needed(body, name), type_ignores=[])
    _refuse_local_imports(module, path)
    part = Part(file=file, name=name, digest=identity(outline(module)))
    return Code(part, path, module, _options(name, classes, 1 + len(ROLES[role].arguments)))


def find_code(part: Part, role: str) -> Code:
    """The class just as a run had it, even if its file has since been renamed."""
    folders = [folder / "methods" for folder in config_folders()]
    others = (path.relative_to(folder) for folder in folders for path in folder.rglob("*.py"))
    for file in chain([part.file], others):
        with suppress(InputError):
            code = read_code(f"{file}:{part.name}", role)
            if code.part.digest == part.digest:
                return code
    raise InputError(
        f"{part.name} in {read_code(str(part), role).path} has changed since this run was planned "
        "or trained. Restore it, or run the workflow again."
    )


def _needed(body: list[ast.stmt], name: str) -> list[ast.stmt]:
    """Without the definitions and imports that the class never reaches, such as other parts."""
    statements = [single for node in body for single in _one_import_each(node)]
    named = {n.id for node in body for n in ast.walk(node) if isinstance(n, ast.Name)}
    # Nothing in the file uses such an import, so it is there for its side effects.
    wanted = {name, None} | {_defines(node) for node in statements if _may_act(node)} - named
    while True:
        kept = [node for node in statements if _defines(node) in wanted]
        used = {n.id for node in kept for n in ast.walk(node) if isinstance(n, ast.Name)}
        if used <= wanted:
            return kept
        wanted |= used


def _may_act(node: ast.stmt) -> bool:
    """Whether it imports a package that may change what others do, as a plugin does."""
    match node:
        case ast.Import(names=[ast.alias(name=module)]) | ast.ImportFrom(module=module):
            return (module or "").partition(".")[0] not in PASSIVE
    return False


def _one_import_each(node: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        yield node
        return
    for alias in node.names:
        single = copy(node)
        single.names = [alias]
        yield single


def _defines(node: ast.stmt) -> str | None:
    """The name that a statement binds, or None if it may do more than that."""
    match node:
        case ast.ClassDef(decorator_list=[]) | ast.FunctionDef(decorator_list=[]):
            return node.name
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return None
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return None if any(isinstance(n, ast.Call) for n in ast.walk(node)) else name
    return None


def _refuse_local_imports(module: ast.Module, path: Path) -> None:
    """An edit to such a module would change the method and leave its old results standing."""
    for node in ast.walk(module):
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                source = "." * node.level + (node.module or "")
                names = [source, *(f"{source}.{alias.name}" for alias in node.names)]
            case _:
                continue
        for name in names:
            top = name.partition(".")[0]
            stem = name.replace(".", "/")
            files = (f"{top}.py", f"{top}/__init__.py", f"{stem}.py", f"{stem}/__init__.py")
            nearby = (folder / file for folder in (path.parent, Path()) for file in files)
            if not top or (top != "condt" and any(file.is_file() for file in nearby)):
                raise InputError(local_import(path, name))


def local_import(path: Path, name: object) -> str:
    return (
        f"{path} imports '{name}', a local module whose edits would retrain nothing. "
        f"Move what it needs into {path.name}."
    )


def constructor(cls: ast.ClassDef) -> ast.FunctionDef | None:
    functions = (node for node in cls.body if isinstance(node, ast.FunctionDef))
    return next((node for node in functions if node.name == "__init__"), None)


def _options(name: str, classes: dict[str, ast.ClassDef], given: int) -> dict[str, bool]:
    """From the class's constructor, or else from that of a base in the same file."""
    init = constructor(classes[name])
    if init:
        arguments = init.args
        positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
        required = positional[: len(positional) - len(arguments.defaults)]
        named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        return {key: key in required for key in positional[given:]} | {
            argument.arg: default is None for argument, default in named
        }
    others = {key: value for key, value in classes.items() if key != name}
    bases = [base.id for base in classes[name].bases if isinstance(base, ast.Name)]
    return next((_options(base, others, given) for base in bases if base in others), {})
