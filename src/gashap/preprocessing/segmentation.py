"""Partial volumes of grey matter, white matter and fluid, from a scan's own voxels.

A voxel is a linear mixture of two classes, whose means vary in space. Voxels are classified before they are
interpolated, because an interpolated mixture of fluid and white matter has the intensity of grey matter.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.bias_field import normalize_intensity
from gashap.preprocessing.filters import double_resolution
from gashap.preprocessing.segmentation_kernels import average_tissue_fractions
from gashap.preprocessing.tissue_priors import build_tissue_priors
from gashap.preprocessing.warp import Warp
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask

PURE_MARGIN = 0.1  # of the interval between two class means; stops noise from counting as partial volume
WHITE_CUTOFFS = (0.2, 0.15, 0.12)  # Tukey's, on relative intensity, one for each iteration
WHITE_SIGMA_BLOCKS = 1.5  # a block is 4 voxels wide, so this is 12 mm
WHITE_PRIOR_VOXELS = 0.3  # per block; where samples are rarer, the quadratic bias field dominates
FLUID_PERCENTILE = 25  # small ventricles have few voxels of pure fluid
GRADIENT_PERCENTILE = 30
MIN_CLASS_SEPARATION = 0.02
MIN_NUCLEUS_CONTRAST = 0.1  # to white matter, as a fraction of the contrast between fluid and white matter
MAX_NUCLEUS_DARKENING = 0.2  # from grey matter towards fluid; an infarct must not define its own class mean
SIGMA_PER_MAD = 1.4826


@dataclass(frozen=True)
class Segmentation:
    """A scan's tissue classes on the grid. Maps are float32 (x, y, z), and 0 outside the brain mask.

    Attributes
    ----------
    grey_matter, white_matter
        Volume fractions. The rest of a voxel is fluid.
    intensity
        The warped, bias-corrected intensity, with white matter at 1.
    fluid_level, grey_level
        The intensities of fluid and of cortex, relative to white matter.
    white_spread
        The robust standard deviation of white matter's relative intensity.
    """

    grey_matter: np.ndarray
    white_matter: np.ndarray
    intensity: np.ndarray
    fluid_level: float
    grey_level: float
    white_spread: float


def segment_tissue(scan: Volume, antialiased_scan: Volume, warp: Warp) -> Segmentation:
    """Classify the voxels of the T1 `scan`, and average their fractions onto the grid through `warp`.

    Parameters
    ----------
    antialiased_scan
        `antialias_volume(scan)`. Class means are estimated from it, so that they depend little on the scan's
        resolution.
    """
    brain_mask, priors = load_brain_mask(), build_tissue_priors()
    centers = warp.compute_scan_indices(scan, brain_mask)
    warped = warp.resample_volume(antialiased_scan)
    warped[brain_mask] *= _compute_in_view_mask(scan, centers)
    intensity = normalize_intensity(warped, correct_bias=True)
    bias_field = _recover_bias_field(warped[brain_mask], intensity[brain_mask])

    white_level = _estimate_white_level(intensity[brain_mask], priors.white_samples)
    relative_intensity = intensity[brain_mask] / white_level
    fluid_level = float(np.percentile(relative_intensity[priors.fluid_samples], FLUID_PERCENTILE))
    grey_level = _estimate_grey_level(relative_intensity, priors.grey_samples)

    # Means in the wrong order fail QC. Until then they must not cause a division by zero.
    cortex_mean = min(grey_level, 1 - MIN_CLASS_SEPARATION)
    fluid_mean = min(fluid_level, cortex_mean - MIN_CLASS_SEPARATION)
    nucleus_levels = np.clip(
        [np.median(relative_intensity[sample_mask]) for sample_mask in priors.nucleus_samples],
        cortex_mean - MAX_NUCLEUS_DARKENING * (cortex_mean - fluid_mean),
        1 - MIN_NUCLEUS_CONTRAST * (1 - fluid_mean),
    )
    local_grey_mean = cortex_mean + (nucleus_levels - cortex_mean).astype(np.float32) @ priors.nucleus_weights
    bordering_mean = local_grey_mean + priors.periventricular_weight * (1 - local_grey_mean)
    means = [bias_field * white_level * level for level in (fluid_mean, bordering_mean, local_grey_mean, 1)]
    models = np.stack([*means, priors.min_grey_fraction, priors.max_grey_fraction], axis=1, dtype=np.float32)

    radii = np.maximum(np.linalg.norm(warp.compute_index_matrix(scan)[:3, :3], axis=1), 1)
    fractions = np.empty((len(models), 2), np.float32)
    voxels = np.ascontiguousarray(scan.voxels, np.float32)
    average_tissue_fractions(voxels, np.ascontiguousarray(centers.T), radii, models, PURE_MARGIN, fractions)
    return Segmentation(
        grey_matter=_unmask_values(fractions[:, 0]),
        white_matter=_unmask_values(fractions[:, 1]),
        intensity=intensity,
        fluid_level=fluid_level,
        grey_level=grey_level,
        white_spread=float(SIGMA_PER_MAD * np.median(np.abs(relative_intensity[priors.white_samples] - 1))),
    )


def find_voxels_in_view(scan: Volume, warp: Warp) -> np.ndarray:
    """Return a map (x, y, z) that is 1 at the brain voxels that `warp` maps into `scan`, else 0."""
    return _unmask_values(_compute_in_view_mask(scan, warp.compute_scan_indices(scan, load_brain_mask())))


def _compute_in_view_mask(scan: Volume, indices: np.ndarray) -> np.ndarray:
    upper_bounds = np.subtract(scan.voxels.shape, 0.5)[:, None]
    return np.asarray(((indices >= -0.5) & (indices <= upper_bounds)).all(axis=0))


def _unmask_values(values: np.ndarray) -> np.ndarray:
    volume = np.zeros(GRID_SHAPE, np.float32)
    volume[load_brain_mask()] = values
    return volume


def _recover_bias_field(raw: np.ndarray, corrected: np.ndarray) -> np.ndarray:
    """Return the field that `normalize_intensity` divided by, or its median where `corrected` <= 0."""
    has_signal = corrected > 0
    field = np.divide(raw, corrected, out=np.ones_like(raw), where=has_signal)
    return np.where(has_signal, field, np.median(field[has_signal])) if has_signal.any() else field


def _estimate_white_level(values: np.ndarray, sample_mask: np.ndarray) -> np.ndarray:
    """Estimate the residual bias at every brain voxel, as a robust local mean of `values[sample_mask]`."""
    block_shape = np.add(GRID_SHAPE, 3) // 4
    indices = np.nonzero(load_brain_mask())
    blocks = np.ravel_multi_index([index[sample_mask] // 4 for index in indices], tuple(block_shape))
    values, level = values[sample_mask], np.ones(len(sample_mask), np.float32)
    for cutoff in WHITE_CUTOFFS:
        weights = np.maximum(1 - ((values / level[sample_mask] - 1) / cutoff) ** 2, 0) ** 2
        total, count = (
            ndimage.gaussian_filter(
                np.bincount(blocks, terms, block_shape.prod()).reshape(block_shape), WHITE_SIGMA_BLOCKS
            )
            + WHITE_PRIOR_VOXELS
            for terms in (weights * values, weights)
        )
        level = double_resolution(double_resolution((total / count).astype(np.float32)))[indices]
    return level


def _estimate_grey_level(values: np.ndarray, sample_mask: np.ndarray) -> float:
    """Return the median of the lowest-gradient samples. The others are mixtures, which atrophy darkens."""
    gradient = np.linalg.norm(np.gradient(_unmask_values(values)), axis=0)[load_brain_mask()][sample_mask]
    return float(np.median(values[sample_mask][gradient <= np.percentile(gradient, GRADIENT_PERCENTILE)]))
