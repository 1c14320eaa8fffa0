import shutil

import pytest

from condt.errors import InputError
from condt.version import PACKAGE, STAGE_OF, commit, revisions, source_digests
from tests.workflow.driving import call


@pytest.fixture
def changed_stages(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "condt", ignore=shutil.ignore_patterns("*.npz"))

    def after(name, edit):
        path = copy / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(edit(path.read_bytes() if path.exists() else b""))
        digests = source_digests.__wrapped__(copy)
        return [stage for stage, digest in source_digests().items() if digests[stage] != digest]

    return after


def test_every_place_of_a_stage_exists():
    assert all((PACKAGE / place).exists() for place in STAGE_OF)


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("cli.py", []),
        ("models/.ipynb_checkpoints/model-checkpoint.py", []),
        ("models/._model.py", []),
        ("envs/locomotion.py", ["data"]),
        ("data/store.py", ["data"]),
        ("data/samplers.py", ["training"]),
        ("models/new.py", ["training"]),
        ("evaluation/rollout.py", ["evaluation"]),
    ],
)
def test_a_statement_changes_the_digest_of_its_own_stage_alone(changed_stages, name, stages):
    assert changed_stages(name, lambda text: text + b"x = 1\n") == stages


def test_comments_docstrings_and_line_endings_change_no_digest(changed_stages):
    def reword(text):
        return text.replace(b'"""', b'"""Mine. ', 1).replace(b"\n", b"\r\n") + b"# A note."

    assert not changed_stages("models/heads.py", reword)
    assert not changed_stages("envs/families.yaml", lambda text: b"# A note.\n" + text)
    assert changed_stages("envs/families.yaml", lambda text: text + b"x: 1") == ["data"]


def test_a_syntax_error_names_its_file(changed_stages):
    with pytest.raises(InputError, match=r"heads\.py cannot be read.*line"):
        changed_stages("models/heads.py", lambda text: text + b"def")


def test_the_source_is_pinned():
    assert not revisions().edited, "run: make pin"


def test_only_a_checkout_has_a_commit(tmp_path):
    call(tmp_path, "git", "init")
    assert commit.__wrapped__(tmp_path) is None
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    call(tmp_path, "git", *author, "commit", "--allow-empty", "-m", "Start")
    assert commit(tmp_path) == call(tmp_path, "git", "log", "--format=%H")[:12]
    (tmp_path / "site-packages").mkdir()
    assert commit(tmp_path / "site-packages") is None
