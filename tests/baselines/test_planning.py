"""Which suites a user's method joins, and which edits retrain it."""

import pytest

from condt.spec.errors import InputError
from condt.spec.plan import make_plan
from tests.builders import SIX
from tests.manual import write_files
from tests.workflow.driving import REPOSITORY, write

PARTS = '''
from torch import nn
import math

GAIN = 2.0

def gate(returns):
    return GAIN * returns

class First(nn.Module):
    """Words."""
    tokens = 2
    def __init__(self, settings, layout, depth=1):
        super().__init__()
    def forward(self, returns, states, actions):
        return gate(returns) * states, actions

class Second(nn.Module):
    tokens = 2
    def forward(self, returns, states, actions):
        return math.pi * states, actions
'''


def identities(**config):
    plan = make_plan({"suite": "smoke", "tasks": "hopper"} | config)
    return {run.method: run.training_id for run in plan.runs}


def retrained(path, old, new):
    before, text = identities(), path.read_text()
    assert old in text
    path.write_bytes(text.replace(old, new).encode())
    return {method for method, name in identities().items() if name != before[method]}


@pytest.fixture
def methods(folder):
    write(folder / "config/methods/parts.py", PARTS)
    for name in ("First", "Second"):
        text = f"label: The {name}\nconditioning: parts.py:{name}\n"
        write(folder / f"config/methods/{name.lower()}.yaml", text)
    return folder / "config/methods"


def test_the_shipped_examples_are_the_docs_and_keep_to_their_sizes(folder):
    files = write_files("baselines.md", "A new conditioning", folder)
    shipped = REPOSITORY.glob("examples/config/methods/*.*")
    assert files == {f"config/methods/{path.name}": path.read_text() for path in shipped}
    for name, text in files.items():
        assert len(text.splitlines()) <= (10 if name.endswith(".yaml") else 40)


def test_a_new_method_joins_every_suite_and_renames_no_other_run(folder):
    before = identities()
    write_files("baselines.md", "A variant", folder)
    after = identities()
    assert list(after) == [*SIX, "condt-cold"]
    assert before.items() < after.items()
    assert "condt-cold" in identities(suite="paper")
    assert list(identities(methods="dt")) == ["dt"]


def test_a_method_may_name_its_suites(folder):
    write(folder / "config/methods/mine.yaml", "label: Mine\nsuites: [quick]")
    assert "mine" in identities(suite="quick")
    assert "mine" not in identities()
    assert "iql" not in identities()
    assert list(identities(methods="mine,iql")) == ["mine", "iql"]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("parts.py", "* states, actions\n\nclass", "+ states, actions\n\nclass", {"first"}),
        ("parts.py", "GAIN = 2.0", "GAIN = 3.0", {"first"}),
        ("parts.py", "GAIN * returns", "GAIN + returns", {"first"}),
        ("parts.py", "depth=1", "depth=2", {"first"}),
        ("parts.py", "import math", "import numpy as math", {"second"}),
        ("parts.py", "GAIN = 2.0", "GAIN = 2.0\nnn.Module.gain = 1", {"first", "second"}),
        ("parts.py", "Words.", "Other words.", set()),
        ("parts.py", "tokens = 2\n", "tokens = (2)  # a comment\n\n", set()),
        ("parts.py", "\n", "\r\n", set()),
        ("first.yaml", "The First", "Renamed", set()),
        ("first.yaml", "label", "settings: {options: {depth: 5}}\nlabel", {"first"}),
    ],
)
def test_an_edit_retrains_only_the_methods_that_it_reaches(methods, file, old, new, expected):
    assert retrained(methods / file, old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x.T @ x + penalty", "x.T @ x", {"ridge"}),
        ("penalty: 1e-3", "penalty: 1e-2", {"ridge"}),
        ("Ridge regression", "Linear", set()),
        ("\n", "\r\n", set()),
    ],
)
def test_an_edit_to_a_rule_retrains_it_alone(folder, old, new, expected):
    write_files("baselines.md", "A baseline rule", folder)
    assert retrained(folder / "workflow/baselines/ridge.smk", old, new) == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("first.yaml", ":First", ":Frist", "Unknown class 'Frist'. Did you mean 'First'"),
        ("first.yaml", "parts.py", "lost.py", r"lost\.py, which does not exist"),
        ("first.yaml", "parts.py:First", "prodcut", "Did you mean 'product'"),
        ("first.yaml", "label", "settings: {options: {dept: 5}}\nlabel", "Did you mean 'depth'"),
        ("parts.py", "depth=1", "depth", "needs 'depth'"),
        ("parts.py", "GAIN = 2.0", "GAIN = ", r"not valid Python.*line 5"),
        ("parts.py", "GAIN = 2.0", "from parts import GAIN", "a local module"),
    ],
)
def test_a_mistake_is_refused_before_any_job(methods, file, old, new, message):
    with pytest.raises(InputError, match=message):
        retrained(methods / file, old, new)
