import pytest

from support.simulation import SHAPES, TASKS, any_contradicted, any_supported, verdicts


@pytest.mark.parametrize("noise", SHAPES)
@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("tasks", [1, 3, 6, 9])
def test_with_no_true_difference_few_grids_support_or_contradict_any_claim(noise, seeds, tasks):
    found = verdicts(noise, seeds, TASKS[:tasks])
    assert any_supported(found) <= 0.06 and any_contradicted(found) <= 0.07


@pytest.mark.parametrize("noise", SHAPES[:3])
def test_a_gain_of_two_deviations_is_found_with_five_seeds_on_nine_tasks(noise):
    found = verdicts(noise, 5, [{"gym"}] * 9, gain=2)
    assert all((found[claim] == 1).mean() >= 0.9 for claim in ("1", "6", "7"))
