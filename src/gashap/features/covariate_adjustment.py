"""Removing the covariates' effects from features, with each site's location and scale."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from gashap.features.covariates import Term
from gashap.stats.linear_models import RANK_TOLERANCE, compute_design_moments, standardize_design

# A site's variance of a feature is shrunk toward its mean over features, weighted as this many subjects.
PRIOR_SITE_SIZE = 20
PREFIX = "covariate_"  # of the arrays in network.npz


def _create_empty_array() -> np.ndarray:
    return np.zeros(0)


@dataclass(frozen=True)
class CovariateAdjustment:
    """Gives `mean + (features - mean - z @ slopes) / site scale`, where z is the standardized design row.

    Without `terms`, it changes nothing.

    Attributes
    ----------
    term_means, term_deviations
        Shape (term), over the training scans. A missing value counts as the mean.
    feature_means, slopes, site_scales
        Shapes (...), (term, ...) and (site, ...), with the shape of one scan's features.
    """

    terms: tuple[Term, ...] = ()
    term_means: np.ndarray = field(default_factory=_create_empty_array)
    term_deviations: np.ndarray = field(default_factory=_create_empty_array)
    feature_means: np.ndarray = field(default_factory=_create_empty_array)
    slopes: np.ndarray = field(default_factory=_create_empty_array)
    site_scales: np.ndarray = field(default_factory=_create_empty_array)

    def __call__(self, features: np.ndarray, design_row: np.ndarray) -> np.ndarray:
        """Adjust one scan's `features` for its `design_row` (term), a row of `encode_terms`."""
        if not self.terms:
            return features
        standardized = np.nan_to_num((design_row - self.term_means) / self.term_deviations)
        adjusted = features - np.tensordot(standardized.astype(self.slopes.dtype), self.slopes, 1)
        if len(self.site_scales) and len(
            sites := np.flatnonzero(design_row[_find_site_terms(self.terms)] > 0.5)
        ):
            return self.feature_means + (adjusted - self.feature_means) / self.site_scales[sites[0]]
        return adjusted

    def export_arrays(self) -> dict[str, np.ndarray]:
        """The adjustment's part of network.npz."""
        arrays = vars(self) | {"terms": np.array(json.dumps(self.terms))}
        return {PREFIX + name: array for name, array in arrays.items()} if self.terms else {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "CovariateAdjustment":
        """Invert `export_arrays`."""
        if PREFIX + "terms" not in arrays:
            return cls()
        terms, *others = (arrays[PREFIX + entry.name] for entry in fields(cls))
        return cls(tuple(Term(*term) for term in json.loads(str(terms))), *others)


def fit_covariate_adjustment(
    features: Sequence[np.ndarray] | np.ndarray,
    labels: np.ndarray,
    design: np.ndarray,
    terms: Sequence[Term],
    effect_probabilities: np.ndarray | float = 1.0,
) -> CovariateAdjustment:
    """Fit each feature to the group and the covariates together, so that adjusting keeps the group effect.

    Parameters
    ----------
    features, labels, design
        For each training scan: an array of any one shape, its label, and its row of `encode_terms`.
    effect_probabilities
        The probability that each feature has a group effect. The slopes are averaged over the models with
        and without one. With imbalanced covariates, a chance effect implies an error in the slopes, and a
        classifier that sums many such effects would predict the group from the covariates.
    """
    if not terms:
        return CovariateAdjustment()
    dtype = features[0].dtype
    predictors = np.column_stack([np.ones(len(labels)), labels - labels.mean(), standardize_design(design)])
    inverse = np.linalg.pinv(predictors, RANK_TOLERANCE)
    coefficients = np.zeros((len(inverse), *features[0].shape))
    for weights, values in zip(inverse.T, features, strict=True):  # a scan at a time, to bound the memory
        coefficients += np.multiply.outer(weights, values)
    is_at_site = design[:, _find_site_terms(terms)] > 0.5
    site_scales = _create_empty_array()
    if is_at_site.any():
        residuals = (
            values - np.tensordot(row, coefficients, 1)
            for values, row in zip(features, predictors, strict=True)
        )
        squares = np.zeros((is_at_site.shape[1], *features[0].shape))
        for residual, indicators in zip(residuals, is_at_site, strict=True):
            squares[indicators] += residual**2
        leverages = np.einsum("ij,ji->i", predictors, inverse)
        site_scales = _estimate_site_scales(squares, (1 - leverages) @ is_at_site).astype(dtype)
    label_slopes = np.linalg.lstsq(predictors[:, 2:], predictors[:, 1], rcond=RANK_TOLERANCE)[0]
    coefficients[2:] += np.multiply.outer(label_slopes, (1 - effect_probabilities) * coefficients[1])
    coefficients = coefficients.astype(dtype)
    return CovariateAdjustment(
        tuple(terms), *compute_design_moments(design), coefficients[0], coefficients[2:], site_scales
    )


def _find_site_terms(terms: Sequence[Term]) -> list[int]:
    return [index for index, term in enumerate(terms) if term.column == "site"]


def _estimate_site_scales(squares: np.ndarray, degrees_of_freedom: np.ndarray) -> np.ndarray:
    """Each site's residual deviation over the pooled one, shrunk as in ComBat (Johnson et al. 2007)."""
    pooled = squares.sum(axis=0) / max(degrees_of_freedom.sum(), 1)
    is_varying, scales = pooled > RANK_TOLERANCE * pooled.max(), np.ones_like(squares)
    for scale, site_squares, count in zip(scales, squares, degrees_of_freedom, strict=True):
        ratios = site_squares[is_varying] / pooled[is_varying]
        prior = (ratios.mean() + 1) / (count + 1)
        scale[is_varying] = np.sqrt((ratios + PRIOR_SITE_SIZE * prior) / (count + PRIOR_SITE_SIZE))
    return scales


def remove_covariate_trend(
    logits: np.ndarray, labels: np.ndarray, design: np.ndarray, is_fitted: np.ndarray
) -> np.ndarray:
    """Subtract from `logits` (scan) their slopes on `design` at equal label, fitted to the rows `is_fitted`.

    This serves a classifier without `effect_probabilities`. The fitted logits must be out of fold.
    """
    covariates = standardize_design(design, design[is_fitted])
    predictors = np.column_stack([np.ones(len(labels)), labels, covariates])[is_fitted]
    return logits - covariates @ np.linalg.lstsq(predictors, logits[is_fitted], rcond=RANK_TOLERANCE)[0][2:]
