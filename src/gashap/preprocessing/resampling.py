"""Resampling between a scan's voxel grid and the template's grid."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from gashap.io.images import Volume
from gashap.spatial.grid import GRID_SHAPE, VOXEL_MM
from gashap.spatial.template import GRID_AFFINE

FWHM_PER_SIGMA = 2.355


def downsample_volume(volume: Volume, sigma_mm: float, spacing_mm: float) -> Volume:
    """Smooth `volume` by a Gaussian of `sigma_mm`, and subsample it to at most about `spacing_mm`."""
    voxels = volume.voxels
    strides = np.maximum(1, (1.1 * spacing_mm / volume.voxel_size).astype(int))
    for axis, (stride, voxel_mm) in enumerate(zip(strides, volume.voxel_size, strict=True)):
        voxels = ndimage.gaussian_filter1d(voxels, sigma_mm / voxel_mm, axis, mode="nearest", truncate=3)
        voxels = voxels.take(np.arange(0, voxels.shape[axis], stride), axis)
    return Volume(voxels, volume.affine @ np.diag([*strides, 1]))


def antialias_volume(volume: Volume) -> Volume:
    """Low-pass filter `volume` to the grid's resolution, so that all its voxels contribute to samples."""
    missing_blur_mm = np.sqrt(np.maximum(VOXEL_MM**2 - volume.voxel_size**2, 0)) / FWHM_PER_SIGMA
    sigmas = missing_blur_mm / volume.voxel_size
    sigmas[sigmas < 0.2] = 0  # such a filter has no effect, so skip its pass
    return Volume(ndimage.gaussian_filter(volume.voxels, sigmas, mode="nearest", truncate=3), volume.affine)


def sample_volume(
    volume: Volume, mni_to_scan: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate `volume` trilinearly at points in MNI space.

    Parameters
    ----------
    mni_to_scan
        The matrix (4, 4) from MNI mm to scan mm.
    points
        MNI coordinates (n, 3) in mm.

    Returns
    -------
    values, in_view
        The intensities (n), and whether each point (n) lies in the field of view.
    """
    matrix = np.linalg.solve(volume.affine, mni_to_scan)
    indices = matrix[:3, :3] @ points.T + matrix[:3, 3:]
    upper_bounds = np.array(volume.voxels.shape)[:, None] - 0.5
    in_view = ((indices >= -0.5) & (indices <= upper_bounds)).all(axis=0)
    return ndimage.map_coordinates(volume.voxels, indices, order=1, mode="nearest"), in_view


def resample_to_template(
    volume: Volume, scan_to_mni: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Resample `volume` onto the template's grid.

    Parameters
    ----------
    scan_to_mni
        The matrix (4, 4) from scan mm to MNI mm.
    mask
        The grid voxels (x, y, z) to compute.

    Returns
    -------
    voxels, in_view_mask
        The float32 image (x, y, z), and the voxels of `mask` in the field of view. All others are 0.
    """
    values, in_view = sample_volume(volume, np.linalg.inv(scan_to_mni), list_grid_points(mask))
    voxels, in_view_mask = np.zeros(GRID_SHAPE, np.float32), np.zeros(GRID_SHAPE, bool)
    voxels[mask], in_view_mask[mask] = values * in_view, in_view
    return voxels, in_view_mask


def list_grid_points(mask: np.ndarray, stride: int = 1) -> np.ndarray:
    """Return the MNI coordinates (n, 3), in mm, of every `stride`th voxel of `mask` (x, y, z)."""
    indices = np.unravel_index(np.flatnonzero(mask)[::stride], mask.shape)
    return apply_affine(GRID_AFFINE, np.column_stack(indices))
