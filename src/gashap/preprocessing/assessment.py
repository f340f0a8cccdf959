"""The combined QC of a scan's affine registration, intensities and space."""

from dataclasses import asdict, dataclass

from gashap.io.images import Volume
from gashap.preprocessing.quality_control.affine import MIN_INTERIOR_CORRELATION
from gashap.preprocessing.quality_control.alignment import REGISTRATION_ADVICE, measure_alignment_quality
from gashap.preprocessing.quality_control.intensity import (
    find_clipping_problem,
    find_saturation_problem,
    find_scale_problem,
    find_wraparound_problem,
    measure_intensity_quality,
)
from gashap.preprocessing.registration import RegistrationResult


@dataclass(frozen=True)
class ScanAssessment:
    """The QC result of an affinely registered scan.

    Attributes
    ----------
    exclusion_reason
        Empty if the scan passes QC.
    has_valid_image
        Whether the normalized image is meaningful. If it is not, the exclusion cannot be overruled.
    measures
        The QC measures, by their keys in the QC record.
    """

    exclusion_reason: str
    has_valid_image: bool
    measures: dict[str, float]


def assess_scan(
    scan: Volume, antialiased_scan: Volume, registration: RegistrationResult, is_registered: bool
) -> ScanAssessment:
    """Apply all checks that precede morphometry.

    Parameters
    ----------
    scan, antialiased_scan
        The scan before and after `antialias_volume`.
    is_registered
        Whether the scan is declared to lie in the template's space, which is then checked too.
    """
    intensity = measure_intensity_quality(scan, registration.scan_to_mni, registration.image)
    measures = asdict(registration.quality) | asdict(intensity)
    scale_problem = find_scale_problem(intensity, registration.quality)
    intensity_problem = (
        find_wraparound_problem(intensity) or scale_problem or find_saturation_problem(intensity)
    )
    matches_t1 = registration.quality.interior_correlation >= MIN_INTERIOR_CORRELATION
    problems = [intensity_problem]
    # The blank background of a white-matter map or label image is not a registration failure.
    if not scale_problem or not matches_t1:
        problems.append(registration.exclusion_reason)
    if is_registered:
        alignment = measure_alignment_quality(antialiased_scan)
        measures |= {"offset_mm": alignment.offset_mm, "icbm_2009_margin": alignment.icbm_2009_margin}
        if not matches_t1:  # the residual transform is then meaningless
            problems.append(f"if it is a T1 scan in another space, {REGISTRATION_ADVICE}")
        elif not intensity_problem:
            problems.append(alignment.exclusion_reason)
    clipping_problem = (
        "" if scale_problem else find_clipping_problem(intensity, registration.image, any(problems))
    )
    exclusion_reason = "; ".join(filter(None, [*problems, clipping_problem]))
    return ScanAssessment(exclusion_reason, not (scale_problem or clipping_problem), measures)
