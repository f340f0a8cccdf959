"""Repair of unsigned intensities that were stored in a signed integer type.

The brightest values then wrap around to negative. Only the values are examined, not the header's data type,
so the repair also holds after a scale factor, a conversion to float, or dcm2niix.
"""

import numpy as np
from scipy import ndimage

from gashap.io.images import Volume

BAND_FRACTION = 1 / 8  # of the range, at each of its ends
MIN_JUMP_COUNT = 20
MIN_JUMP_FRACTION = 0.2  # uniform noise gives 1/7
MAX_RANGE_RATIO = 1.25
MIN_PADDING_RATIO = 10
NEAR_ZERO_FRACTION = 1 / 16  # of the range; interpolation ringing stays within it
FACE_CONNECTIVITY = ndimage.generate_binary_structure(3, 1)


def repair_wraparound(scan: Volume) -> tuple[Volume, int]:
    """Restore the voxels of `scan` that overflowed to negative values.

    Returns
    -------
    scan, repaired_voxel_count
        The scan is the argument itself if no overflow is detected.
    """
    voxels = scan.voxels
    if voxels.min() >= 0 or voxels.max() <= 0:
        return scan, 0
    levels, counts = np.unique(voxels[voxels < 0], return_counts=True)
    if len(levels) > 1 and counts[0] > MIN_PADDING_RATIO * counts[1:].max():  # a padding value
        levels = levels[1:]
    minimum, maximum = float(levels[0]), float(voxels.max())
    if len(levels) < 2 or not 1 / MAX_RANGE_RATIO < -minimum / maximum < MAX_RANGE_RATIO:
        return scan, 0
    if not _has_range_jumps(voxels, minimum, maximum):
        return scan, 0

    modulus = _estimate_modulus(levels, maximum)
    is_wrapped = (voxels >= minimum) & (voxels < 0)
    is_near_zero = is_wrapped & (voxels > -NEAR_ZERO_FRACTION * modulus)
    repaired = np.where(is_wrapped, voxels + np.float32(modulus), voxels)
    # Small negatives are either the very brightest voxels or ringing, which borders on dark voxels.
    border = ndimage.binary_dilation(is_near_zero, FACE_CONNECTIVITY) & ~is_near_zero
    if border.any() and np.median(repaired[border]) < modulus / 4:
        is_wrapped &= ~is_near_zero
        repaired[is_near_zero] = voxels[is_near_zero]
    return Volume(repaired, scan.affine), int(is_wrapped.sum())


def _has_range_jumps(voxels: np.ndarray, minimum: float, maximum: float) -> bool:
    """Return whether the lowest values are adjacent to the highest, as where a smooth image overflows."""
    band_width = BAND_FRACTION * (maximum - minimum)
    in_lowest_band = (voxels >= minimum) & (voxels < minimum + band_width)
    border = ndimage.binary_dilation(in_lowest_band, FACE_CONNECTIVITY) & ~in_lowest_band
    jump_count = np.count_nonzero(voxels[border] > maximum - band_width)
    return bool(jump_count >= max(MIN_JUMP_COUNT, MIN_JUMP_FRACTION * border.sum()))


def _estimate_modulus(negative_levels: np.ndarray, maximum: float) -> float:
    """Estimate the integer type's range times the scale factor. A wrapped image spans that range."""
    value_range = maximum - float(negative_levels[0])
    power_of_two = 2.0 ** np.ceil(np.log2(value_range))
    if value_range > 0.99 * power_of_two and np.array_equal(negative_levels, np.rint(negative_levels)):
        return float(power_of_two)
    return value_range + float(np.diff(negative_levels).min())
