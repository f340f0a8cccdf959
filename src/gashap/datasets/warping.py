"""Resampling through a displacement field, and the volume change that this causes.

Coordinates and displacements are in voxels. A displacement field has shape (3, X, Y, Z), maps the input
position z to z + u(z), and is trilinear between voxel centres. Images are interpolated by cubic B-splines.
"""

from itertools import product

import numpy as np
from scipy import ndimage

INVERSION_TOLERANCE_VOXELS = 1e-3
MAX_INVERSION_ITERATIONS = 200
MIN_INVERSION_STEP = 0.1


def resample_voxels(
    voxels: np.ndarray, shift: np.ndarray, indices: np.ndarray, coordinates: np.ndarray
) -> np.ndarray:
    """Interpolate an image once: at `coordinates` for the voxels in `indices`, elsewhere at index + `shift`.

    Parameters
    ----------
    voxels
        Shape (X, Y, Z).
    shift
        Shape (3,), each in [-0.5, 0.5].
    indices, coordinates
        Shape (3, N): output voxel indices, and the input coordinates that they sample. N may be 0.

    Returns
    -------
    Shape (X, Y, Z), float32, clipped to the range of `voxels` because splines overshoot at edges.
    """
    coefficients = ndimage.spline_filter(voxels, output=np.float32, mode="mirror")
    resampled = coefficients
    # A translation is separable, which is several times faster than map_coordinates with the same result.
    for axis, offset in enumerate(shift):
        kernel = np.zeros(5)
        start = int(np.floor(offset)) + 1
        kernel[start : start + 4] = _compute_spline_weights(np.asarray(offset - np.floor(offset)))
        resampled = ndimage.correlate1d(resampled, kernel, axis, mode="mirror")
    resampled[tuple(indices)] = ndimage.map_coordinates(
        coefficients, coordinates, prefilter=False, mode="mirror"
    )
    return resampled.clip(float(voxels.min()), float(voxels.max()))


def compute_sampling_density(coordinates: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sum the interpolation weights of each input voxel over the samples at `coordinates`, shape (3, N).

    This is the adjoint of the interpolation, applied to ones. Its sum over a mask equals the sum of the
    resampled mask, which is the mask's volume in the output, in voxels. The result has the given `shape`.
    `coordinates` must be at least 2 voxels inside the array.
    """
    base = np.floor(coordinates).astype(np.intp)
    x_weights, y_weights, z_weights = (_compute_spline_weights(row) for row in coordinates - base)
    first_index = np.ravel_multi_index(tuple(base - 1), shape)
    density = np.zeros(np.prod(shape))
    for x, y in product(range(4), repeat=2):
        row_weights = x_weights[x] * y_weights[y]
        for z in range(4):
            np.add.at(density[(x * shape[1] + y) * shape[2] + z :], first_index, row_weights * z_weights[z])
    return ndimage.spline_filter(density.reshape(shape), output=np.float32, mode="mirror")


def invert_displacement(
    displacement: np.ndarray, positions: np.ndarray, initial_coordinates: np.ndarray
) -> np.ndarray | None:
    """Find the coordinates that `displacement` maps to `positions`, or return None without convergence.

    `positions`, `initial_coordinates` and the result have shape (3, N).
    """
    coordinates = initial_coordinates.copy()
    pending_indices = np.arange(positions.shape[1])
    step_sizes, previous_errors = np.ones(len(pending_indices)), np.full(len(pending_indices), np.inf)
    for _ in range(MAX_INVERSION_ITERATIONS):
        estimates = coordinates[:, pending_indices]
        offsets = np.stack([ndimage.map_coordinates(field, estimates, order=1) for field in displacement])
        residuals = estimates + offsets - positions[:, pending_indices]
        errors = np.linalg.norm(residuals, axis=0)
        # The undamped fixed-point iteration oscillates where fluid expands by a factor near 2 or above.
        step_sizes = np.where(
            errors > 0.7 * previous_errors, np.maximum(0.7 * step_sizes, MIN_INVERSION_STEP), step_sizes
        )
        coordinates[:, pending_indices] = estimates - step_sizes * residuals
        is_unconverged = errors > INVERSION_TOLERANCE_VOXELS
        if not is_unconverged.any():
            return coordinates
        pending_indices, step_sizes, previous_errors = (
            pending_indices[is_unconverged],
            step_sizes[is_unconverged],
            errors[is_unconverged],
        )
    return None


def compute_min_jacobian(displacement: np.ndarray) -> float:
    """Compute the smallest Jacobian determinant at any corner of any cell. 0 or below means folding.

    Each corner uses one-sided differences, since central differences miss a fold between adjacent voxels.
    The outermost layer of `displacement` must be zero.
    """
    is_displaced = ndimage.maximum_filter(displacement.any(axis=0), size=3)
    centers = np.flatnonzero(is_displaced)
    _, _, y_size, z_size = displacement.shape
    flat_displacement = displacement.reshape(3, -1)
    columns = []
    for axis, stride in enumerate((y_size * z_size, z_size, 1)):
        unit_vector = np.eye(3, dtype=flat_displacement.dtype)[:, axis, None]
        columns.append(
            [
                unit_vector
                + sign
                * (
                    flat_displacement.take(centers + sign * stride, axis=1, mode="clip")
                    - flat_displacement[:, centers]
                )
                for sign in (-1, 1)
            ]
        )
    return min(
        float((np.cross(x, y, axis=0) * z).sum(axis=0).min(initial=1)) for x, y, z in product(*columns)
    )


def _compute_spline_weights(fraction: np.ndarray) -> np.ndarray:
    """Compute the cubic B-spline's weights for the offsets -1, 0, 1 and 2, along a new first axis."""
    complement = 1 - fraction
    return np.stack(
        [
            complement * complement * complement / 6,
            2 / 3 - fraction * fraction * (1 - fraction / 2),
            2 / 3 - complement * complement * (1 - complement / 2),
            fraction * fraction * fraction / 6,
        ]
    )
