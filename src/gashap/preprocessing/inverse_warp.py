"""Resampling a mask or labels from the template's grid into a scan, through the inverse of a warp."""

import numpy as np
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.nonlinear import IDENTITY
from gashap.preprocessing.warp import Warp
from gashap.preprocessing.warp_kernels import sample_displaced_volume

PADDING_VOXELS = 8  # the warp can move the cerebellum beyond the grid
ITERATION_COUNT = 12
RELAXATION = 0.5  # the iteration converges where the warp stretches by less than 2 / RELAXATION


def resample_mask_to_scan(mask: np.ndarray, warp: Warp, scan: Volume) -> np.ndarray:
    """Return the voxels of `scan` that `warp` maps to `mask` (x, y, z), with any holes filled."""
    inverse, scan_to_grid = _invert_warp(warp, scan)
    displaced_mask = _sample_image(np.pad(mask, PADDING_VOXELS), inverse)
    weights = ndimage.affine_transform(displaced_mask, scan_to_grid, output_shape=scan.voxels.shape, order=1)
    return ndimage.binary_fill_holes(weights > 0.5)


def resample_labels_to_scan(labels: np.ndarray, warp: Warp, scan: Volume) -> np.ndarray:
    """Resample the integer `labels` (x, y, z) onto the voxels of `scan`, by nearest neighbor."""
    inverse, scan_to_grid = _invert_warp(warp, scan)
    positions = np.indices(inverse.shape[1:], np.float32) + inverse - PADDING_VOXELS
    indices = [
        ndimage.affine_transform(axis, scan_to_grid, output_shape=scan.voxels.shape, order=1, cval=-1)
        for axis in positions
    ]
    return ndimage.map_coordinates(labels, indices, order=0)


def _invert_warp(warp: Warp, scan: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse displacement on the padded grid, and the matrix from scan indices to that grid."""
    displacement = np.pad(warp.displacement, [(0, 0), *[(PADDING_VOXELS, PADDING_VOXELS)] * 3], "edge")
    inverse = np.zeros_like(displacement)
    for _ in range(ITERATION_COUNT):
        residual = inverse + np.stack([_sample_image(component, inverse) for component in displacement])
        inverse -= RELAXATION * residual
    scan_to_grid = np.linalg.inv(warp.compute_index_matrix(scan))
    scan_to_grid[:3, 3] += PADDING_VOXELS
    return inverse, scan_to_grid


def _sample_image(image: np.ndarray, displacement: np.ndarray) -> np.ndarray:
    output = np.empty(image.shape, np.float32)
    voxels = np.ascontiguousarray(image, np.float32)
    sample_displaced_volume(voxels, IDENTITY, displacement, np.ones(image.shape, bool), output)
    return output
