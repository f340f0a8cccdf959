"""The similarity metric of the affine registration: correlation with a reference image in small patches.

Each patch has its own gain and offset, so the metric is insensitive to a bias field. A patch with a low
correlation gets a low weight, so a lesion has little influence on the registration.
"""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from gashap.spatial.grid import VOXEL_MM
from gashap.spatial.template import GRID_AFFINE

BRAIN_CENTER_MM = np.array([0.0, -21, 10])
MIN_PATCH_FILL_FRACTION = 0.2
RESIDUAL_VARIANCE_FLOOR = 0.25  # bounds the weight of a patch whose correlation is near 1


@dataclass(frozen=True)
class MetricResult:
    """The mean patch correlation, and the terms of a Gauss-Newton step.

    Attributes
    ----------
    gradient, hessian
        Shapes (12) and (12, 12), with respect to the entries of a 3 x 4 update about `BRAIN_CENTER_MM`.
    """

    correlation: float
    gradient: np.ndarray
    hessian: np.ndarray


class PatchCorrelationMetric:
    """The correlation with a reference image at sample points that are grouped in cubic patches.

    Parameters
    ----------
    reference, mask
        The reference image (x, y, z), and the voxels (x, y, z) that may be sampled.
    sigma_mm
        The Gaussian smoothing of `reference`.
    stride
        The distance between sample points, in voxels.
    patch_size
        The number of sample points along a patch's edge.

    Attributes
    ----------
    points
        The MNI coordinates (n, 3) of the sample points, in mm.
    """

    def __init__(
        self, reference: np.ndarray, mask: np.ndarray, sigma_mm: float, stride: int, patch_size: int
    ) -> None:
        smoothed = ndimage.gaussian_filter(reference, sigma_mm / VOXEL_MM, mode="nearest", truncate=3)
        lattice = np.argwhere(mask[1:-1:stride, 1:-1:stride, 1:-1:stride])
        patch_ids = np.ravel_multi_index(tuple((lattice // patch_size).T), mask.shape)
        order = np.argsort(patch_ids, kind="stable")
        point_counts = np.unique(patch_ids, return_counts=True)[1]
        is_filled = point_counts >= MIN_PATCH_FILL_FRACTION * patch_size**3
        indices = 1 + stride * lattice[order][np.repeat(is_filled, point_counts)]

        self.points = apply_affine(GRID_AFFINE, indices)
        self._point_counts = point_counts[is_filled]
        self._start_indices = np.cumsum(self._point_counts) - self._point_counts

        def sample_reference(offset: np.ndarray | int) -> np.ndarray:
            return smoothed[tuple((indices + offset).T)].astype(float)

        values = self._subtract_patch_means(sample_reference(0))
        norms = self._broadcast_to_points(np.sqrt(self._sum_by_patch(values**2)) + 1e-6)
        self._reference_values = values / norms
        differences = [sample_reference(step) - sample_reference(-step) for step in np.eye(3, dtype=int)]
        gradients = np.array(differences) / (2 * VOXEL_MM * norms)
        coordinates = np.vstack([(self.points - BRAIN_CENTER_MM).T, np.ones(len(indices))])
        # The reference's derivative by the 12 entries, with each patch's offset and gain projected out.
        jacobian = self._subtract_patch_means((gradients[:, None] * coordinates).reshape(12, -1))
        gain_terms = self._sum_by_patch(jacobian * self._reference_values)
        self._jacobian = jacobian - self._reference_values * self._broadcast_to_points(gain_terms)
        blocks = np.split(self._jacobian, self._start_indices[1:], 1)
        self._patch_hessians = np.array([block @ block.T for block in blocks])

    def evaluate_samples(self, values: np.ndarray, in_view: np.ndarray) -> MetricResult:
        """Compare a scan with the reference image.

        Parameters
        ----------
        values, in_view
            The result (n each) of `sample_volume` at `points`.
        """
        centered = self._subtract_patch_means(values.astype(float))
        norms = np.sqrt(self._sum_by_patch(centered**2))
        norms += 1e-3 * np.median(norms) + np.finfo(np.float32).tiny  # a constant patch gets correlation 0
        correlations = self._sum_by_patch(centered * self._reference_values) / norms
        in_view_fractions = self._sum_by_patch(in_view.astype(float)) / self._point_counts
        effective_counts = self._point_counts * in_view_fractions**4
        gains = np.maximum(correlations, 0)
        weights = effective_counts * gains / (1 - gains**2 + RESIDUAL_VARIANCE_FLOOR)
        return MetricResult(
            correlation=float(effective_counts @ correlations / self._point_counts.sum()),
            gradient=self._jacobian @ (centered * self._broadcast_to_points(weights / norms)),
            hessian=np.tensordot(weights * gains, self._patch_hessians, 1),
        )

    def _sum_by_patch(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._start_indices, axis=-1)

    def _broadcast_to_points(self, patch_values: np.ndarray) -> np.ndarray:
        return np.repeat(patch_values, self._point_counts, axis=-1)

    def _subtract_patch_means(self, values: np.ndarray) -> np.ndarray:
        return values - self._broadcast_to_points(self._sum_by_patch(values) / self._point_counts)
