"""No edit to the config passes for the paper's data or settings."""

import shutil

import pytest

from condt.config import catalogue
from condt.report.pins import Pins
from support.synthetic import write


def test_the_pins_are_those_of_the_projects_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Pins.from_config() == Pins.load(), (
        "if the change is meant, run: python -m condt.report.pins"
    )


@pytest.mark.parametrize("where", ["working folder", "checkout"])
@pytest.mark.parametrize(
    ("file", "old", "new", "scope"),
    [
        ("suites/paper", "target: 3600", "target: 1800", "not the paper's settings"),
        ("methods/dt", "token", "product", "not the paper's settings"),
        ("tasks/d4rl-gym", "env: hopper", "env: walker2d", "other official data"),
        ("suites/paper", "target: 12000", "target: 6000", "the paper's data and size"),
    ],
)
def test_an_edit_is_named_where_it_bears(tmp_path, read, monkeypatch, where, file, old, new, scope):
    root = tmp_path if where == "working folder" else tmp_path / "checkout"
    path = shutil.copytree(catalogue.BUILT_IN, root / "config") / f"{file}.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    if where == "checkout":
        monkeypatch.setattr(catalogue, "HOME", root)
    files = read(write(tmp_path, tasks="hopper-medium", methods="dt,condt", seeds=1))
    assert files["claims.csv"][0]["scope"].startswith(scope)
    assert bool(files["published.csv"]) == scope.startswith("the paper's")
