"""The built-in affine registration: a multi-start search, then coarse-to-fine Gauss-Newton optimization."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat

from gashap.io.images import Volume
from gashap.preprocessing.patch_correlation import BRAIN_CENTER_MM, PatchCorrelationMetric
from gashap.preprocessing.resampling import downsample_volume, list_grid_points, sample_volume
from gashap.spatial.grid import VOXEL_MM
from gashap.spatial.template import load_brain_mask, load_template
from gashap.spatial.zones import dilate_mask, get_ventricle_zone_mask

INITIAL_SCALE = 0.91  # a typical brain's size relative to the template's, along one axis
HEAD_HEIGHT_MM = 140  # voxels further below the vertex are neck
BRAIN_RADIUS_MM = 70
MAX_STEP_MM = 8
RETAINED_CANDIDATE_COUNT = 3
MIN_SCALP_CONTRAST = 0.05

# A pose is (pitch, roll, yaw) in degrees, and the brain's offset in mm from the head's centroid.
DEFAULT_OFFSET_MM = (0, -5, 5)
UPRIGHT_POSES = [((pitch, 0, 0), DEFAULT_OFFSET_MM) for pitch in (-40, -20, 0, 20, 40)]
# A head with a wrong header has an acceptable local optimum back to front. QC needs its true pose.
REVERSED_POSES = [
    (angles, (0, 0, 0))
    for tilt in (-15, 15)
    for angles in ((tilt, 0, 180), (tilt, 180, 0), (180 + tilt, 0, 0))
]
RETRY_POSES = [
    *product(
        product((-50, -25, 0, 25, 50), (-30, 0, 30), (-30, 0, 30)),
        [DEFAULT_OFFSET_MM, (0, -5, -25), (0, -30, 5), (0, 20, 5)],
    ),
    *product(product((0, 90, 180, 270), (-90, 0, 90), (0, 90, 180, 270)), [(0, 0, 0)]),
]


def _build_similarity_basis() -> np.ndarray:
    """Return 3 translations, 3 rotations and a scaling, as columns (12, 7) of affine update entries."""
    translations = [np.c_[np.zeros((3, 3)), axis] for axis in np.eye(3)]
    rotations = [np.c_[np.cross(axis, np.eye(3)), np.zeros(3)] for axis in np.eye(3)]
    return np.reshape([*translations, *rotations, np.eye(3, 4)], (7, 12)).T


SIMILARITY_BASIS, AFFINE_BASIS = _build_similarity_basis(), np.eye(12)


def generate_affine_candidates(scan: Volume) -> Iterator[np.ndarray]:
    """Register an antialiased `scan` to the template, lazily.

    Yields
    ------
    scan_to_mni
        A matrix (4, 4) from scan mm to MNI mm: first from the common head poses, then from `RETRY_POSES`.
    """
    fine_scan = downsample_volume(scan, sigma_mm=1.5, spacing_mm=VOXEL_MM)
    medium_scan = downsample_volume(fine_scan, sigma_mm=2, spacing_mm=VOXEL_MM)
    coarse_scan = downsample_volume(medium_scan, sigma_mm=3.5, spacing_mm=2 * VOXEL_MM)
    centroid = _compute_head_centroid(coarse_scan)
    for poses in (UPRIGHT_POSES + REVERSED_POSES, RETRY_POSES):
        initial_matrices = [_build_pose_matrix(angles, centroid + offset) for angles, offset in poses]
        coarse_results = [
            _optimize_matrix(coarse_scan, _build_coarse_metric(), matrix, SIMILARITY_BASIS, 0.5, 15)
            for matrix in initial_matrices
        ]
        medium_results = [
            _optimize_matrix(medium_scan, _build_medium_metric(), matrix, AFFINE_BASIS, 0.2, 15)
            for matrix in _select_best_matrices(coarse_results)
        ]
        _, mni_to_scan = refine_affine(fine_scan, _select_best_matrices(medium_results)[0], 0.005, 40)
        yield np.linalg.inv(mni_to_scan)


def refine_affine(
    scan: Volume,
    mni_to_scan: np.ndarray,
    tolerance_mm: float,
    max_step_count: int,
    metric: PatchCorrelationMetric | None = None,
) -> tuple[float, np.ndarray]:
    """Optimize all 12 parameters of an affine matrix locally.

    Parameters
    ----------
    mni_to_scan
        The initial matrix (4, 4), from MNI mm to scan mm.
    tolerance_mm
        The optimization stops after a step that displaces the brain by less.
    metric
        Defaults to that of the finest level, with or without the skull as `scan` requires.

    Returns
    -------
    correlation, mni_to_scan
        The patch correlation, and the optimized matrix (4, 4).
    """
    if metric is None:
        metric = _build_brain_only_metric() if is_skull_stripped(scan, mni_to_scan) else _build_fine_metric()
    return _optimize_matrix(scan, metric, mni_to_scan, AFFINE_BASIS, tolerance_mm, max_step_count)


def is_skull_stripped(scan: Volume, mni_to_scan: np.ndarray) -> bool:
    """Return whether `scan` is nearly constant where `mni_to_scan` (4, 4) maps the template's scalp."""
    dilated_brain = dilate_mask(load_brain_mask(), 4)
    scalp_values, brain_values = (
        sample_volume(scan, mni_to_scan, list_grid_points(mask, 20))[0]
        for mask in (dilate_mask(dilated_brain, 3) & ~dilated_brain, load_brain_mask())
    )
    low, high = np.percentile(scalp_values, [10, 70])
    return bool(high - low < MIN_SCALP_CONTRAST * (np.median(brain_values) - low))


