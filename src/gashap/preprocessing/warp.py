"""A nonlinear transform from the template's grid into a scan, and its Jacobian."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from gashap.io.images import Volume
from gashap.preprocessing.filters import build_gaussian_taps, filter_in_place
from gashap.preprocessing.warp_kernels import compute_corner_determinants, sample_displaced_volume
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE

MIN_DETERMINANT = 0.02
MAX_LOCAL_PASS_COUNT = 30
SHRINK_FACTOR = 0.9
RAS_TO_LPS = np.array([-1, -1, 1])


@dataclass(frozen=True)
class Warp:
    """Grid voxel `v` corresponds to `inv(scan_to_mni) @ GRID_AFFINE @ (v + displacement[:, v])` in scan mm.

    Attributes
    ----------
    scan_to_mni
        The affine part (4, 4), from scan mm to MNI mm, both RAS.
    displacement
        The nonlinear part (3, x, y, z), float32, in voxels of the grid.
    """

    scan_to_mni: np.ndarray
    displacement: np.ndarray

    def compute_index_matrix(self, volume: Volume) -> np.ndarray:
        """Return the matrix (4, 4) from displaced grid indices to the indices of `volume`."""
        return np.linalg.solve(self.scan_to_mni @ volume.affine, GRID_AFFINE)

    def compute_scan_indices(self, volume: Volume, mask: np.ndarray) -> np.ndarray:
        """Return the fractional indices (3, n) in `volume` of the n grid voxels in `mask`."""
        matrix = self.compute_index_matrix(volume)
        return matrix[:3, :3] @ (np.nonzero(mask) + self.displacement[:, mask]) + matrix[:3, 3:]

    def resample_volume(self, volume: Volume) -> np.ndarray:
        """Resample `volume` from scan space onto the grid (x, y, z), trilinearly with replicated edges."""
        output = np.empty(GRID_SHAPE, np.float32)
        voxels = np.ascontiguousarray(volume.voxels, np.float32)
        matrix = self.compute_index_matrix(volume).astype(np.float32)
        sample_displaced_volume(voxels, matrix, self.displacement, np.ones(GRID_SHAPE, bool), output)
        return output

    def build_itk_displacement_field(self) -> nib.Nifti1Image:
        """Combine the affine and the nonlinear part in one field, which ANTs, SimpleITK and 3D Slicer read.

        Returns
        -------
        Vectors (x, y, z, 1, 3) in LPS mm, each from a point of the template to the corresponding point of
        the scan. The field therefore resamples the scan onto the template.
        """
        indices = np.moveaxis(np.indices(GRID_SHAPE, np.float32), 0, -1)
        grid_to_scan = np.linalg.solve(self.scan_to_mni, GRID_AFFINE)
        scan_points = apply_affine(grid_to_scan, indices + np.moveaxis(self.displacement, 0, -1))
        vectors = (scan_points - apply_affine(GRID_AFFINE, indices)) * RAS_TO_LPS
        image = nib.Nifti1Image(vectors[:, :, :, None].astype(np.float32), GRID_AFFINE)
        image.set_qform(GRID_AFFINE, "mni")
        image.set_sform(GRID_AFFINE, "mni")
        image.header.set_xyzt_units("mm")
        image.header.set_intent("vector")  # ITK would convert a "displacement vector" from RAS a second time
        return image


def compute_determinants(displacement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the Jacobian determinant of `index + displacement`, for a field (3, x, y, z) in voxels.

    Returns
    -------
    central, minimum
        The determinant (x, y, z) by central differences, and its minimum over the eight combinations of
        one-sided differences. Central differences alone miss a fold between adjacent voxels.
    """
    padded = np.pad(displacement, [(0, 0), *[(1, 1)] * 3], "edge")
    central, minimum = np.empty((2, *displacement.shape[1:]), np.float32)
    compute_corner_determinants(padded, central, minimum)
    return central, minimum


def remove_folds(displacement: np.ndarray) -> np.ndarray:
    """Smooth `displacement` (3, x, y, z) until no one-sided determinant is under `MIN_DETERMINANT`."""
    taps = build_gaussian_taps(1)
    pass_count = 0
    while (is_folded := compute_determinants(displacement)[1] < MIN_DETERMINANT).any():
        weights = np.minimum(20 * filter_in_place(is_folded.astype(np.float32), taps), 1)
        displacement = displacement + weights * (filter_in_place(displacement.copy(), taps) - displacement)
        pass_count += 1
        if pass_count > MAX_LOCAL_PASS_COUNT:
            displacement *= SHRINK_FACTOR  # converges to the identity, so the loop terminates
    return displacement
