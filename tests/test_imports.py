"""Imports between condt's packages go one way, and nothing outside the tests imports them."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package may import those before it.
ORDER = ["errors", "files", "identity", "schema", "version", "envs", "behaviour", "config", "runs"]
ORDER += ["data", "models", "training", "evaluation", "extend", "jobs", "report", "cli"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_every_package_has_a_place():
    names = {path.stem for path in (ROOT / "condt").glob("[!_]*")} - {"bundle", "revisions"}
    assert names == set(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_below_it(package):
    later = ORDER[ORDER.index(package) + 1 :]
    upward = {
        (path.name, ".".join(name))
        for path in [*ROOT.glob(f"condt/{package}/**/*.py"), *ROOT.glob(f"condt/{package}.py")]
        for name in imports(path)
        if name[0] == "condt" and set(name[1:2]) & set(later)
    }
    # A job in the fork server becomes the command that it was given.
    assert upward <= {("server.py", "condt.cli.main")}


@pytest.mark.parametrize("folder", ["benchmarks", "condt", "conformance", "support"])
def test_only_tests_import_tests(folder):
    users = {p.name for p in (ROOT / folder).rglob("*.py") for n in imports(p) if n[0] == "tests"}
    assert not users
