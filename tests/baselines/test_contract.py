"""`condt check` passes sound methods, and names the fault of unsound ones."""

import shutil

import pytest
from typer.testing import CliRunner

from condt.check.contract import check_method
from condt.check.subject import Subject, runs_to_check
from condt.cli import app
from condt.spec.errors import InputError
from tests.builders import SIX
from tests.manual import write_files
from tests.workflow.driving import REPOSITORY, write

CONDITIONING = """
import random
import torch
from torch import nn

class Mine(nn.Module):
    tokens = 2

    def __init__(self, settings, layout):
        super().__init__()
        self.noise = torch.randn(settings.model.width)
        self.layer = nn.Linear(1, 1)
        self.calls = 0

    def forward(self, returns, states, actions):
        self.calls += self.training
        return {}
"""
LOSS = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, settings):
        super().__init__()

    def forward(self, latents):
        return {}
"""


def faults(method):
    return {check: fault for _, check, fault in check_method(method) if fault}


@pytest.mark.parametrize("method", [*SIX, "condt-released", "bc", "film", "infonce"])
def test_built_in_methods_and_the_examples_keep_the_contract(folder, method):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")
    write_files("A new loss", folder)
    found = list(check_method(method))
    assert {kind for kind, _, _ in found} == {"vectors", "frames"}
    assert [fault for _, _, fault in found if fault] == []


@pytest.mark.parametrize(
    ("tokens", "check"),
    [
        ("states, actions, actions", "gives tokens of the right shape"),
        ("returns, actions", "gives tokens of the right shape"),
        ("states * returns.log(), actions", "gives a loss for each step"),
        ("states + (0 * states).sqrt(), actions", "has finite gradients"),
        ("states + torch.randn_like(states), actions", "repeats in evaluation"),
        ("0 * states + returns, actions", "sees the present state"),
        ("states + actions, actions", "ignores its own action"),
        ("states * returns.mean(), actions", "ignores the future and padding"),
        ("states - self.training * states.mean(0), actions", "ignores other episodes"),
        ("states * returns.cumsum(-2), actions", "acts as it was trained"),
        ("states * (1 + self.training * random.random()), actions", "trains alike from one seed"),
        ("states + self.noise, actions", "is the same once saved and loaded"),
        ("states * (1 + 1e-6 * self.calls), actions", "resumes as it was stopped"),
    ],
)
def test_a_faulty_conditioning_fails_its_check(folder, tokens, check):
    write(folder / "config/methods/mine.yaml", "{label: M, conditioning: m.py:Mine, only: gym}")
    write(folder / "config/methods/m.py", CONDITIONING.format(tokens))
    assert check in faults("mine")


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        ("latents.mean(dim=0)", "scalar"),
        ("latents.detach().mean()", "no gradient"),
        ("(latents[:, 0] - latents[:, 1]).square().sum().sqrt()", "equal within each line"),
    ],
)
def test_a_faulty_loss_fails_its_check(folder, loss, words):
    write(folder / "config/methods/mine.yaml", "{label: M, loss: m.py:Mine, only: gym}")
    write(folder / "config/methods/m.py", LOSS.format(loss))
    assert words in faults("mine")["gives a loss that can be learnt"]


def test_the_command_fails_and_gives_the_line_of_an_error(folder):
    write(folder / "config/methods/mine.yaml", "{label: M, conditioning: m.py:Mine, only: gym}")
    write(folder / "config/methods/m.py", CONDITIONING.format("states, acions"))
    done = CliRunner().invoke(app, ["check", "mine"])
    assert done.exit_code == 1
    assert "NameError" in done.output
    assert "m.py, line 17" in done.output


def test_a_checkpoint_follows_its_class_to_another_file_but_not_through_an_edit(folder):
    shutil.copytree(REPOSITORY / "examples/config", folder / "config")
    subject = Subject(runs_to_check("film", "smoke")["vectors"], folder)
    model, checkpoint = subject.trained
    moved = (folder / "config/methods/film.py").rename(folder / "config/methods/parts.py")
    assert checkpoint.model()(subject.steps()).equal(model.eval()(subject.steps()))
    moved.with_name("film.py").write_text(moved.read_text().replace("ReLU", "Tanh"))
    moved.unlink()
    with pytest.raises(InputError, match="has changed since"):
        checkpoint.model()
