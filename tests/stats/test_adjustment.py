import numpy as np
import pytest
from scipy import stats

from gashap.stats.adjustment import AdjustedMeasures

LABELS, BLOCKS = np.arange(100) % 2, np.arange(300) // 2


def generate_measures(seed):
    """Three shared factors explain most of the variance. Also returns the first one's loadings."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(3, len(BLOCKS))) * [[2], [1], [1]]
    values = rng.normal(size=(len(LABELS), 3)) @ loadings + rng.normal(size=(len(LABELS), len(BLOCKS)))
    return values, loadings[0]


def remove_factors(values):
    return AdjustedMeasures.from_values(values, LABELS).remove_factors(np.ones(len(BLOCKS), bool), BLOCKS)


def compute_least_squares_t(values, covariates):
    design = np.column_stack([LABELS, np.ones(len(LABELS)), covariates])
    coefficients, residual_squares, rank, _ = np.linalg.lstsq(design, values)
    return coefficients[0] / np.sqrt(
        residual_squares / (len(LABELS) - rank) * np.linalg.inv(design.T @ design)[0, 0]
    )


@pytest.mark.parametrize("seed", range(3))
def test_adjusted_t_matches_least_squares(seed):
    values = generate_measures(seed)[0] + LABELS[:, None] * (BLOCKS < 3)
    unadjusted = AdjustedMeasures.from_values(values, LABELS)
    expected = stats.ttest_ind(values[LABELS == 1], values[LABELS == 0]).statistic
    np.testing.assert_allclose(unadjusted.compute_t(), expected)
    paired = unadjusted.select_columns([0]).adjust_columns(unadjusted.select_columns([1]), np.array([True]))
    np.testing.assert_allclose(paired.compute_t(), compute_least_squares_t(values[:, 0], values[:, 1]))

    adjusted, projection = remove_factors(values)
    scores = values @ projection
    np.testing.assert_allclose(
        adjusted.compute_t(), compute_least_squares_t(values, scores[:, scores.any(axis=0)])
    )
    residuals = np.hstack([values, scores]) @ adjusted.matrix
    difference = residuals[LABELS == 1].mean(axis=0) - residuals[LABELS == 0].mean(axis=0)
    np.testing.assert_allclose(difference, adjusted.difference, atol=1e-9)


def test_remove_factors_preserves_null_distribution_of_t():
    t = np.concatenate([remove_factors(generate_measures(seed)[0])[0].compute_t() for seed in range(10)])
    assert t.std() == pytest.approx(1, abs=0.1)
    assert np.mean(abs(t) > 3.5) < 0.003


@pytest.mark.parametrize("seed", range(5))
def test_remove_factors_increases_t_of_changed_columns_only(seed):
    values, loadings = generate_measures(seed)
    changed_columns = np.argsort(-abs(loadings))[:6]
    values[:, changed_columns] -= 1.5 * LABELS[:, None]
    unadjusted_t = stats.ttest_ind(values[LABELS == 1], values[LABELS == 0]).statistic
    t = remove_factors(values)[0].compute_t()
    assert set(np.argsort(-abs(t))[:6]) == set(changed_columns)
    assert t[changed_columns].mean() < -1.5 * abs(unadjusted_t[changed_columns]).mean()


def test_remove_factors_keeps_factor_with_group_difference():
    values, loadings = generate_measures(0)
    t = remove_factors(values + 2 * np.outer(LABELS, loadings))[0].compute_t()
    assert np.all((t * np.sign(loadings))[abs(loadings) > 2] > 3.5)
