"""Nonlinear registration to the template: compositional Gauss-Newton steps on local correlation.

The step is normalized per voxel, not by the largest gradient, so a lesion does not slow convergence in the
rest of the brain.
"""

from dataclasses import dataclass

import numpy as np

from gashap.io.images import Volume
from gashap.preprocessing.affine import is_skull_stripped
from gashap.preprocessing.bias_field import MAX_INTENSITY
from gashap.preprocessing.filter_kernels import compute_correlation_terms
from gashap.preprocessing.filters import (
    BOX_TAPS,
    average_blocks,
    build_gaussian_taps,
    double_resolution,
    filter_in_place,
)
from gashap.preprocessing.warp import Warp, remove_folds
from gashap.preprocessing.warp_kernels import compose_update, sample_displaced_volume
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask, load_template
from gashap.spatial.zones import dilate_mask

# The brain's bounding box with a margin. Each side is a multiple of the coarsest level's factor.
CROP_SLICES = (slice(2, 90), slice(5, 105), slice(0, 84))
MASK_MARGIN_VOXELS = 2
SCALE_PERCENTILE = 90  # of the brain's intensities; white matter, even with a large lesion
VARIANCE_FLOOR = 1e-4
UPDATE_SIGMA_VOXELS = 1.0
STEP_GAIN = 2.0
DAMPING = 1.5
MAX_STEP_VOXELS = 0.7
IDENTITY = np.eye(4, dtype=np.float32)


@dataclass(frozen=True)
class PyramidLevel:
    """One resolution of the registration.

    Attributes
    ----------
    factor
        The level's voxel size, in grid voxels.
    field_sigma
        The Gaussian smoothing of the field after each iteration, in the level's voxels.
    """

    factor: int
    iteration_count: int
    field_sigma: float


# Strongly regularized coarse levels make the match of cortical folds reproducible between scans of one head.
LEVELS = (PyramidLevel(4, 30, 0.6), PyramidLevel(2, 40, 0.55), PyramidLevel(1, 20, 0.45))


def register_nonlinear(scan: Volume, scan_to_mni: np.ndarray) -> Warp:
    """Refine the affine matrix `scan_to_mni` (4, 4) of an antialiased T1 `scan`, with or without its skull.

    The result is deterministic, and all of its one-sided Jacobian determinants are positive.
    """
    is_brain_only = is_skull_stripped(scan, np.linalg.inv(scan_to_mni))
    fixed = _scale_intensity(load_template() * load_brain_mask() if is_brain_only else load_template())
    affine_only = Warp(scan_to_mni, np.zeros((3, *GRID_SHAPE), np.float32))
    moving = _scale_intensity(affine_only.resample_volume(scan))
    mask = dilate_mask(load_brain_mask(), MASK_MARGIN_VOXELS)

    displacement = None
    for level in LEVELS:
        images = np.stack(
            [average_blocks(image[CROP_SLICES], level.factor) for image in (fixed, moving, mask)]
        )
        initial = np.zeros_like(images) if displacement is None else 2 * double_resolution(displacement)
        displacement = _optimize_level(images, remove_folds(initial), level)
    margins = [(axis.start, size - axis.stop) for axis, size in zip(CROP_SLICES, GRID_SHAPE, strict=True)]
    return Warp(scan_to_mni, remove_folds(np.pad(np.asarray(displacement), [(0, 0), *margins], "edge")))


def compute_local_correlation(image: np.ndarray) -> np.ndarray:
    """Correlate `image` (x, y, z) with the template's brain in the 5 x 5 x 5 window at each voxel."""
    scaled_image, scaled_template = (
        _scale_intensity(volume * load_brain_mask()) for volume in (image, load_template())
    )
    moments = np.ascontiguousarray(
        [scaled_image, scaled_template, scaled_image**2, scaled_template**2, scaled_image * scaled_template],
        np.float32,
    )
    mean, template_mean, mean_square, template_mean_square, mean_product = filter_in_place(moments, BOX_TAPS)
    variance = mean_square - mean**2 + VARIANCE_FLOOR
    template_variance = template_mean_square - template_mean**2 + VARIANCE_FLOOR
    return (mean_product - mean * template_mean) / np.sqrt(variance * template_variance)


def _scale_intensity(image: np.ndarray) -> np.ndarray:
    scale = np.percentile(image[load_brain_mask()], SCALE_PERCENTILE)
    # Spikes would cancel the float32 variances of their windows.
    return np.clip(image / scale, 0, MAX_INTENSITY) if scale > 0 else np.zeros_like(image)


def _optimize_level(images: np.ndarray, displacement: np.ndarray, level: PyramidLevel) -> np.ndarray:
    fixed, moving, weights = images
    mean, mean_square = filter_in_place(np.stack([fixed, fixed**2]), BOX_TAPS)
    fixed_terms = np.stack([fixed - mean, mean, weights / (mean_square - mean**2 + VARIANCE_FLOOR)])
    support = filter_in_place(weights.copy(), BOX_TAPS) > 0
    update_taps, field_taps = build_gaussian_taps(UPDATE_SIGMA_VOXELS), build_gaussian_taps(level.field_sigma)
    warped, composed = np.zeros_like(fixed), np.empty_like(displacement)
    moments, terms = (np.empty((count, *fixed.shape), np.float32) for count in (3, 4))
    for _ in range(level.iteration_count):
        sample_displaced_volume(moving, IDENTITY, displacement, support, warped)
        moments[0] = warped
        np.multiply(warped, warped, out=moments[1])
        np.multiply(warped, fixed, out=moments[2])
        filter_in_place(moments, BOX_TAPS)
        terms.fill(0)
        compute_correlation_terms(fixed_terms, warped, moments, VARIANCE_FLOOR, terms)
        filter_in_place(terms, update_taps)
        compose_update(displacement, terms, STEP_GAIN, DAMPING, MAX_STEP_VOXELS, composed)
        displacement, composed = filter_in_place(composed, field_taps), displacement
    return displacement
