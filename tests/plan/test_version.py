import shutil

from condt.runs.version import DECIDING, PACKAGE, code_digest, commit, is_pinned
from tests.workflow.driving import call


def test_the_digest_follows_the_code_that_decides_results_alone(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "condt")
    assert all(list(copy.glob(pattern)) for pattern in DECIDING)

    def after(name, edit):
        (copy / name).write_bytes(edit((copy / name).read_bytes()))
        return code_digest.__wrapped__(copy)

    assert after("cli.py", lambda text: text + b"x = 1\n") == code_digest()
    assert after("models/heads.py", lambda text: text.replace(b"\n", b"\r\n")) == code_digest()
    assert after("models/heads.py", lambda text: text.replace(b"tanh", b"sin")) != code_digest()


def test_the_source_is_pinned():
    assert is_pinned(), "run: make pin"


def test_only_a_checkout_has_a_commit(tmp_path):
    call(tmp_path, "git", "init")
    assert commit.__wrapped__(tmp_path) is None
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    call(tmp_path, "git", *author, "commit", "--allow-empty", "-m", "Start")
    assert commit(tmp_path) == call(tmp_path, "git", "log", "--format=%H")[:12]
    (tmp_path / "site-packages").mkdir()
    assert commit(tmp_path / "site-packages") is None
