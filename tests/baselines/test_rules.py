"""A baseline's rule under the real Snakemake, when it is killed, edited or badly written."""

import json
import os

import pytest

from tests.workflow.driving import SNAKEMAKE, call, write

RULE = """#| label: Mine
#| hands_back: result
import condt
{top}
rule mine:
    output:
        baseline.output,
    {action}
"""
RUN = [*SNAKEMAKE, "-c1", "--until=keep", "--config", "suite=smoke", "tasks=hopper", "methods=mine"]

pytestmark = [pytest.mark.slow, pytest.mark.ci]


def run(folder, action='shell: "sh work.sh {output:q}"', top="", **options):
    write(folder / "workflow/baselines/mine.smk", RULE.format(top=top, action=action))
    return call(folder, *RUN, **options)


def kept(folder):
    return [path.read_text() for path in folder.glob("results/cache/baselines/mine/*/*.json")]


def test_what_a_killed_rule_wrote_is_never_used(tmp_path):
    write(tmp_path / "work.sh", 'echo half >"$1"; kill -9 0')
    run(tmp_path, fails=True, start_new_session=True)
    drafts = tmp_path.glob(".snakemake/condt/*/drafts/**/seed0-*.json")
    assert [path.read_text() for path in drafts] == ["half\n"]
    assert kept(tmp_path) == []

    write(tmp_path / "work.sh", 'echo whole >"$1"')
    run(tmp_path)
    assert kept(tmp_path) == ["whole\n"]
    assert list(tmp_path.glob(".snakemake/condt/*")) == []


def test_what_a_rule_wrote_after_an_edit_is_not_kept(tmp_path):
    write(tmp_path / "work.sh", 'echo edited >workflow/baselines/mine.py; echo new >"$1"')
    assert "have changed" in run(tmp_path, fails=True)
    assert kept(tmp_path) == []


def test_rules_keep_to_the_machines_cores_whatever_cores_says(tmp_path):
    action = 'shell: "mkdir busy; sleep 1; rmdir busy; echo alone >{output:q}"'
    write(tmp_path / "workflow/baselines/mine.smk", RULE.format(top="", action=action))
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    call(tmp_path, *one_core, *RUN, "seeds=2", "--cores=8")
    assert kept(tmp_path) == ["alone\n"] * 2


def test_a_script_that_shares_the_rules_name_runs(tmp_path):
    write(tmp_path / "workflow/baselines/mine.py", "open(snakemake.output[0], 'w').write('[1]')")
    run(tmp_path, 'script: "mine.py"')
    assert list(map(json.loads, kept(tmp_path))) == [[1]]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"action": 'script: "other.py"'}, "uses other.py, whose edits would retrain nothing"),
        ({"action": 'conda: "other.yaml"\n    shell: "true"'}, "Name it mine.yaml"),
        ({"top": "request = 1"}, "defines 'request'"),
    ],
)
def test_a_rule_that_could_give_a_wrong_result_is_refused(tmp_path, fault, message):
    for name in ("other.py", "other.yaml"):
        write(tmp_path / "workflow/baselines" / name, "")
    output = run(tmp_path, **fault, fails=True)
    assert message in output
    assert "Traceback" not in output
