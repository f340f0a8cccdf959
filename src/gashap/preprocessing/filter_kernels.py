"""Numba kernels for separable filtering and for the gradient of local correlation.

Arrays are C-contiguous float32. Numba's cache tracks only the file that defines a kernel, so the
inlined functions stay in this file.
"""

import numpy as np

from gashap.jit.runtime import compile_inlined, compile_kernel

ZERO = np.float32(0)
HALF = np.float32(0.5)


@compile_inlined
def _combine_rows(rows: tuple[np.ndarray, ...], taps: np.ndarray, output: np.ndarray) -> None:
    first, second, third, fourth, fifth = rows
    center_weight, near_weight, far_weight = taps[0], taps[1], taps[2]
    for i in range(len(output)):
        output[i] = (
            center_weight * third[i]
            + near_weight * (second[i] + fourth[i])
            + far_weight * (first[i] + fifth[i])
        )


@compile_inlined
def _convolve_rows(rows: np.ndarray, index: int, taps: np.ndarray, output: np.ndarray) -> None:
    last_index = len(rows) - 1
    previous_index, next_index = max(index - 1, 0), min(index + 1, last_index)
    neighbors = (
        rows[max(index - 2, 0)],
        rows[previous_index],
        rows[index],
        rows[next_index],
        rows[min(index + 2, last_index)],
    )
    _combine_rows(neighbors, taps, output)


@compile_kernel
def convolve_planes(volume: np.ndarray, taps: np.ndarray, output: np.ndarray) -> None:
    """Filter `volume` (x, y * z) along x. `taps` holds the weights at offsets 0, 1 and 2."""
    for x in range(len(volume)):
        _convolve_rows(volume, x, taps, output[x])


@compile_kernel
def convolve_within_planes(volume: np.ndarray, taps: np.ndarray, row: np.ndarray, output: np.ndarray) -> None:
    """Filter `volume` (x, y, z) along y and z. `row` is a buffer of z + 4 values."""
    length = volume.shape[2]
    shifted = row[:length], row[1 : length + 1], row[2 : length + 2], row[3 : length + 3], row[4:]
    for x in range(volume.shape[0]):
        for y in range(volume.shape[1]):
            _convolve_rows(volume[x], y, taps, shifted[2])
            row[0] = row[1] = row[2]
            row[length + 2] = row[length + 3] = row[length + 1]
            _combine_rows(shifted, taps, output[x, y])


@compile_kernel
def compute_correlation_terms(
    fixed: np.ndarray, warped: np.ndarray, moments: np.ndarray, variance_floor: float, terms: np.ndarray
) -> None:
    """Compute Gauss-Newton terms of the squared local correlation, by each voxel's displacement.

    Parameters
    ----------
    fixed
        Shape (3, x, y, z): the fixed image minus its local mean, that mean, and a weight divided by the
        local variance.
    moments
        Shape (3, x, y, z): the local means of `warped`, its square and its product with the fixed image.
    terms
        The output (4, x, y, z): the gradient and the Hessian's trace.
    """
    size_x, size_y, size_z = warped.shape
    floor = np.float32(variance_floor)
    for x in range(1, size_x - 1):
        for y in range(1, size_y - 1):
            for index in range(size_z - 2):
                z = index + 1
                weight = fixed[2, x, y, z]
                if weight == 0:
                    continue
                mean = moments[0, x, y, z]
                variance = moments[1, x, y, z] - mean * mean + floor
                # A window of inverted contrast, as in a lesion, contributes no gradient.
                gain = max(moments[2, x, y, z] - mean * fixed[1, x, y, z], ZERO) / variance
                residual = weight * (fixed[0, x, y, z] - gain * (warped[x, y, z] - mean))
                gradient_x = HALF * gain * (warped[x + 1, y, z] - warped[x - 1, y, z])
                gradient_y = HALF * gain * (warped[x, y + 1, z] - warped[x, y - 1, z])
                gradient_z = HALF * gain * (warped[x, y, z + 1] - warped[x, y, index])
                terms[0, x, y, z] = residual * gradient_x
                terms[1, x, y, z] = residual * gradient_y
                terms[2, x, y, z] = residual * gradient_z
                terms[3, x, y, z] = weight * (
                    gradient_x * gradient_x + gradient_y * gradient_y + gradient_z * gradient_z
                )
