import numpy as np
import pytest

from gashap.stats.linear_models import compare_adjusted_means


@pytest.mark.parametrize("seed", range(3))
def test_compare_adjusted_means_removes_head_size_confound(seed):
    rng, labels = np.random.default_rng(seed), np.arange(2000) % 2
    head_size = rng.normal(1400 + 200 * labels, 100)
    volume = head_size / 300 - labels + rng.normal(0, 0.25, len(labels))  # 5 mL at the mean head size
    difference = compare_adjusted_means(np.column_stack([volume, np.zeros(2000)]), labels, head_size[:, None])
    assert difference.relative_change == pytest.approx([-0.2, np.nan], abs=0.01, nan_ok=True)
    assert difference.effect_size == pytest.approx([-4, np.nan], abs=0.25, nan_ok=True)


def test_compare_adjusted_means_gives_cohens_d_for_constant_covariate():
    difference = compare_adjusted_means(
        np.c_[[3.0, 5, 1, 3]], np.array([0, 0, 1, 1]), np.full((4, 1), 1800.0)
    )
    assert [*difference.relative_change, *difference.effect_size] == pytest.approx([-0.5, -2 / np.sqrt(2)])
