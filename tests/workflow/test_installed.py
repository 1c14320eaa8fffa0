"""`condt run` in an empty folder, installed from a wheel and from a git URL."""

import csv
import os
import site
import sys
import venv

import pytest

from tests.manual import write_files
from tests.workflow.driving import REPOSITORY, call, write


def wheel(folder):
    call(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", REPOSITORY)
    return next(folder.glob("condt-*.whl"))


def git_url(folder):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [pytest.param(wheel, marks=pytest.mark.ci), git_url])
def test_an_installed_condt_runs_a_users_config_and_baselines(tmp_path, source):
    # It borrows this environment's libraries, but not the .pth file that points to the checkout.
    venv.create(tmp_path / "venv")
    (libraries,) = tmp_path.glob("venv/lib/*/site-packages")
    python, condt = (tmp_path / "venv/bin" / name for name in ("python", "condt"))
    install = ["pip", "--python", python, "install", "--no-deps", source(tmp_path)]
    call(tmp_path, sys.executable, "-m", *install)
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    work = tmp_path / "my work"
    write(work / "config/config.yaml", "suite: mine")
    write(work / "config/suites/mine.yaml", "extends: smoke\ntasks: hopper-tiny\nmethods: dt")
    for heading in ("A new loss", "A baseline rule"):
        write_files(heading, work)
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    assert str(libraries) in call(work, python, "-c", "import condt; print(condt)", env=clean)
    call(work, condt, "run", "--cores", "8", "all", env=clean)
    with (work / "reports/mine/runs.csv").open(encoding="utf-8") as file:
        assert [row["method"] for row in csv.DictReader(file)] == ["dt", "infonce", "ridge"]
