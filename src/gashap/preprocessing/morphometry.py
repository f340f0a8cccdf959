"""Modulated tissue maps on the template's grid, from a scan and its affine matrix."""

from dataclasses import dataclass

import numpy as np

from gashap.io.images import Volume
from gashap.preprocessing.nonlinear import register_nonlinear
from gashap.preprocessing.quality_control.morphometry import MorphometryQuality, measure_morphometry_quality
from gashap.preprocessing.resampling import antialias_volume
from gashap.preprocessing.segmentation import Segmentation, segment_tissue
from gashap.preprocessing.warp import Warp, compute_determinants
from gashap.spatial.grid import VOXEL_ML
from gashap.spatial.template import load_brain_mask


@dataclass(frozen=True)
class Morphometry:
    """One scan's result. Maps are float32 (x, y, z), and 0 outside the template's brain mask.

    Attributes
    ----------
    grey_matter, white_matter, fluid
        Modulated maps: mL of that class in the scan per mL of the template. They include head size, and
        sum to `exp(log_jacobian)`.
    log_jacobian
        The natural logarithm of the scan's volume per volume of the template, the affine part included.
    intensity
        The warped, bias-corrected intensity, with white matter at 1. It is not modulated.
    intracranial_volume_ml
        The volume that the affine matrix gives the template's brain mask in the scan.
    """

    grey_matter: np.ndarray
    white_matter: np.ndarray
    fluid: np.ndarray
    log_jacobian: np.ndarray
    intensity: np.ndarray
    warp: Warp
    intracranial_volume_ml: float
    quality: MorphometryQuality

    @property
    def tissue_maps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The modulated maps of grey matter, white matter and fluid."""
        return self.grey_matter, self.white_matter, self.fluid

    def stack_feature_channels(self) -> np.ndarray:
        """Build the network input of features=morphometry.

        Returns
        -------
        Shape (x, y, z, 4): tissue, grey matter and fluid at the template's head size, then `intensity`.
        """
        head_size = self.intracranial_volume_ml / (VOXEL_ML * int(load_brain_mask().sum()))
        volumes = (self.grey_matter + self.white_matter, self.grey_matter, self.fluid)
        return np.stack([*(volume / head_size for volume in volumes), self.intensity], axis=-1)


def compute_morphometry(scan: Volume, scan_to_mni: np.ndarray) -> Morphometry:
    """Register a T1 scan nonlinearly, segment it, and modulate its tissue maps.

    An unusable image raises no error: `quality.get_exclusion_reason()` reports it.

    Parameters
    ----------
    scan
        The scan at its own resolution, as `read_volume` returns it: neither antialiased nor bias-corrected.
    scan_to_mni
        The affine matrix (4, 4), from scan mm to MNI mm, both RAS.

    Raises
    ------
    ValueError
        If `scan_to_mni` is not a finite 4x4 matrix with a positive determinant.
    """
    check_affine_matrix(scan_to_mni)
    antialiased_scan = antialias_volume(scan)
    warp = register_nonlinear(antialiased_scan, scan_to_mni)
    return build_morphometry(warp, segment_tissue(scan, antialiased_scan, warp))


def check_affine_matrix(scan_to_mni: np.ndarray) -> None:
    """Raise a ValueError unless `scan_to_mni` is a finite 4x4 matrix with a positive determinant."""
    if scan_to_mni.shape != (4, 4) or not np.isfinite(scan_to_mni).all() or np.linalg.det(scan_to_mni) <= 0:
        raise ValueError(
            f"scan_to_mni must be a finite 4x4 matrix with a positive determinant:\n{scan_to_mni}"
        )


def build_morphometry(warp: Warp, segmentation: Segmentation) -> Morphometry:
    """Modulate the fractions of `segmentation` by the Jacobian of `warp`, and measure the quality of both."""
    brain_mask, affine_scale = load_brain_mask(), 1 / float(np.linalg.det(warp.scan_to_mni))
    nonlinear_jacobian, one_sided_minimum = compute_determinants(warp.displacement)
    jacobian = affine_scale * nonlinear_jacobian
    fluid = np.maximum(brain_mask - segmentation.grey_matter - segmentation.white_matter, 0)
    return Morphometry(
        grey_matter=segmentation.grey_matter * jacobian,
        white_matter=segmentation.white_matter * jacobian,
        fluid=fluid * jacobian,
        log_jacobian=np.where(brain_mask, np.log(jacobian), 0),
        intensity=segmentation.intensity,
        warp=warp,
        # The nonlinear part follows the brain's surface, and so would make this depend on atrophy.
        intracranial_volume_ml=affine_scale * VOXEL_ML * int(brain_mask.sum()),
        quality=measure_morphometry_quality(
            warp, segmentation, nonlinear_jacobian, float(one_sided_minimum.min())
        ),
    )
