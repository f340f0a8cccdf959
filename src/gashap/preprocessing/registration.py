"""Affine registration by either preprocessor, with retries until a matrix passes QC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from tempfile import gettempdir

import numpy as np

from gashap.config.inputs import PreprocessingSettings
from gashap.io.images import UnusableScanError, Volume
from gashap.preprocessing.affine import generate_affine_candidates
from gashap.preprocessing.bias_field import normalize_intensity
from gashap.preprocessing.fsl.installation import FslError
from gashap.preprocessing.quality_control.affine import AffineQuality, measure_affine_quality
from gashap.preprocessing.quality_control.alignment import find_offset_problem
from gashap.preprocessing.resampling import resample_to_template
from gashap.spatial.template import load_brain_mask


@dataclass(frozen=True)
class RegistrationResult:
    """An affine registration of a scan to the template.

    Attributes
    ----------
    scan_to_mni
        The matrix (4, 4) from scan mm to MNI mm, both RAS.
    image
        The registered, skull-stripped image (x, y, z), with white matter at 1.
    exclusion_reason
        Empty if the registration passes QC.
    """

    scan_to_mni: np.ndarray
    image: np.ndarray
    quality: AffineQuality
    exclusion_reason: str


def register_builtin_affine(antialiased_scan: Volume, settings: PreprocessingSettings) -> RegistrationResult:
    """Register a scan by the built-in method. With `settings.registered`, the matrix is the identity."""
    candidates = [np.eye(4)] if settings.registered else generate_affine_candidates(antialiased_scan)
    return select_best_registration(antialiased_scan, candidates, settings)


def register_fsl_affine(
    scan: Volume, antialiased_scan: Volume, settings: PreprocessingSettings
) -> RegistrationResult:
    """Register `scan` by BET and FLIRT, and resample `antialiased_scan` with the matrix.

    Raises
    ------
    UnusableScanError
        If FSL fails, and the built-in registration fails QC.
    FslError
        If FSL fails, and the built-in registration passes QC.
    """
    # Importing nipype takes longer than a built-in registration.
    from gashap.preprocessing.fsl.affine import generate_flirt_candidates

    try:
        candidates = generate_flirt_candidates(scan)
        return select_best_registration(antialiased_scan, candidates, settings, find_offset_problem)
    except FslError as error:
        # The built-in registration distinguishes an unusable scan from a system error.
        if exclusion_reason := register_builtin_affine(antialiased_scan, settings).exclusion_reason:
            raise UnusableScanError(exclusion_reason) from error
        raise FslError(
            f"{error}\nThe scan passes QC with the built-in registration. Check FSL and the free space in "
            f"{gettempdir()}, or set preprocessor=builtin."
        ) from error


def select_best_registration(
    antialiased_scan: Volume,
    candidates: Iterable[np.ndarray],
    settings: PreprocessingSettings,
    find_problem: Callable[[Volume, np.ndarray], str] | None = None,
) -> RegistrationResult:
    """Select the first candidate that passes QC, or else the one with the highest patch correlation.

    Parameters
    ----------
    candidates
        Matrices (4, 4) from scan mm to MNI mm. Iteration stops at the first that passes.
    find_problem
        An additional check of the scan and a matrix that passes the others. It returns a reason, or "".
    """
    failed_results = []
    for scan_to_mni in candidates:
        voxels, in_view = resample_to_template(antialiased_scan, scan_to_mni, load_brain_mask())
        image = normalize_intensity(voxels, settings.bias_correction)
        quality = measure_affine_quality(antialiased_scan, scan_to_mni, image, in_view)
        exclusion_reason = quality.get_exclusion_reason(settings.min_correlation)
        if find_problem and not exclusion_reason:
            exclusion_reason = find_problem(antialiased_scan, scan_to_mni)
        result = RegistrationResult(scan_to_mni, image, quality, exclusion_reason)
        if not exclusion_reason:
            return result
        failed_results.append(result)
    return max(failed_results, key=lambda result: result.quality.patch_correlation)
