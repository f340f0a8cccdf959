"""QC of an affine registration. The ventricles are masked out: large ones are a finding, not a failure."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gashap.io.images import Volume
from gashap.preprocessing.patch_correlation import PatchCorrelationMetric
from gashap.preprocessing.resampling import downsample_volume, sample_volume
from gashap.spatial.grid import VOXEL_MM
from gashap.spatial.template import load_brain_mask, load_template
from gashap.spatial.zones import dilate_mask, get_interior_mask, get_ventricle_zone_mask

MIN_INTERIOR_CORRELATION = 0.25  # any sphere of the right size matches the outline
DETERMINANT_RANGE = (0.8, 2.4)
MAX_ANISOTROPY = 1.45
MAX_TILT_DEGREES = 65
MIN_COVERAGE = 0.97
MAX_NEGATIVE_FRACTION = 0.1
SMOOTHING_MM = 2  # so that noise and sharpness do not affect the correlations


@dataclass(frozen=True)
class AffineQuality:
    """The registration measures that docs/preprocessing.md defines."""

    template_correlation: float
    patch_correlation: float
    interior_correlation: float
    determinant: float
    stretch: float
    tilt_degrees: float
    coverage: float
    negative_share: float

    def get_exclusion_reason(self, min_correlation: float) -> str:
        """Return why the scan is excluded, or "". `min_correlation` bounds `patch_correlation`."""
        if self.patch_correlation < min_correlation:
            return (
                f"the image does not match a T1 brain in MNI space (patch correlation "
                f"{self.patch_correlation:.2f}, under {min_correlation:g}); it may be another kind of image, "
                "or its header may be wrong"
            )
        if self.interior_correlation < MIN_INTERIOR_CORRELATION:
            return (
                f"the outline fits, but the inside does not match a T1 brain (interior correlation "
                f"{self.interior_correlation:.2f}, under {MIN_INTERIOR_CORRELATION:g})"
            )
        if (
            not DETERMINANT_RANGE[0] <= self.determinant <= DETERMINANT_RANGE[1]
            or self.stretch > MAX_ANISOTROPY
        ):
            return (
                f"the fit gives the head an implausible size or shape (determinant {self.determinant:.2f}, "
                f"stretch {self.stretch:.2f}); the header's voxel size may be wrong"
            )
        if self.tilt_degrees > MAX_TILT_DEGREES:
            return (
                f"the head lies {self.tilt_degrees:.0f} degrees from where the header says, "
                "so its left and right cannot be trusted"
            )
        if self.coverage < MIN_COVERAGE:
            return f"{1 - self.coverage:.0%} of the brain is blank or outside the field of view"
        if self.negative_share > MAX_NEGATIVE_FRACTION:
            return f"{self.negative_share:.0%} of the brain is negative; use the scan before any z-scoring"
        return ""


def measure_affine_quality(
    scan: Volume, scan_to_mni: np.ndarray, image: np.ndarray, in_view: np.ndarray
) -> AffineQuality:
    """Measure the quality of the matrix `scan_to_mni` (4, 4) for an antialiased `scan`.

    Parameters
    ----------
    image
        The registered, normalized image (x, y, z).
    in_view
        The grid voxels (x, y, z) in the scan's field of view.
    """
    brain_mask = load_brain_mask()
    comparison_mask = brain_mask & ~get_ventricle_zone_mask()
    smoothed_scan = downsample_volume(scan, SMOOTHING_MM, VOXEL_MM)
    head_result, interior_result = (
        metric.evaluate_samples(*sample_volume(smoothed_scan, np.linalg.inv(scan_to_mni), metric.points))
        for metric in _build_metrics()
    )
    _, scales, _ = np.linalg.svd(scan_to_mni[:3, :3])
    return AffineQuality(
        template_correlation=_compute_correlation(image[comparison_mask], load_template()[comparison_mask]),
        patch_correlation=head_result.correlation,
        interior_correlation=interior_result.correlation,
        determinant=float(np.linalg.det(scan_to_mni)),
        stretch=float(scales[0] / scales[-1]),
        tilt_degrees=compute_rotation_degrees(scan_to_mni),
        coverage=float(min(in_view[brain_mask].mean(), (image[get_interior_mask()] != 0).mean())),
        negative_share=float((image[brain_mask] < 0).mean()),
    )


def compute_rotation_degrees(matrix: np.ndarray) -> float:
    """Return the angle of the rotation in the polar decomposition of an affine `matrix` (4, 4)."""
    left_vectors, _, right_vectors = np.linalg.svd(matrix[:3, :3])
    return float(np.degrees(np.arccos(np.clip((np.trace(left_vectors @ right_vectors) - 1) / 2, -1, 1))))


@cache
def _build_metrics() -> list[PatchCorrelationMetric]:
    masks = (dilate_mask(load_brain_mask(), 4) & ~get_ventricle_zone_mask(), get_interior_mask())
    return [
        PatchCorrelationMetric(load_template(), mask, SMOOTHING_MM, stride=2, patch_size=6) for mask in masks
    ]


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) else 0.0
