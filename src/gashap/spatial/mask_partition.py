"""Summing a heatmap over any mask without visiting its voxels."""

import numpy as np
from scipy import sparse

from gashap.spatial.region_masks import Gene, RegionMasks


class MaskPartition:
    """The coarsest partition of the window in which every mask of `masks` is a union of whole parts."""

    def __init__(self, masks: RegionMasks) -> None:
        voxel_sets = [masks.get_voxels(region, gene) for region in range(len(masks)) for gene in Gene]
        signatures = np.zeros(np.prod(masks.window.shape), np.uint64)
        salts = np.random.default_rng(0).integers(2**64, size=len(voxel_sets), dtype=np.uint64)
        for voxels, salt in zip(voxel_sets, salts, strict=True):
            signatures[voxels] += salt
        self._part_indices = np.unique(signatures, return_inverse=True)[1]
        parts = [np.unique(self._part_indices[voxels]) for voxels in voxel_sets]
        starts = np.cumsum([0, *map(len, parts)])
        self._membership = sparse.csr_array((np.ones(starts[-1], np.float32), np.concatenate(parts), starts))

    def sum_by_part(self, heatmap: np.ndarray) -> np.ndarray:
        """The sum of `heatmap`, which has the shape of the window, over each part."""
        return np.bincount(self._part_indices, heatmap.ravel())

    def compute_coverage(self, population: np.ndarray) -> sparse.csr_array:
        """Shape (chromosome, part): 1 where the mask of a row of `population` contains the part."""
        rows, regions = np.nonzero(population)
        columns = len(Gene) * regions + population[rows, regions]
        selected = sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, columns)), (len(population), self._membership.shape[0])
        )
        coverage = selected @ self._membership
        coverage.data[:] = 1
        return coverage
