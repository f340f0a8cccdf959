"""Simulated volume change in a raw scan, after Khanal et al. (2016).

The displacement has a prescribed divergence in the target, zero divergence in other tissue and a free
divergence in fluid. It is zero elsewhere, so the skull is fixed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from gashap.datasets.divergence import DivergenceSolver
from gashap.datasets.warping import (
    compute_min_jacobian,
    compute_sampling_density,
    invert_displacement,
    resample_voxels,
)
from gashap.errors import GashapError
from gashap.io.images import Volume

MAX_RELATIVE_TARGET_ERROR = 0.1
MAX_OTHER_TISSUE_CHANGE = 0.02
# The iteration stops early at these stricter tolerances.
TARGET_TOLERANCE = 0.03
OTHER_TISSUE_TOLERANCE = 0.01
MAX_ITERATIONS = 10
MIN_JACOBIAN = 0.05
# The mean over a smaller region is dominated by aliasing, so such a region is not checked separately.
MIN_REGION_ML = 0.25
ADJACENT_MM = 4.0

# Voxels move only within a margin of the target. The next one is tried if the fluid in it is insufficient.
MARGINS_MM = (12.0, 20.0, 32.0, 64.0)
MIN_FLUID_TO_CHANGE_RATIO = 4.0
PADDING_VOXELS = 4

TISSUE_WEIGHT = 15.0
# Not zero, so that the compensating change is distributed over many fluid voxels.
FLUID_WEIGHT = 0.5
RESIDUAL_WINDOW_VOXELS = 5
# The smoothness term makes each solve undershoot.
OVERRELAXATION = 1.3


class AtrophySimulationError(GashapError):
    """The prescribed volume change cannot be reached in this scan."""


@dataclass(frozen=True)
class AtrophyResult:
    """A deformed scan and the changes measured in it. Changes are relative: -0.2 is a loss of 20%.

    Attributes
    ----------
    volume
        The deformed scan, float32, with the input's shape and affine.
    reached_change
        Shape (X, Y, Z), on the input's voxels. Its mean over a mask is the change of that mask's sum when
        it is resampled like the scan. Single voxels contain aliasing noise. A measurement that blurs
        the mask, such as linear interpolation, gives a smaller change, especially for a thin region.
    target_change
        The mean of `reached_change` over the target. Loss and growth offset each other in it.
    other_tissue_change
        The mean change of largest magnitude in the tissue outside the target: among the regions of
        `labels`, and the tissue within `ADJACENT_MM` of the target.
    min_jacobian
        The smallest Jacobian determinant of the deformation, always at least `MIN_JACOBIAN`.
    """

    volume: Volume
    reached_change: np.ndarray
    target_change: float
    other_tissue_change: float
    min_jacobian: float


class _Deformation(NamedTuple):
    indices: np.ndarray
    coordinates: np.ndarray
    reached_change: np.ndarray
    other_tissue_change: float
    min_jacobian: float


def simulate_atrophy(
    volume: Volume,
    prescribed_change: np.ndarray,
    tissue_mask: np.ndarray,
    fluid_mask: np.ndarray,
    shift_voxels: ArrayLike = (0.0, 0.0, 0.0),
    labels: np.ndarray | None = None,
) -> AtrophyResult:
    """Deform a scan to a prescribed volume change and shift it, in one cubic interpolation.

    Parameters
    ----------
    volume
        The scan, of shape (X, Y, Z). No input is modified.
    prescribed_change
        Shape (X, Y, Z): -0.2 for a loss of 20%, 0.3 for growth by 30%. Its nonzero voxels are the target,
        which may be tissue or fluid. All zeros give a control, which is only shifted.
    tissue_mask, fluid_mask
        Shape (X, Y, Z), disjoint. Outside the target, tissue keeps its volume and fluid compensates for
        the target's change. Voxels in neither mask are fixed.
    shift_voxels
        Shape (3,), each in [-0.5, 0.5]. An undeformed output voxel samples the input at index + shift.
    labels
        Shape (X, Y, Z), integers that are not negative. If given, the limits apply to each label.

    Raises
    ------
    AtrophySimulationError
        If no deformation without folding keeps the target within `MAX_RELATIVE_TARGET_ERROR` of its
        prescribed change and other tissue within `MAX_OTHER_TISSUE_CHANGE`.
    ValueError
        If the arguments do not meet the conditions above.
    """
    shift = np.asarray(shift_voxels, float)
    tissue_mask, fluid_mask = tissue_mask.astype(bool), fluid_mask.astype(bool)
    labels = np.zeros(volume.voxels.shape, int) if labels is None else labels
    _validate_inputs(volume, prescribed_change, tissue_mask, fluid_mask, shift, labels)

    target_mask = prescribed_change != 0
    if target_mask.any():
        deformation = _search_margins(
            prescribed_change, tissue_mask, fluid_mask, labels, shift, volume.voxel_size
        )
        target_change = float(deformation.reached_change[target_mask].mean())
    else:
        zero_change = np.zeros(target_mask.shape, np.float32)
        deformation = _Deformation(np.empty((3, 0), int), np.empty((3, 0)), zero_change, 0.0, 1.0)
        target_change = 0.0
    voxels = resample_voxels(volume.voxels, shift, deformation.indices, deformation.coordinates)
    return AtrophyResult(
        Volume(voxels, volume.affine),
        deformation.reached_change,
        target_change,
        deformation.other_tissue_change,
        deformation.min_jacobian,
    )


def _validate_inputs(
    volume: Volume,
    prescribed_change: np.ndarray,
    tissue_mask: np.ndarray,
    fluid_mask: np.ndarray,
    shift: np.ndarray,
    labels: np.ndarray,
) -> None:
    names = ("prescribed_change", "tissue_mask", "fluid_mask", "labels")
    for name, array in zip(names, (prescribed_change, tissue_mask, fluid_mask, labels), strict=True):
        if array.shape != volume.voxels.shape:
            raise ValueError(f"{name} has shape {array.shape}, but volume has shape {volume.voxels.shape}.")
    if shift.shape != (3,) or not (np.abs(shift) <= 0.5).all():
        raise ValueError(f"shift_voxels must be 3 values in [-0.5, 0.5], not {shift.tolist()}.")
    if not (np.isfinite(prescribed_change).all() and prescribed_change.min() > -1):
        raise ValueError("prescribed_change must be finite and greater than -1; a loss of 20% is -0.2.")
    if labels.dtype.kind not in "iu" or labels.min() < 0:
        raise ValueError(f"labels must be integers from 0, not {labels.dtype} from {labels.min()}.")
    if overlap_count := np.count_nonzero(tissue_mask & fluid_mask):
        raise ValueError(f"tissue_mask and fluid_mask overlap in {overlap_count} voxels.")
    if fixed_count := np.count_nonzero(prescribed_change[~(tissue_mask | fluid_mask)]):
        raise ValueError(f"prescribed_change has {fixed_count} voxels outside tissue_mask and fluid_mask.")


def _search_margins(
    prescribed_change: np.ndarray,
    tissue_mask: np.ndarray,
    fluid_mask: np.ndarray,
    labels: np.ndarray,
    shift: np.ndarray,
    voxel_size: np.ndarray,
) -> _Deformation:
    """Return the deformation for the first of `MARGINS_MM` that meets the limits, on the grid of the scan."""
    shape = prescribed_change.shape
    target_indices = np.argwhere(prescribed_change)
    # The outermost voxels are fixed, so that nothing is sampled from outside the field of view.
    brain_mask = np.pad((tissue_mask | fluid_mask)[2:-2, 2:-2, 2:-2], 2)
    for margin_mm in MARGINS_MM:
        margin_voxels = np.ceil(margin_mm / voxel_size).astype(int)
        start = np.maximum(target_indices.min(axis=0) - margin_voxels, 0)
        stop = np.minimum(target_indices.max(axis=0) + margin_voxels + 1, shape)
        box = tuple(map(slice, start, stop))
        change, box_tissue, box_fluid, box_brain, box_labels = (
            np.pad(array[box], PADDING_VOXELS)
            for array in (prescribed_change, tissue_mask, fluid_mask, brain_mask, labels)
        )
        distance_mm = ndimage.distance_transform_edt(change == 0, voxel_size)
        movable_mask = box_brain & (distance_mm <= margin_mm)
        free_mask = box_fluid & (change == 0)
        if margin_mm < MARGINS_MM[-1] and not _has_sufficient_fluid(change, movable_mask, free_mask):
            continue
        other_mask = box_tissue & (change == 0)
        # Regions that the box truncates are averaged over their volume in the box, which is stricter.
        error_metric = _RegionErrorMetric(
            change, other_mask, distance_mm <= ADJACENT_MM, box_labels, voxel_size
        )
        try:
            box_deformation = _solve_deformation(
                change, movable_mask, free_mask, error_metric, shift, voxel_size
            )
        except AtrophySimulationError as error:
            failure_reason = error
            continue
        reached_change = np.zeros(shape, np.float32)
        reached_change[box] = box_deformation.reached_change[(slice(PADDING_VOXELS, -PADDING_VOXELS),) * 3]
        origin = start[:, None] - PADDING_VOXELS
        return box_deformation._replace(
            indices=box_deformation.indices + origin,
            coordinates=box_deformation.coordinates + origin,
            reached_change=reached_change,
        )
    raise AtrophySimulationError(
        f"The prescribed change cannot be reached with the fluid within {MARGINS_MM[-1]:g} mm of the target: "
        f"{failure_reason}. Prescribe a smaller change, or check that the fluid mask includes the adjacent "
        "CSF."
    )


def _has_sufficient_fluid(change: np.ndarray, movable_mask: np.ndarray, free_mask: np.ndarray) -> bool:
    components = ndimage.label(movable_mask)[0][movable_mask]
    net_change = np.abs(np.bincount(components, change[movable_mask]))
    # The allowance of one voxel exempts isolated label voxels, for which no margin is sufficient.
    fluid_count = np.bincount(components, free_mask[movable_mask])
    return bool((fluid_count >= MIN_FLUID_TO_CHANGE_RATIO * (net_change - 1)).all())


class _RegionErrorMetric:
    """Compares the reached change with the prescribed `change`, region by region."""

    def __init__(
        self,
        change: np.ndarray,
        other_mask: np.ndarray,
        adjacent_mask: np.ndarray,
        labels: np.ndarray,
        voxel_size: np.ndarray,
    ) -> None:
        self._change = change.ravel()
        self._min_voxel_count = MIN_REGION_ML * 1000 / voxel_size.prod()
        self._target_regions: list[np.ndarray] = []
        for mask in (change < 0, change > 0):
            self._target_regions += self._split_mask(mask, labels) + self._split_mask(
                mask, ndimage.label(mask)[0]
            )
            self._target_regions += [np.flatnonzero(mask)] if mask.any() else []
        self._other_regions = self._split_mask(other_mask, labels) + self._split_mask(
            other_mask, adjacent_mask
        )

    def measure_errors(self, reached_change: np.ndarray) -> tuple[float, float]:
        """Return the largest relative error in the target, and the largest-magnitude change elsewhere."""
        flat_change = reached_change.ravel()
        target_error = max(
            abs(flat_change[indices].sum() / self._change[indices].sum() - 1)
            for indices in self._target_regions
        )
        other_change = max(
            (flat_change[indices].mean() for indices in self._other_regions), key=abs, default=0
        )
        return float(target_error), float(other_change)

    def _split_mask(self, mask: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        indices, values = np.flatnonzero(mask), labels[mask]
        ids, counts = np.unique(values, return_counts=True)
        return [indices[values == label] for label in ids[counts >= self._min_voxel_count]]


def _solve_deformation(
    change: np.ndarray,
    movable_mask: np.ndarray,
    free_mask: np.ndarray,
    error_metric: _RegionErrorMetric,
    shift: np.ndarray,
    voxel_size: np.ndarray,
) -> _Deformation:
    """Alternate a linear solve with a measurement, since divergence is the change only to first order."""
    solver = DivergenceSolver(movable_mask, np.where(free_mask, FLUID_WEIGHT, TISSUE_WEIGHT), voxel_size)
    indices = np.array(np.nonzero(ndimage.maximum_filter(movable_mask, size=3)))
    coordinates = positions = indices + shift[:, None]
    initial_density = compute_sampling_density(positions, change.shape)
    displacement = np.zeros((3, *change.shape), np.float32)
    class_masks = [mask for mask in (change < 0, change > 0, (change == 0) & ~free_mask) if mask.any()]

    residual, best_deformation, best_error = change, None, 1.0
    for _ in range(MAX_ITERATIONS):
        displacement += solver.solve_displacement(OVERRELAXATION * residual)
        if (min_jacobian := compute_min_jacobian(displacement)) < MIN_JACOBIAN:
            failure_reason = f"the Jacobian determinant falls to {min_jacobian:.2f} (minimum {MIN_JACOBIAN})"
            break
        inverse = invert_displacement(displacement, positions, coordinates)
        if inverse is None:
            failure_reason = "the inversion of the displacement does not converge"
            break
        coordinates = inverse
        reached_change = compute_sampling_density(coordinates, change.shape) - initial_density
        target_error, other_change = error_metric.measure_errors(reached_change)
        failure_reason = (
            f"its relative error is {target_error:.1%}, and other tissue changes by {other_change:.1%}"
        )
        error = max(target_error / MAX_RELATIVE_TARGET_ERROR, abs(other_change) / MAX_OTHER_TISSUE_CHANGE)
        if error < best_error:
            best_deformation = _Deformation(indices, coordinates, reached_change, other_change, min_jacobian)
            best_error = error
        if target_error < TARGET_TOLERANCE and abs(other_change) < OTHER_TISSUE_TOLERANCE:
            break
        residual = _smooth_within_masks(change - reached_change, class_masks)
    if best_deformation is None:
        raise AtrophySimulationError(failure_reason)
    return best_deformation


def _smooth_within_masks(residual: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    """Average `residual` locally within each mask, since correcting single voxels would cause folding."""
    smoothed = np.zeros(residual.shape, np.float32)
    for mask in masks:
        sums = ndimage.uniform_filter(residual * mask, RESIDUAL_WINDOW_VOXELS, np.float32)
        counts = ndimage.uniform_filter(mask.astype(np.float32), RESIDUAL_WINDOW_VOXELS)
        smoothed[mask] = sums[mask] / counts[mask]
    return smoothed
