"""QC of a registration by another program: whether the scan lies in the template's space.

Patch correlation decreases only slowly with distance, so the registration is refined from the given one.
The residual transform is measured and never applied.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from gashap.io.images import Volume
from gashap.preprocessing.affine import is_skull_stripped, refine_affine
from gashap.preprocessing.patch_correlation import BRAIN_CENTER_MM, PatchCorrelationMetric
from gashap.preprocessing.quality_control.affine import compute_rotation_degrees
from gashap.preprocessing.resampling import downsample_volume, list_grid_points, sample_volume
from gashap.spatial.grid import GRID_SHAPE, SPACE, VOXEL_MM
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template
from gashap.spatial.zones import dilate_mask, get_ventricle_zone_mask

SMOOTHING_MM = 1.5
TOLERANCE_MM = 0.05
MAX_STEP_COUNT = 15
# Per axis. FLIRT, which aligns brains and not skulls, puts a head up to 3 mm higher than the built-in method.
SHIFT_RANGE_MM = np.array([(-2, -2.5, -2.5), (2, 2.5, 3.5)])
MAX_ROTATION_DEGREES = 2.5
MAX_SIZE_PERCENT = 1.75
MAX_STRIPPED_SIZE_PERCENT = 3  # the outline then depends on the brain mask
MAX_AXIS_PERCENT = 4
MAX_MEAN_SIZE_PERCENT = 3.75
MAX_OFFSET_MM = 4.5
# A scan with a higher correlation was warped nonlinearly, and its interior locates it precisely.
MIN_WARPED_CORRELATION = 0.8
MAX_WARPED_OFFSET_MM = 2.0
REGISTRATION_ADVICE = f"set preprocessing.registered to false, or give the scans in {SPACE}"

ICBM_2009_FILE = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
ICBM_2009_VOXEL_MM = 1
ICBM_2009_SMOOTHING_MM = 2  # it is sharper than the template
MAX_ICBM_2009_MARGIN = 0.07
# The first and last voxel centers of the 2009a and 2009c grids, in mm
ICBM_2009_BOUNDS = np.array([[(-98, -134, -72), (98, 98, 116)], [(-96, -132, -78), (96, 96, 114)]])
BOUNDS_TOLERANCE_MM = 2.5


@dataclass(frozen=True)
class AlignmentQuality:
    """The measures that docs/preprocessing.md defines. `exclusion_reason` is "" for an aligned scan."""

    offset_mm: float
    icbm_2009_margin: float
    exclusion_reason: str


def measure_alignment_quality(scan: Volume) -> AlignmentQuality:
    """Measure the alignment of an antialiased `scan` whose header gives MNI coordinates."""
    smoothed_scan, identity = downsample_volume(scan, SMOOTHING_MM, VOXEL_MM), np.eye(4)
    template_metric, icbm_2009_metric = _build_interior_metrics()
    _, outline_residual = refine_affine(smoothed_scan, identity, TOLERANCE_MM, MAX_STEP_COUNT)
    correlation, interior_residual = refine_affine(
        smoothed_scan, identity, TOLERANCE_MM, MAX_STEP_COUNT, template_metric
    )
    values = sample_volume(smoothed_scan, identity, template_metric.points)
    icbm_2009_correlation = icbm_2009_metric.evaluate_samples(*values).correlation
    margin = icbm_2009_correlation - template_metric.evaluate_samples(*values).correlation

    exclusion_reason = ""
    is_warped = correlation > MIN_WARPED_CORRELATION
    is_brain_only = is_skull_stripped(smoothed_scan, identity)
    if deviation := _describe_deviation(outline_residual, interior_residual, is_warped, is_brain_only):
        exclusion_reason = (
            f"the scan is not in {SPACE} space: it is {deviation}, as in another MNI space; "
            f"{REGISTRATION_ADVICE}"
        )
    elif margin > (0 if _has_icbm_2009_bounds(scan) else MAX_ICBM_2009_MARGIN):
        exclusion_reason = (
            f"the scan is in another MNI space: it matches ICBM 2009 (MNI152NLin2009cAsym and its variants) "
            f"better than the template, by {margin:.2f}; {REGISTRATION_ADVICE}"
        )
    return AlignmentQuality(_measure_offset(outline_residual), margin, exclusion_reason)


def find_offset_problem(scan: Volume, scan_to_mni: np.ndarray) -> str:
    """Return an exclusion reason if refinement moves the brain by over `MAX_OFFSET_MM`, or "".

    Parameters
    ----------
    scan
        The antialiased scan.
    scan_to_mni
        Another program's matrix (4, 4) from scan mm to MNI mm.
    """
    smoothed_scan = downsample_volume(scan, SMOOTHING_MM, VOXEL_MM)
    _, mni_to_scan = refine_affine(smoothed_scan, np.linalg.inv(scan_to_mni), TOLERANCE_MM, MAX_STEP_COUNT)
    offset_mm = _measure_offset(scan_to_mni @ mni_to_scan)
    if offset_mm <= MAX_OFFSET_MM:
        return ""
    return f"the fit is {offset_mm:.1f} mm off the template, over {MAX_OFFSET_MM:g}; try preprocessor=builtin"


def _describe_deviation(
    outline_residual: np.ndarray, interior_residual: np.ndarray, is_warped: bool, is_brain_only: bool
) -> str:
    """Describe the first limit that the residual matrices (4, 4; MNI to scan) exceed, or return ""."""
    shift = apply_affine(outline_residual, BRAIN_CENTER_MM) - BRAIN_CENTER_MM
    if (shift < SHIFT_RANGE_MM[0]).any() or (shift > SHIFT_RANGE_MM[1]).any():
        return f"shifted by {np.linalg.norm(shift):.1f} mm"
    if (degrees := compute_rotation_degrees(outline_residual)) > MAX_ROTATION_DEGREES:
        return f"rotated by {degrees:.1f} degrees"

    # Atrophy and tight skull stripping shrink the outline, and large ventricles expand the interior.
    # Another space scales both.
    axis_percents = 100 * (np.array([np.diag(outline_residual)[:3], np.diag(interior_residual)[:3]]) - 1)
    size_percents = axis_percents.mean(axis=1)
    max_size_percent = MAX_STRIPPED_SIZE_PERCENT if is_brain_only and not is_warped else MAX_SIZE_PERCENT
    if (
        _is_limit_exceeded_by_all(size_percents, max_size_percent)
        or abs(size_percents.mean()) > MAX_MEAN_SIZE_PERCENT
    ):
        return f"scaled by {size_percents.mean():+.1f}%"
    for axis, percents in zip("xyz", axis_percents.T, strict=True):
        if _is_limit_exceeded_by_all(percents, MAX_AXIS_PERCENT):
            return f"scaled by {percents.mean():+.1f}% along {axis}"

    if (offset_mm := _measure_offset(outline_residual)) > MAX_OFFSET_MM:
        return f"{offset_mm:.1f} mm off"
    if is_warped and (offset_mm := _measure_offset(interior_residual)) > MAX_WARPED_OFFSET_MM:
        return f"{offset_mm:.1f} mm off"
    return ""


def _is_limit_exceeded_by_all(values: np.ndarray, limit: float) -> bool:
    return bool((values > limit).all() or (values < -limit).all())


def _measure_offset(residual: np.ndarray) -> float:
    """Return the mean distance in mm by which `residual` (4, 4) displaces the brain."""
    points = list_grid_points(load_brain_mask(), 100)
    return float(np.linalg.norm(apply_affine(residual, points) - points, axis=1).mean())


def _has_icbm_2009_bounds(scan: Volume) -> bool:
    """Return whether the field of view is that of ICBM 2009, which registration copies to a scan."""
    corners = apply_affine(scan.affine, list(product(*((0, size - 1) for size in scan.voxels.shape))))
    errors = np.abs(ICBM_2009_BOUNDS - [corners.min(axis=0), corners.max(axis=0)])
    return bool((errors.max(axis=(1, 2)) <= BOUNDS_TOLERANCE_MM).any())


@cache
def _build_interior_metrics() -> tuple[PatchCorrelationMetric, PatchCorrelationMetric]:
    """Build metrics for the template and for ICBM 2009, at points that skull stripping does not affect."""
    mask = ~dilate_mask(~load_brain_mask(), 3) & ~get_ventricle_zone_mask()
    return (
        PatchCorrelationMetric(load_template(), mask, SMOOTHING_MM, stride=2, patch_size=6),
        PatchCorrelationMetric(_read_icbm_2009(), mask, ICBM_2009_SMOOTHING_MM, stride=2, patch_size=6),
    )


def _read_icbm_2009() -> np.ndarray:
    """Read nilearn's copy onto the grid. Importing `nilearn.datasets` would take longer than the job."""
    image = nib.Nifti1Image.from_filename(str(files("nilearn") / ICBM_2009_FILE))
    x, y, z = np.rint(apply_affine(np.linalg.inv(image.affine), GRID_AFFINE[:3, 3])).astype(int)
    stride = round(VOXEL_MM / ICBM_2009_VOXEL_MM)
    voxels = np.asarray(image.dataobj.get_unscaled())  # type: ignore[attr-defined]
    return voxels[x::stride, y::stride, z::stride][tuple(map(slice, GRID_SHAPE))].astype(np.float32)
