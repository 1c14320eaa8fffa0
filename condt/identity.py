"""Hashes that name datasets, runs and code, and seeds derived from names."""

import ast
import hashlib
import json
from pathlib import Path


def identity(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def derive_seed(*parts: object) -> int:
    """A seed for one purpose, so that no random stream depends on another's use."""
    return int(identity(*parts), 16)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str | None:
    return sha256_of(path)[:12] if path.is_file() else None


def python_digest(path: Path) -> str:
    return identity(outline(ast.parse(path.read_bytes(), path)))


def outline(node: object) -> object:
    """The code without its layout, comments and docstrings. `ast.dump` varies with the Python."""
    match node:
        case list():
            return [outline(item) for item in node if not _is_docstring(item)]
        case ast.Constant():
            return ascii(node.value)
        case ast.AST():
            fields = {key: outline(value) for key, value in ast.iter_fields(node)}
            return type(node).__name__, {k: v for k, v in fields.items() if v not in (None, [])}
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
