"""Bias field correction and intensity normalization, both from white matter outside the atlas regions.

The field is a quadratic, which has too few degrees of freedom to absorb a lesion. Voxels whose intensity
is far from that of white matter get zero weight.
"""

from itertools import combinations_with_replacement
from math import prod

import numpy as np

from gashap.preprocessing.patch_correlation import BRAIN_CENTER_MM
from gashap.preprocessing.resampling import list_grid_points
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import get_deep_white_matter_mask

# Tukey's cutoff on log intensity, for each iteration. A cutoff estimated from the residuals' scale would
# increase with the size of the ventricles.
BIWEIGHT_CUTOFFS = (0.6, 0.45, 0.3, 0.3, 0.2, 0.2, *[0.15] * 6)
MIN_WHITE_MATTER_VOXELS = 1000
LOG_FIELD_RANGE = np.log([0.1, 10])  # reached only by images without a brain
MAX_INTENSITY = 5  # fat and blood stay under 3; `find_clipping_problem` allows only spikes above it


def normalize_intensity(voxels: np.ndarray, correct_bias: bool) -> np.ndarray:
    """Scale an image so that its white matter is 1, and set it to 0 outside the brain mask.

    Parameters
    ----------
    voxels
        The registered image (x, y, z).
    correct_bias
        Whether to divide by a quadratic field rather than by a constant.
    """
    brain_mask, white_matter_mask = load_brain_mask(), get_deep_white_matter_mask() & (voxels > 0)
    normalized = np.zeros_like(voxels)
    normalized[brain_mask] = voxels[brain_mask]
    if white_matter_mask.sum() < MIN_WHITE_MATTER_VOXELS:  # `find_scale_problem` excludes such an image
        return normalized / (np.abs(normalized).max() or 1)

    degree = 2 if correct_bias else 0
    log_intensities = np.log(voxels[white_matter_mask])
    coefficients = _fit_robust_regression(_build_polynomial_basis(white_matter_mask, degree), log_intensities)
    log_field = coefficients @ _build_polynomial_basis(brain_mask, degree)
    field = np.exp(np.clip(log_field, *(np.median(log_intensities) + LOG_FIELD_RANGE)))
    normalized[brain_mask] = np.clip(voxels[brain_mask] / field, -MAX_INTENSITY, MAX_INTENSITY)
    return normalized


def _build_polynomial_basis(mask: np.ndarray, degree: int) -> np.ndarray:
    factors = [np.ones(mask.sum()), *((list_grid_points(mask) - BRAIN_CENTER_MM) / 100).T]
    terms = combinations_with_replacement(factors, degree)
    return np.array([prod(term, start=factors[0]) for term in terms])


def _fit_robust_regression(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit the coefficients (k) of `basis` (k, n) with Tukey's biweight. Row 0 is the constant term."""
    coefficients = np.zeros(len(basis))
    coefficients[0] = np.median(values)
    for cutoff in BIWEIGHT_CUTOFFS:
        residuals = values - coefficients @ basis
        weighted_basis = basis * np.maximum(1 - (residuals / cutoff) ** 2, 0) ** 2
        coefficients += np.linalg.lstsq(weighted_basis @ basis.T, weighted_basis @ residuals, rcond=1e-6)[0]
    return coefficients
