"""QC of the warp and the segmentation.

No limit applies to the size of the ventricles or of the deformation: atrophy and lesions are findings.
"""

from dataclasses import dataclass

import numpy as np

from gashap.preprocessing.nonlinear import compute_local_correlation
from gashap.preprocessing.segmentation import Segmentation
from gashap.preprocessing.warp import Warp
from gashap.spatial.grid import VOXEL_MM
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import get_interior_mask

MIN_WARP_CORRELATION = 0.75
MIN_CLASS_CONTRAST = 0.05
MIN_CONTRAST_TO_NOISE = 2.0


@dataclass(frozen=True)
class MorphometryQuality:
    """The measures that docs/morphometry.md defines. All are finite."""

    warp_correlation: float
    min_jacobian: float
    mean_displacement_mm: float
    fluid_level: float
    grey_level: float
    contrast_to_noise: float
    grey_fraction: float
    white_fraction: float

    def get_exclusion_reason(self) -> str:
        """Return why the scan is excluded, or ""."""
        if min(1 - self.grey_level, self.grey_level - self.fluid_level) < MIN_CLASS_CONTRAST:
            return (
                f"the tissue classes lack T1 contrast (fluid {self.fluid_level:.2f} and grey matter "
                f"{self.grey_level:.2f} of white matter; each step must be at least {MIN_CLASS_CONTRAST:g})"
            )
        if self.warp_correlation < MIN_WARP_CORRELATION:
            return (
                f"the nonlinear registration does not match the template (warp correlation "
                f"{self.warp_correlation:.2f}, under {MIN_WARP_CORRELATION:g})"
            )
        if self.contrast_to_noise < MIN_CONTRAST_TO_NOISE:
            return (
                f"grey and white matter cannot be separated (contrast-to-noise ratio "
                f"{self.contrast_to_noise:.2f}, under {MIN_CONTRAST_TO_NOISE:g})"
            )
        return ""


def measure_morphometry_quality(
    warp: Warp, segmentation: Segmentation, jacobian: np.ndarray, min_jacobian: float
) -> MorphometryQuality:
    """Measure the quality of a warp and a segmentation.

    Parameters
    ----------
    jacobian, min_jacobian
        The nonlinear part's determinants (x, y, z), and its smallest one-sided determinant.
    """
    brain_mask = load_brain_mask()
    return MorphometryQuality(
        # The median ignores a lesion, and the interior excludes the outline, which any head matches.
        warp_correlation=float(
            np.median(compute_local_correlation(segmentation.intensity)[get_interior_mask()])
        ),
        min_jacobian=min_jacobian,
        mean_displacement_mm=float(
            VOXEL_MM * np.linalg.norm(warp.displacement[:, brain_mask], axis=0).mean()
        ),
        fluid_level=segmentation.fluid_level,
        grey_level=segmentation.grey_level,
        contrast_to_noise=(1 - segmentation.grey_level) / max(segmentation.white_spread, 1e-3),
        grey_fraction=float(np.average(segmentation.grey_matter[brain_mask], weights=jacobian[brain_mask])),
        white_fraction=float(np.average(segmentation.white_matter[brain_mask], weights=jacobian[brain_mask])),
    )
