"""Five-tap separable filters, several times faster than SciPy's. Edge voxels are replicated."""

import numpy as np

from gashap.preprocessing.filter_kernels import convolve_planes, convolve_within_planes

BOX_TAPS = np.full(3, 1 / 5, np.float32)


def build_gaussian_taps(sigma_voxels: float) -> np.ndarray:
    """Return the weights (3) at offsets 0, 1 and 2 of a Gaussian that is truncated at two voxels."""
    taps = np.exp(-0.5 * (np.arange(3) / sigma_voxels) ** 2)
    return (taps / (2 * taps.sum() - taps[0])).astype(np.float32)


def filter_in_place(volumes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter C-contiguous float32 `volumes` (..., x, y, z) along the last three axes, and return them."""
    shape = volumes.shape[-3:]
    buffer, row = np.empty(shape, np.float32), np.empty(shape[2] + 4, np.float32)
    for index in np.ndindex(volumes.shape[:-3]):
        convolve_planes(volumes[index].reshape(shape[0], -1), taps, buffer.reshape(shape[0], -1))
        convolve_within_planes(buffer, taps, row, volumes[index])
    return volumes


def average_blocks(volume: np.ndarray, factor: int) -> np.ndarray:
    """Return the float32 means of cubes of `factor` voxels a side. `factor` must divide the shape."""
    for axis in range(3):
        planes = np.moveaxis(volume, axis, 0)
        total = np.array([planes[start::factor] for start in range(factor)], np.float32).sum(axis=0)
        volume = np.moveaxis(total, 0, axis)
    return np.ascontiguousarray(volume / factor**3, np.float32)


def double_resolution(volumes: np.ndarray) -> np.ndarray:
    """Interpolate `volumes` (..., x, y, z) linearly at the centers of voxels of half the size."""
    for axis in (-1, -2, -3):
        length = volumes.shape[axis]
        nearest_indices = np.arange(2 * length) // 2
        neighbor_indices = np.clip(nearest_indices + np.tile([-1, 1], length), 0, length - 1)
        volumes = 0.75 * volumes.take(nearest_indices, axis) + 0.25 * volumes.take(neighbor_indices, axis)
    return volumes
