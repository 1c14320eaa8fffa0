"""What the manual points to is there."""

import re

import pytest

from tests.workflow.driving import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_no_abandoned_or_heavy_library_is_installed():
    """https://github.com/takuseno/d3rlpy/issues/412
    https://github.com/Farama-Foundation/D4RL/issues/231
    https://github.com/tinkoff-ai/CORL/issues/16
    """
    locked = set(re.findall(r"^[\w-]+", (REPOSITORY / "requirements.lock").read_text(), re.M))
    assert "mujoco" in locked
    assert not locked & {"d4rl", "mujoco-py", "mujoco_py", "gym", "tensorflow", "gsutil"}
