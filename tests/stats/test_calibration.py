import numpy as np
import pytest
from sklearn import linear_model

from gashap.stats.calibration import fit_calibration


def test_fit_calibration_recovers_network_offsets_and_slope():
    rng = np.random.default_rng(0)
    labels, network_indices = np.arange(4000) % 2, np.arange(4000) // 2000
    true_logits = rng.normal(2.0 * labels - 1, np.sqrt(2))
    calibration = fit_calibration(
        labels, network_indices, true_logits / 4 + np.array([5, -3])[network_indices]
    )
    np.testing.assert_allclose(calibration.offsets, [5, -3], atol=0.03)
    assert calibration.slope == pytest.approx(4, rel=0.1)
    constant_calibration = fit_calibration(labels, network_indices, np.array([5.1, -3.3])[network_indices])
    assert constant_calibration(np.array([[5.1], [-3.3]])) == 0


@pytest.mark.parametrize("seed", range(5))
def test_fit_calibration_matches_logistic_regression_with_unequal_variances(seed):
    rng = np.random.default_rng(seed)
    labels = (np.arange(90) < rng.integers(20, 70)).astype(int)
    logits = rng.normal(size=90) + labels * rng.exponential(6, 90)
    smoothing = 1 / (np.bincount(labels).min() + 2)
    weights, targets = 1 / np.bincount(labels)[labels], abs(labels - smoothing)
    regression = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(
        np.tile(logits, 2)[:, None], np.repeat([1, 0], 90), np.r_[weights * targets, weights * (1 - targets)]
    )
    calibration = fit_calibration(labels, np.zeros(90, int), logits)
    np.testing.assert_allclose(
        calibration(logits[None]), regression.decision_function(logits[:, None]), atol=1e-4
    )
