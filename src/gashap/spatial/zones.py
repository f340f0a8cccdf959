"""Template masks for registration, intensity normalisation and quality control.

They exclude the voxels that disease changes most, so that such a change does not propagate to other voxels.
"""

from functools import cache

import numpy as np

from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask, load_template

VENTRICLE_MARGIN_VOXELS = 5
MIN_WHITE_MATTER_INTENSITY = 6500  # in the template, grey matter lies near 5500 and white matter near 7200
MIN_GRAY_MATTER_INTENSITY = 4800


def dilate_mask(mask: np.ndarray, radius_voxels: int) -> np.ndarray:
    """Dilate a 3D `mask` by about `radius_voxels`, alternating crosses and cubes to approximate a ball."""
    for iteration in range(radius_voxels):
        previous_mask, mask = mask, mask.copy()
        for axis in range(3):
            source = np.moveaxis(mask.copy() if iteration % 3 == 1 else previous_mask, axis, 0)
            target = np.moveaxis(mask, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
    return mask


@cache
def get_lateral_ventricle_mask() -> np.ndarray:
    """Return the mask of both lateral ventricles of the Harvard-Oxford atlas."""
    atlas = load_harvard_oxford()
    return np.isin(
        atlas.labels, [atlas.get_region_id(f"{side} Lateral Ventricle") for side in ("Left", "Right")]
    )


@cache
def get_ventricle_zone_mask() -> np.ndarray:
    """Return the mask of the lateral ventricles and the tissue that they displace when they enlarge."""
    return dilate_mask(get_lateral_ventricle_mask(), VENTRICLE_MARGIN_VOXELS)


@cache
def get_deep_white_matter_mask() -> np.ndarray:
    """Return the white matter of cerebrum, cerebellum and brainstem that borders no Harvard-Oxford region."""
    white_matter = load_brain_mask() & (load_template() > MIN_WHITE_MATTER_INTENSITY)
    return (
        white_matter
        & ~dilate_mask(load_harvard_oxford().labels > 0, 1)
        & ~dilate_mask(get_ventricle_zone_mask(), 2)
    )


@cache
def get_thick_grey_matter_masks() -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the left and right grey matter that smoothing does not mix with white matter."""
    template, is_left = load_template(), np.arange(GRID_SHAPE[0])[:, None, None] < GRID_SHAPE[0] // 2
    gray_matter = (
        (template > MIN_GRAY_MATTER_INTENSITY)
        & ~dilate_mask(~load_brain_mask(), 2)
        & ~get_ventricle_zone_mask()
    )
    gray_matter &= ~dilate_mask(load_brain_mask() & (template > MIN_WHITE_MATTER_INTENSITY), 2)
    return gray_matter & is_left, gray_matter & ~is_left


@cache
def get_interior_mask() -> np.ndarray:
    """Return the eroded brain mask, without the voxels that severely enlarged ventricles can occupy."""
    return ~dilate_mask(~load_brain_mask(), 4) & ~dilate_mask(get_ventricle_zone_mask(), 3)
