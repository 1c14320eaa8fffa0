"""The next observations in the dataset that a rule gets."""

import shutil

import h5py
import numpy as np
import pytest
import yaml

from condt.data.store import ARRAYS, FINALS, MANIFEST, Episode, Store
from condt.errors import InputError
from condt.extend.export import export_store
from condt.jobs import stages
from condt.runs.plan import make_plan
from tests.builders import make_store
from tests.workflow.driving import SNAKEMAKE, call, write


@pytest.mark.parametrize("shape", [(11,), (84, 84)])
def test_a_last_step_leads_to_the_true_final_observation_or_else_to_itself(tmp_path, shape):
    def episode(values, final=None):
        seen, final = np.array([np.full(shape, x) for x in values]), final and np.full(shape, final)
        return Episode(seen, np.zeros(len(seen)), np.zeros(len(seen)), final=final)

    episodes = [episode([1, 2], final=3), episode([4], final=5), episode([6, 7, 8])]
    export_store(make_store(tmp_path / "store", episodes), tmp_path / "a.hdf5")
    with h5py.File(shutil.move(tmp_path / "a.hdf5", tmp_path / "moved.hdf5")) as file:
        expected = [np.full(shape, x) for x in (2, 3, 5, 7, 8, 8)]
        np.testing.assert_array_equal(file["next_observations"], expected)
        assert file["has_next_observation"][:].tolist() == [1, 1, 1, 1, 1, 0]
        assert file["next_observations"].is_virtual == (len(shape) == 2)


def test_an_older_store_is_built_again_unless_that_would_change_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = make_plan({"suite": "smoke", "tasks": "hopper", "methods": "dt"})
    run, task, folders = plan.runs[0], plan.tasks["hopper-tiny"], plan.request

    def exported(task):
        stages.export(run, task, folders)
        with h5py.File(folders.export(run.store_key)) as file:
            return {name: file[name][:] for name in file}

    new, path = exported(task), folders.store(run.store_key) / MANIFEST
    manifest = yaml.safe_load(path.read_text())
    del manifest["checksums"]
    manifest["arrays"] = {name: manifest["arrays"][name] for name in ARRAYS}
    path.write_text(yaml.safe_dump(manifest))
    for name in FINALS:
        path.with_name(f"{name}.bin").unlink()
    older = path.read_text()

    other = task.model_copy(update={"source": task.source.model_copy(update={"seed": 1})})
    with pytest.raises(InputError, match="now gives other episodes"):
        exported(other)
    assert path.read_text() == older
    np.testing.assert_equal(exported(task), new)
    assert new["has_next_observation"].all() and Store(path.parent).has_final.all()


@pytest.mark.slow
@pytest.mark.ci
def test_a_rule_gets_them_even_if_an_older_export_is_cached(tmp_path):
    rule = "#| label: TD\n#| hands_back: result\nrule td:\n    input: baseline.dataset\n"
    write(
        tmp_path / "workflow/baselines/td.smk",
        rule + "    output: baseline.output\n    shell: 'cp {input} got.hdf5; touch {output}'\n",
    )
    run = make_plan({"suite": "smoke", "tasks": "hopper", "methods": "dt"}).runs[0]
    write(tmp_path / f"results/cache/exports/{run.store_key}.hdf5", "older")
    call(
        tmp_path,
        *SNAKEMAKE,
        "-c1",
        "--until=keep",
        "--config",
        "suite=smoke",
        "tasks=hopper",
        "methods=td",
    )
    with h5py.File(tmp_path / "got.hdf5") as file:
        np.testing.assert_array_equal(file["next_observations"][0], file["observations"][1])
