"""The tasks beyond the paper's."""

import csv
import hashlib
import io
import re
import shutil
from collections import Counter
from itertools import product

import h5py
import numpy as np
import pytest

import condt
from condt.config.catalogue import Catalogue
from condt.config.sources import D4RLSource
from condt.config.tasks import Task
from condt.data.commands import summarise
from condt.data.sources import episodes_of
from condt.errors import InputError
from condt.files import HOME
from condt.report.analysis import paper
from condt.report.analysis.grid import Grid
from condt.report.pins import protocol
from condt.report.topics import published
from condt.runs.plan import make_plan
from support.synthetic import configure, write
from tests.data.classic import play
from tests.manual import type_in, write_files

TASKS = Catalogue.load().tasks
MAZE = TASKS["antmaze-large-play"]
MAZE_PATH = (
    "ant_maze_v2/Ant_maze_hardest-maze_noisy_multistart_True_multigoal_False_sparse_fixed.hdf5"
)


def maze_file():
    """Two runs of 10 steps. The first is at the goal on rows 4 to 6."""
    at_goal = np.isin(np.arange(20), (4, 5, 6))
    with h5py.File(content := io.BytesIO(), "w") as file:
        file["observations"], file["actions"] = np.ones((20, 29)), np.zeros((20, 8))
        file["rewards"], file["terminals"] = at_goal.astype(float), at_goal
        file["timeouts"] = np.arange(20) % 10 == 9
    return content.getvalue()


def test_the_checksums_are_the_published_ones(shared_data):
    table = (shared_data / "d4rl-other-tasks/checksums.tsv").read_text()
    listed = set(re.findall(r"offline_rl/(\S+)\t(\d+)\t(\w+)", table))
    tasks = make_plan({"suite": "d4rl", "tasks": "gym,adroit"}).tasks
    assert len(tasks) == 18
    for name, task in tasks.items():
        source = task.source
        assert (f"{source.folder}/{source.file}", str(source.bytes), source.sha256) in listed
        assert re.fullmatch(rf"{name}-v[12]\.hdf5", source.file.replace("_", "-"))
        assert name.startswith(task.env)


def test_an_unpinned_file_must_arrive_whole_and_its_checksum_is_recorded(host, tmp_path):
    host.files[MAZE_PATH] = (content := maze_file())[:-100]
    with pytest.raises(InputError, match="not a whole HDF5 file"):
        list(episodes_of(MAZE, tmp_path))
    host.files[MAZE_PATH], host.faults[MAZE_PATH] = content, ["unlabelled page"]
    episodes = list(episodes_of(MAZE, tmp_path, changes=(changes := Counter())))
    assert [(len(e.rewards), e.rewards.sum()) for e in episodes] == [
        (5, 1), (1, 1), (1, 1), (3, 0), (10, 0)
    ]  # fmt: skip
    checksum = hashlib.sha256(content).hexdigest()
    assert changes == {f"file without a pinned checksum, with SHA-256 {checksum}": 1}


def test_a_truncated_copy_without_a_checksum_is_downloaded_again(host, tmp_path):
    host.files[MAZE_PATH] = maze_file()
    (tmp_path / MAZE.source.file).write_bytes(maze_file()[:-100])
    for _ in range(2):
        assert len(list(episodes_of(MAZE, tmp_path))) == 5
    assert len(host.requests) == 1


@pytest.mark.parametrize("name", ["antmaze-medium-play", "antmaze-medium-diverse"])
def test_an_expected_checksum_is_checked_and_changes_no_identity(host, tmp_path, name):
    task = TASKS[name]

    def with_source(**changes):
        return Task(env=task.env, source=task.source.model_dump() | changes)

    content = maze_file()
    host.files[f"{task.source.folder}/{task.source.file}"] = content
    (tmp_path / task.source.file).write_bytes(content)
    with pytest.raises(InputError, match="wrong checksum"):
        list(episodes_of(task, tmp_path))
    matching = with_source(expected_sha256=hashlib.sha256(content).hexdigest())
    assert len(list(episodes_of(matching, tmp_path))) == 5
    assert task.identity(tmp_path) == with_source(expected_sha256=None).identity(tmp_path)


def test_another_episode_rule_gives_other_episodes_and_another_identity(host, tmp_path):
    host.files[MAZE_PATH] = maze_file()
    whole = Task(env=MAZE.env, source=MAZE.source.model_dump() | {"ends": "timeouts"})
    assert [e.rewards.sum() for e in episodes_of(whole, tmp_path)] == [3, 0]
    assert whole.dataset(tmp_path).description.endswith("split at timeouts")
    others = [task for task in TASKS.values() if isinstance(task.source, D4RLSource)]
    assert len({task.identity(tmp_path) for task in (whole, *others)}) == len(others) + 1


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "low", "high"), [("ant-medium", 2000, 4300), ("door-expert", 2900, 3100)]
)
def test_a_replica_earns_about_what_its_file_does(name, low, high, shared_data):
    task = TASKS[f"{name}-replica"]
    source = task.source.model_copy(update={"steps": None, "episodes": 4})
    episodes = episodes_of(
        task.model_copy(update={"source": source}), shared_data / "d4rl-other-tasks"
    )
    assert low < np.median([episode.rewards.sum() for episode in episodes]) < high


