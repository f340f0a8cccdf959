"""The Numba kernel that classifies a scan's own voxels and averages their tissue fractions."""

import math
from typing import Any

import numpy as np

from gashap.jit.runtime import compile_inlined, compile_kernel


@compile_inlined
def _compute_fraction(value: Any, low: Any, high: Any, margin: float) -> Any:
    """Return the position of `value` between two class means, as 0 or 1 within `margin` of either."""
    return min(max(((value - low) / (high - low) - margin) / (1 - 2 * margin), 0.0), 1.0)


@compile_inlined
def _find_support(center: Any, radius: Any) -> range:
    return range(math.floor(center - radius) + 1, math.ceil(center + radius))


@compile_kernel
def average_tissue_fractions(
    voxels: np.ndarray,
    centers: np.ndarray,
    radii: np.ndarray,
    models: np.ndarray,
    margin: float,
    fractions: np.ndarray,
) -> None:
    """Average the tissue fractions of `voxels` under a triangular window at each of n points.

    Voxels outside the field of view count as neither grey nor white matter.

    Parameters
    ----------
    centers, radii
        The windows' centers (n, 3) and half-width (3), in voxels. The half-width is at least 1.
    models
        Shape (n, 6): the intensities of fluid, of the tissue that borders fluid, of grey and of white matter,
        and the lower and upper bound on the grey matter fraction of tissue.
    margin
        The fraction of the interval between two class means, at each end, that counts as a pure class.
    fractions
        The output (n, 2): grey and white matter.
    """
    size_x, size_y, size_z = voxels.shape
    for index in range(len(centers)):
        x, y, z = centers[index, 0], centers[index, 1], centers[index, 2]
        model = models[index]
        grey_sum = tissue_sum = weight_sum = 0.0
        for i in _find_support(x, radii[0]):
            for j in _find_support(y, radii[1]):
                row_weight = (radii[0] - abs(i - x)) * (radii[1] - abs(j - y))
                for k in _find_support(z, radii[2]):
                    weight = row_weight * (radii[2] - abs(k - z))
                    weight_sum += weight
                    if 0 <= i < size_x and 0 <= j < size_y and 0 <= k < size_z:
                        tissue = weight * _compute_fraction(voxels[i, j, k], model[0], model[1], margin)
                        grey_fraction = 1 - _compute_fraction(voxels[i, j, k], model[2], model[3], margin)
                        tissue_sum += tissue
                        grey_sum += tissue * min(max(grey_fraction, model[4]), model[5])
        fractions[index, 0] = grey_sum / weight_sum
        fractions[index, 1] = (tissue_sum - grey_sum) / weight_sum