@cache
def _build_coarse_metric() -> PatchCorrelationMetric:
    mask = dilate_mask(load_brain_mask(), 6)
    return PatchCorrelationMetric(load_template(), mask, sigma_mm=4, stride=4, patch_size=6)


@cache
def _build_medium_metric() -> PatchCorrelationMetric:
    mask = dilate_mask(load_brain_mask(), 2)
    return PatchCorrelationMetric(load_template(), mask, sigma_mm=2, stride=3, patch_size=5)


@cache
def _build_fine_metric() -> PatchCorrelationMetric:
    """Build the finest level's metric, over the brain and the skull without the periventricular zone."""
    mask = dilate_mask(load_brain_mask(), 5) & ~get_ventricle_zone_mask()
    return PatchCorrelationMetric(load_template(), mask, sigma_mm=0, stride=2, patch_size=5)


@cache
def _build_brain_only_metric() -> PatchCorrelationMetric:
    """Build the finest level's metric for a skull-stripped scan."""
    reference = load_template() * load_brain_mask()
    mask = dilate_mask(load_brain_mask(), 4) & ~get_ventricle_zone_mask()
    return PatchCorrelationMetric(reference, mask, sigma_mm=1.5, stride=2, patch_size=6)


def _compute_head_centroid(scan: Volume) -> np.ndarray:
    """Return the centroid (3) of the head without the neck, in scan mm."""
    min_intensity, max_intensity = np.percentile(scan.voxels, [2, 99])
    values = np.clip(scan.voxels, min_intensity, max_intensity).astype(float) - min_intensity
    foreground_level = np.median(values[values >= values.mean()])
    points = apply_affine(scan.affine, np.argwhere(values >= 0.4 * foreground_level))
    vertex_z = np.percentile(points[:, 2], 99.8)
    return points[points[:, 2] >= vertex_z - HEAD_HEIGHT_MM].mean(axis=0)


def _build_pose_matrix(angles_degrees: tuple[int, ...], center_mm: np.ndarray) -> np.ndarray:
    pitch, roll, yaw = np.radians(angles_degrees)
    linear = INITIAL_SCALE * euler2mat(yaw, roll, pitch)
    return from_matvec(linear, center_mm - linear @ BRAIN_CENTER_MM)


def _select_best_matrices(results: list[tuple[float, np.ndarray]]) -> list[np.ndarray]:
    ranked_results = sorted(results, key=lambda result: -result[0])
    return [matrix for _, matrix in ranked_results[:RETAINED_CANDIDATE_COUNT]]


def _optimize_matrix(
    scan: Volume,
    metric: PatchCorrelationMetric,
    mni_to_scan: np.ndarray,
    basis: np.ndarray,
    tolerance_mm: float,
    max_step_count: int,
) -> tuple[float, np.ndarray]:
    """Take Gauss-Newton steps in the span of `basis` (12, k), and return the correlation and the matrix.

    The steps are inverse compositional, so only the template is differentiated, and only once.
    """
    for _ in range(max_step_count):
        result = metric.evaluate_samples(*sample_volume(scan, mni_to_scan, metric.points))
        coefficients = np.linalg.lstsq(basis.T @ result.hessian @ basis, basis.T @ result.gradient)[0]
        update = (basis @ coefficients).reshape(3, 4)
        step_mm = float(np.linalg.norm(update * [*[BRAIN_RADIUS_MM / np.sqrt(3)] * 3, 1]))
        update *= MAX_STEP_MM / max(step_mm, MAX_STEP_MM)
        linear, translation = update[:, :3], update[:, 3]
        update_matrix = from_matvec(np.eye(3) + linear, translation - linear @ BRAIN_CENTER_MM)
        mni_to_scan = mni_to_scan @ np.linalg.inv(update_matrix)
        if step_mm < tolerance_mm:
            break
    return result.correlation, mni_to_scan
