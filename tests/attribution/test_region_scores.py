import numpy as np
import pytest

from gashap.attribution.region_scores import score_region


def test_score_region_computes_evenness_of_equation_4_and_strength():
    values = np.array([4.0, 2, 0, -9])
    assert score_region(values, "evenness") == 6 / (4 * 4)
    assert score_region(values, "strength") == 6 / 4
    assert score_region(100 * values, "evenness") == 6 / (4 * 4)


@pytest.mark.parametrize("values", [[], [0.0], [-1.0, -2.0]])
def test_score_region_returns_zero_without_positive_values(values):
    assert score_region(np.array(values), "evenness") == 0
