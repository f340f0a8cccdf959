"""Spatial priors for the segmentation, derived from the template's intensities and Harvard-Oxford."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gashap.preprocessing.filters import build_gaussian_taps, filter_in_place
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.template import load_brain_mask, load_template
from gashap.spatial.zones import MIN_WHITE_MATTER_INTENSITY, dilate_mask, get_lateral_ventricle_mask

# Intensities in the template.
PURE_FLUID_LEVEL = 2600
GREY_MATTER_RANGE = (4800, 5900)

# These are brighter than the cortex, so each needs its own class mean.
NUCLEI = [
    f"{side} {name}" for side in ("Left", "Right") for name in ("Caudate", "Pallidum", "Putamen", "Thalamus")
]
BORDER_SIGMA_VOXELS = 0.7


@dataclass(frozen=True)
class TissuePriors:
    """Spatial priors. The last axis of each array indexes the n voxels of `load_brain_mask()`.

    Attributes
    ----------
    fluid_samples, grey_samples, white_samples
        Masks (n) of the voxels from which each class mean is estimated.
    nucleus_samples
        The same for each of `NUCLEI` (8, n).
    nucleus_weights
        The weight of each nucleus's mean in the local grey matter mean (8, n). They sum to at most 1.
    min_grey_share, max_grey_share
        Bounds (n) on the grey matter fraction of the tissue in a voxel.
    periventricular_weight
        1 where fluid borders white matter and 0 where it borders grey matter (n).
    """

    fluid_samples: np.ndarray
    grey_samples: np.ndarray
    white_samples: np.ndarray
    nucleus_samples: np.ndarray
    nucleus_weights: np.ndarray
    min_grey_fraction: np.ndarray
    max_grey_fraction: np.ndarray
    periventricular_weight: np.ndarray


@cache
def build_tissue_priors() -> TissuePriors:
    """Derive the priors from the template and Harvard-Oxford. The result is cached."""
    atlas, template, brain_mask = load_harvard_oxford(), load_template(), load_brain_mask()
    ventricles = get_lateral_ventricle_mask()
    grey_mask = (atlas.labels > 0) & ~ventricles
    nucleus_masks = [atlas.labels == atlas.get_region_id(name) for name in NUCLEI]
    nuclei = np.logical_or.reduce(nucleus_masks)
    nucleus_cores = ~dilate_mask(~nuclei, 1)  # Harvard-Oxford's deep labels include a rim of white matter
    white_mask = (template > MIN_WHITE_MATTER_INTENSITY) & ~nuclei
    periventricular = dilate_mask(ventricles, 2) & ~grey_mask
    max_grey_fraction = 1 - _smooth_mask(periventricular | ~dilate_mask(grey_mask | ~white_mask, 1))
    nucleus_weights = np.array([_smooth_mask(dilate_mask(mask, 1)) for mask in nucleus_masks])
    has_grey_intensity = (template > GREY_MATTER_RANGE[0]) & (template < GREY_MATTER_RANGE[1])
    return TissuePriors(
        fluid_samples=(ventricles & (template < PURE_FLUID_LEVEL))[brain_mask],
        grey_samples=(grey_mask & ~nuclei & has_grey_intensity)[brain_mask],
        white_samples=white_mask[brain_mask],
        nucleus_samples=np.array([(mask & nucleus_cores)[brain_mask] for mask in nucleus_masks]),
        nucleus_weights=nucleus_weights / np.maximum(nucleus_weights.sum(axis=0), 1),
        min_grey_fraction=np.minimum(_smooth_mask(nucleus_cores), max_grey_fraction),
        max_grey_fraction=max_grey_fraction,
        periventricular_weight=_smooth_mask(periventricular),
    )


def _smooth_mask(mask: np.ndarray) -> np.ndarray:
    smoothed = filter_in_place(mask.astype(np.float32, order="C"), build_gaussian_taps(BORDER_SIGMA_VOXELS))
    return np.minimum(smoothed[load_brain_mask()], 1)
