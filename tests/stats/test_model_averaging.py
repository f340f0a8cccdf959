import numpy as np
import pytest
from scipy import stats

from gashap.stats.model_averaging import PRIOR_T_VARIANCE, compute_log_bayes_factors, compute_posteriors


def test_bayes_factor_equals_ratio_of_t_densities():
    t = np.array([0, -1.5, 4, 12])
    expected = stats.t.logpdf(t, 38, scale=np.sqrt(1 + PRIOR_T_VARIANCE)) - stats.t.logpdf(t, 38)
    np.testing.assert_allclose(compute_log_bayes_factors(t, 38), expected)


def test_posteriors_are_exclusive_within_block_and_increase_with_affected_fraction():
    blocks, priors = np.arange(200) // 2, np.tile([3.0, 1.0], 100)
    log_factors = np.concatenate([[2000, 2000, 3, 3], np.full(196, -2.0)])
    focal_posteriors = compute_posteriors(log_factors, priors, blocks)
    assert focal_posteriors[:2] == pytest.approx([0.75, 0.25])
    log_factors[100:] = 20
    assert (
        focal_posteriors[2:4].sum() < 0.5 < 0.8 < compute_posteriors(log_factors, priors, blocks)[2:4].sum()
    )