def test_each_game_has_a_task_in_rl_unpluggeds_folder(tmp_path):
    assert len([name for name in TASKS if name.endswith("-dqn")]) == 46
    assert TASKS["upndown-dqn"].source.shard("upndown", 3) == "UpNDown/run_1-00003-of-00050"
    assert "another ROM" in TASKS["gopher-dqn"].dataset(tmp_path).description
    assert "another ROM" not in TASKS["asterix-dqn"].dataset(tmp_path).description
    assert condt.normalized_score("asterix", 8503.3) == pytest.approx(100)
    assert np.isnan(condt.normalized_score("pooyan", 1000))


def test_the_pinned_protocols_are_those_of_the_suite():
    pinned = {k: v for source in paper.sources().values() for k, v in source.protocols.items()}
    plan = make_plan({"suite": "d4rl", "tasks": [*pinned], "methods": "dt", "seeds": 1})
    assert pinned == {run.task: protocol(plan.tasks[run.task], run.settings) for run in plan.runs}


def test_corls_scores_stand_only_beside_the_suites_own_data_and_settings(tmp_path, monkeypatch):
    def beside(**more):
        part = {"tasks": "antmaze-umaze-diverse,door-expert", "methods": "dt", "seeds": 2}
        grid = Grid.load(write(tmp_path, lambda run: 50, suite="d4rl", **part, **more))
        numbers = published.numbers(grid)
        assert len(list(published.tables(grid, numbers))) == len(numbers)
        return dict(zip(numbers["task"], numbers["published_mean"], strict=True))

    monkeypatch.chdir(tmp_path)
    assert beside() == {"antmaze-umaze-diverse": 51.75, "door-expert": 104.87}
    assert beside(settings={"evaluation.target": 7}) == {}
    source = f"{{kind: file, path: a.hdf5, sha256: {'a' * 64}}}"
    configure(tmp_path, "tasks/mine.yaml", f"door-expert: {{env: door, source: {source}}}")
    assert beside() == {"antmaze-umaze-diverse": 51.75}


def test_inspect_takes_a_users_task_before_a_newer_environment_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    play(path := tmp_path / "a.hdf5", "CartPole-v1", 3, 500)
    task = "{env: {id: CartPole-v1, step_limit: 500}, source: {kind: file, path: a.hdf5}}"
    configure(tmp_path, "tasks/mine.yaml", f"ant: {task}")
    assert summarise(path, "ant").episodes == 3


def test_an_environment_that_fails_without_a_message_gets_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "broken_world.py").write_text(
        "import gymnasium\ndef build():\n    assert 1 == 2\ngymnasium.register('Broken-v0', build)"
    )
    with pytest.raises(InputError, match=r"(?s)cannot make .*AssertionError at .*line 3: assert 1"):
        condt.make_env({"id": "broken_world:Broken-v0", "step_limit": 5})
    with pytest.raises(InputError, match=r"cannot make ant: .*missing\.xml"):
        condt.make_env("ant", xml_file="missing.xml")


def test_the_manuals_table_has_every_task_and_marks_those_outside_the_claims():
    def expanded(word):
        parts = re.split(r"[{}]", word)
        return {"".join(one) for one in product(*(part.split(",") for part in parts))}

    listed = {}
    for row in re.findall(
        r"^\| (?:`\w+`|several) \|(.*?)\|", (HOME / "docs/tasks.md").read_text("utf-8"), re.M
    ):
        for word in re.findall("`(.*?)`", row):
            listed |= dict.fromkeys(expanded(word), "†" not in row)
    assert listed == {name: task.enters_paper_claims for name, task in TASKS.items()}


@pytest.mark.slow
def test_the_manuals_small_dt_learns_to_walk(tmp_path, shared_data):
    (tmp_path / "data").mkdir()
    shutil.copy(shared_data / "d4rl-other-tasks/ant_medium-v2.hdf5", tmp_path / "data")
    write_files("A small DT on Ant", tmp_path)
    type_in(tmp_path, "condt run --cores 2 all --config suite=ant-short seeds=1")
    [run] = csv.DictReader((tmp_path / "reports/ant-short/runs.csv").read_text().splitlines())
    assert float(run["raw_return"]) > 2700  # 100 steps of training earn about 1900


def test_every_ant_task_asks_for_a_return_that_its_data_has():
    plan = make_plan({"suite": "d4rl", "tasks": "ant", "methods": "dt", "seeds": 1})
    assert [run.settings.evaluation.target for run in plan.runs] == [None] * 6
