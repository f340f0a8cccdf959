"""A linear estimate of masked logits from the heatmaps, which is far cheaper than the networks."""

import numpy as np

from gashap.spatial.mask_partition import MaskPartition


class LinearSurrogate:
    """Estimates a scan's logit under a mask as its full logit minus its attributions outside the mask.

    Parameters
    ----------
    part_sums
        Shape (scan, part): the attributions toward the cases, summed over each part of `partition`.
    full_logits
        Shape (scan): the logits without a mask.
    """

    def __init__(self, partition: MaskPartition, part_sums: np.ndarray, full_logits: np.ndarray) -> None:
        self._partition = partition
        self._sums = part_sums.T.astype(np.float32, order="C")
        self._empty_logits = full_logits - part_sums.sum(axis=1)

    def __call__(self, population: np.ndarray) -> np.ndarray:
        """The estimated logits (chromosome, scan)."""
        return self._partition.compute_coverage(population) @ self._sums + self._empty_logits
