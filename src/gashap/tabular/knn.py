"""The cross-validated error rate of k nearest neighbors on a feature subset.

Among k = 2m - 1 neighbors, the majority class is the one whose m-th nearest row is nearer. It therefore
suffices to keep the m smallest distances to each class, which needs no sorting and no indices, and
vectorizes across the query rows. The most often misclassified rows are queried first, so that a subset
whose error exceeds the limit terminates after a few blocks.
"""

import numpy as np
from numpy.typing import NDArray

from gashap.jit.runtime import allocate_aligned
from gashap.tabular.folds import assign_folds
from gashap.tabular.knn_kernels import BLOCK_SIZE, compress_rows, compute_error_rate

FOLD_COUNT = 5
# In calls.
REORDER_INTERVAL = 32


class KnnLoss:
    """Maps a boolean feature mask to the cross-validated error rate. A tied vote counts as half an error.

    Parameters
    ----------
    features
        Shape (row_count, feature_count).
    labels, subjects
        Each row's label (0 or 1) and subject. If `subjects` is None, each row is a subject.

    Attributes
    ----------
    folds
        Each row's fold index.
    """

    def __init__(
        self, features: NDArray, labels: NDArray, subjects: NDArray | None, neighbor_count: int, seed: int
    ) -> None:
        if neighbor_count < 1 or neighbor_count % 2 == 0:
            raise ValueError(f"The number of neighbours must be odd and positive, not {neighbor_count}.")
        self.folds = assign_folds(labels, subjects, FOLD_COUNT, seed)
        order = np.lexsort((self.folds, labels))
        self._folds, self._labels = self.folds[order], labels[order].astype(np.int64)
        row_counts = np.zeros((2, self.folds.max() + 1), np.int64)
        np.add.at(row_counts, (self._labels, self._folds), 1)
        self._class_fold_offsets = np.cumsum(np.append(0, row_counts))
        self._query_offsets = np.cumsum(np.append(0, row_counts.sum(axis=0)))
        # After subtracting the median, most answers and indicators are zero, and the kernel skips them.
        self._features = np.ascontiguousarray((features - np.median(features, axis=0))[order], np.float32)
        # The outputs of `compress_rows`.
        self._sparse_rows = (
            np.zeros(features.size + 1, np.float32),
            np.zeros(features.size + 1, np.int32),
            np.zeros(len(labels) + 1, np.int64),
            np.zeros(len(labels), np.float32),
        )
        self._buffers = (allocate_aligned((features.shape[1], BLOCK_SIZE)), allocate_aligned((2, BLOCK_SIZE)))
        # A tuple's length is part of its type, so Numba unrolls the loop over it.
        self._ranks = tuple(range(neighbor_count // 2 + 1))
        self._row_error_counts = np.zeros(len(labels))
        self._call_count = 0

    def __call__(self, feature_mask: NDArray, limit: float = np.inf) -> float:
        """Return the error rate. Counting stops above `limit`, so a greater result is only a lower bound."""
        if self._call_count % REORDER_INTERVAL == 0:
            self._query_order = np.lexsort((-self._row_error_counts, self._folds))
        self._call_count += 1
        compress_rows(self._features, feature_mask.nonzero()[0], *self._sparse_rows)
        rows = (self._labels, self._class_fold_offsets, *self._sparse_rows)
        queries = (self._query_order, self._query_offsets, self._row_error_counts)
        return compute_error_rate(*rows, *queries, *self._buffers, self._ranks, float(limit))
