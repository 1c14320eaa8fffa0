"""Which edits make the real Snakemake do work again, in a copy of the workflow."""

import os
import re
import shutil
import sys

import h5py
import numpy as np
import pytest

from tests.workflow.driving import REPOSITORY, call, write

pytestmark = [pytest.mark.slow, pytest.mark.ci]

FILES = {
    "config/config.yaml": "suite: mine",
    "config/suites/mine.yaml": "extends: smoke\ntasks: mine\nmethods: mine\n",
    "config/methods/mine.yaml": "label: Mine\nsettings: {training: {rate: 0.001}}\n",
    "config/tasks/mine.yaml": "mine: {env: hopper, source: {kind: file, path: mine.hdf5}}\n",
}


def snakemake(folder, *arguments):
    return call(folder, sys.executable, "-m", "snakemake", "--cores=1", *arguments)


def planned(folder, *arguments):
    table = snakemake(folder, "--dry-run", *arguments)
    return set(re.findall(r"^(dataset|train|evaluate|report) +\d+$", table, re.MULTILINE))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.copy(REPOSITORY / "Snakefile", folder)
    for name in ("workflow", "profiles"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name, text in FILES.items():
        write(folder / name, text)
    (folder / "data").mkdir()
    with h5py.File(folder / "data/mine.hdf5", "w") as file:
        rng = np.random.default_rng(0)
        file["observations"], file["actions"] = rng.random((40, 11)), rng.random((40, 3))
        file["rewards"], file["terminals"] = rng.random(40), np.arange(40) % 10 == 9
    snakemake(folder)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    """With its dates, and with Snakemake's record of each job's code and parameters."""
    return shutil.copytree(finished, tmp_path / "copy")


def edit(path, old, new):
    """Keeps the file's date."""
    before, text = path.stat(), path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_cosmetic_edit_or_a_new_date_reruns_nothing(folder):
    """https://github.com/snakemake/snakemake/issues/1694
    https://github.com/Clinical-Genomics/BALSAMIC/issues/1213
    """
    edit(folder / "config/methods/mine.yaml", "0.001}}", "1e-3}}  # the usual")
    edit(folder / "workflow/rules/runs.smk", "{params.command}", "{params.command} # a note")
    for pattern in ("results/cache/checkpoints/**/*", "results/cache/stores/**/*", "data/*"):
        for path in folder.glob(pattern):
            path.touch()
    assert "Nothing to be done" in snakemake(folder)
    assert planned(folder, "--config", f"data_dir={folder / 'data'}") == set()


@pytest.mark.parametrize(
    ("old", "new", "jobs"),
    [("0.001", "0.002", {"train", "evaluate", "report"}), ("Mine", "Ours", {"report"})],
)
def test_an_edit_that_matters_is_seen_without_dates_or_metadata(folder, old, new, jobs):
    """https://github.com/snakemake/snakemake/issues/3095
    https://github.com/snakemake/snakemake/issues/4134
    """
    shutil.rmtree(folder / ".snakemake")
    edit(folder / "config/methods/mine.yaml", old, new)
    assert planned(folder) == jobs


def test_other_data_of_the_same_name_size_and_date_is_trained_on_anew(folder):
    """https://github.com/snakemake/snakemake/issues/3095"""
    before = (path := folder / "data/mine.hdf5").stat()
    with h5py.File(path, "r+") as file:
        file["rewards"][0] += 1
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert planned(folder) == {"dataset", "train", "evaluate", "report"}
