"""A guard on pins: a stage that yields something else must not keep its runs' identities."""

import json

import pytest

from support.loopback import Host
from tests import golden

PINNED = json.loads(golden.FILE.read_text())
TAKE_AGAIN = "take the values again: make golden"


def assert_pinned(name, found, stages):
    for key, values in found.items():
        assert values == pytest.approx(PINNED[name][key], rel=1e-4, abs=1e-5), (
            f"The {key} of {name} have changed. Raise the revision of {stages} in "
            "condt/revisions.json, unless only rounding or a random stream changed, with the "
            f"same distribution. Then {TAKE_AGAIN}"
        )


def test_the_values_are_of_these_revisions():
    assert PINNED["revisions"] == golden.pinned_revisions(), TAKE_AGAIN


@pytest.mark.parametrize("name", golden.RUNS)
def test_a_method_trains_and_acts_as_before(name, tmp_path):
    assert_pinned(name, golden.of_run(name, tmp_path), "training or evaluation")


@pytest.mark.parametrize("name", golden.SOURCES)
def test_a_source_yields_the_rows_that_it_did(name, request, tmp_path, monkeypatch):
    data = request.getfixturevalue("shared_data") if name in golden.NEED_DATA else tmp_path
    with Host() as host:
        for variable, value in host.variables.items():
            monkeypatch.setenv(variable, value)
        assert_pinned(name, golden.of_source(name, host, data, tmp_path), "data")


@pytest.mark.parametrize("name", golden.SIMULATORS)
def test_a_simulator_steps_as_before(name):
    assert_pinned(name, golden.of_simulator(name), "data and evaluation")


def test_targets_fall_as_before():
    assert_pinned("targets", golden.of_targets(), "evaluation")
