"""Head phantoms whose transform to MNI space is known."""

from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.resampling import list_grid_points
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template

FLUID_INTENSITY = 1500


@cache
def _generate_noise() -> np.ndarray:
    return np.random.default_rng(0).normal(0, 150, GRID_SHAPE).astype(np.float32)


def make_head() -> np.ndarray:
    """Return the template with added noise, on the MNI grid."""
    return np.abs(load_template() + _generate_noise())


def get_region_mask(name: str) -> np.ndarray:
    return load_harvard_oxford().labels == load_harvard_oxford().get_region_id(name)


def make_darkened_head(name: str, fraction: float = 0.5) -> np.ndarray:
    return np.where(get_region_mask(name), 1 - fraction, 1).astype(np.float32) * make_head()


def make_atrophied_head() -> np.ndarray:
    """Return a head with ventricles of several times their volume, and widened sulci."""
    center = np.array([45, 55, 43])[:, None, None, None]
    offsets = np.indices(GRID_SHAPE) - center
    depth = np.clip(1 - ((offsets / np.array([31, 40, 29])[:, None, None, None]) ** 2).sum(axis=0), 0, 1)
    expanded = ndimage.map_coordinates(make_head(), center + offsets * (1 - 0.6 * depth), order=1)
    eroded = ndimage.grey_erosion(expanded, footprint=ndimage.generate_binary_structure(3, 1))
    return np.where(load_brain_mask(), eroded, expanded)


def build_pose_matrix(pitch=0, roll=0, yaw=0, shift=(0, 0, 0), size=(0.9, 0.9, 0.9)) -> np.ndarray:
    """Return a matrix from MNI to scan mm. The angles are in degrees, and `shift` is in mm."""
    return from_matvec(euler2mat(*np.radians([yaw, roll, pitch])) * size, shift)


def make_posed_volume(voxels: np.ndarray, mni_to_scan: np.ndarray) -> Volume:
    return Volume(voxels.astype(np.float32), mni_to_scan @ GRID_AFFINE)


def compute_error_mm(scan_to_mni: np.ndarray, mni_to_scan: np.ndarray) -> float:
    """Return the mean distance in mm by which the product of the two matrices displaces the brain."""
    points = list_grid_points(load_brain_mask())[::100]
    return np.linalg.norm(apply_affine(scan_to_mni @ mni_to_scan, points) - points, axis=1).mean()


def write_volume(volume: Volume, path: Path) -> Path:
    nib.Nifti1Image(volume.voxels, volume.affine).to_filename(path)
    return path
