"""Estimating cerebrospinal fluid from T1 intensities, where a label image omits it."""

import numpy as np
from scipy import ndimage

from gashap.io.images import Volume

# About midway between CSF and grey matter in a T1 scan, relative to the mean of the surrounding brain.
FLUID_INTENSITY_RATIO = 0.65
WINDOW_MM = 40.0
BORDER_MM = 2.0


def estimate_fluid_mask(volume: Volume, brain_mask: np.ndarray) -> np.ndarray:
    """Find the voxels with CSF intensity, in `brain_mask` or within `BORDER_MM` (at least a voxel) of it.

    The border is included because a brain mask that follows the pial surface omits the subarachnoid space.
    The threshold is relative to a local mean, so a bias field does not affect it.

    Parameters
    ----------
    volume
        A T1-weighted scan of shape (X, Y, Z), with zero for no signal.
    brain_mask
        Shape (X, Y, Z), boolean.

    Returns
    -------
    Shape (X, Y, Z), boolean.
    """
    window = 2 * np.round(WINDOW_MM / 2 / volume.voxel_size).astype(int) + 1
    masked_mean = ndimage.uniform_filter(volume.voxels * brain_mask, window, np.float32)
    brain_fraction = ndimage.uniform_filter(brain_mask.astype(np.float32), window)
    is_hypointense = volume.voxels * brain_fraction < FLUID_INTENSITY_RATIO * masked_mean
    border_voxels = max(1, round(BORDER_MM / volume.voxel_size.mean()))
    return is_hypointense & ndimage.binary_dilation(brain_mask, iterations=border_voxels)
