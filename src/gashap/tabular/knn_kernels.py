"""Numba kernels of `gashap.tabular.knn`. Rows are sorted by label and then by fold, and stored as CSR."""

from typing import Any

import numpy as np

from gashap.jit.runtime import compile_inlined, compile_kernel
from gashap.jit.simd import (
    allocate_registers,
    load_element,
    load_vector,
    make_zero_vector,
    multiply_add,
    select_if_greater,
    store_vector,
)

BLOCK_SIZE = 32  # queries per SIMD block
MAX_DISTANCE = 1e30
# Relative to the query's squared norm. Smaller differences in distance are float32 rounding errors.
TIE_TOLERANCE = 1e-6


@compile_kernel
def compress_rows(
    features: np.ndarray,
    feature_indices: np.ndarray,
    values: np.ndarray,
    block_offsets: np.ndarray,
    row_offsets: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    """Write `features[:, feature_indices]` in compressed sparse row (CSR) format.

    Parameters
    ----------
    values, block_offsets
        Outputs: each nonzero value, and the offset of its feature in a flattened query block.
    row_offsets, squared_norms
        Outputs: the index in `values` at which each row starts, and each row's squared norm.
    """
    nonzero_count = np.uint64(0)
    for row in range(len(features)):
        squared_norm = np.float32(0)
        for subset_index, feature_index in enumerate(feature_indices):
            value = load_element(features, row * features.shape[1] + feature_index)
            values[nonzero_count], block_offsets[nonzero_count] = value, subset_index * BLOCK_SIZE
            nonzero_count += np.uint64(value != 0)
            squared_norm += value * value
        row_offsets[row + 1], squared_norms[row] = nonzero_count, squared_norm


@compile_inlined
def _find_mth_distance(sparse_rows: Any, row_ranges: Any, block: np.ndarray, ranks: tuple[int, ...]) -> Any:
    """For each query q, find the m-th smallest |x|^2 - 2 x.q over the rows x, where m is `len(ranks)`."""
    (values, block_offsets, row_offsets, squared_norms), zero = sparse_rows, make_zero_vector(BLOCK_SIZE)
    nearest = allocate_registers(ranks, zero)
    for rank in range(len(ranks)):
        nearest[rank] = multiply_add(MAX_DISTANCE, 1, zero)
    for start, stop in row_ranges:
        for row in range(start, stop):
            distance = multiply_add(load_element(squared_norms, row), 1, zero)
            for index in range(load_element(row_offsets, row), load_element(row_offsets, row + 1)):
                distance = multiply_add(
                    load_element(values, index),
                    load_vector(block, load_element(block_offsets, index), zero),
                    distance,
                )
            for rank in range(len(ranks)):
                previous = nearest[rank]
                nearest[rank] = select_if_greater(distance, previous, previous, distance)
                distance = select_if_greater(previous, distance, previous, distance)
    return nearest[len(ranks) - 1]


@compile_kernel
def compute_error_rate(
    labels: np.ndarray,
    class_fold_offsets: np.ndarray,
    values: np.ndarray,
    block_offsets: np.ndarray,
    row_offsets: np.ndarray,
    squared_norms: np.ndarray,
    query_order: np.ndarray,
    query_offsets: np.ndarray,
    row_error_counts: np.ndarray,
    block: np.ndarray,
    distances: np.ndarray,
    ranks: tuple[int, ...],
    limit: float,
) -> float:
    """Compute the fraction of misclassified rows, and return early once it exceeds `limit`.

    Parameters
    ----------
    class_fold_offsets
        The first row of each (label, fold) pair, followed by the row count.
    values, block_offsets, row_offsets, squared_norms
        The outputs of `compress_rows`.
    query_order, query_offsets
        The row indices, grouped by fold, and the index at which each fold starts.
    row_error_counts
        Each row's errors over all calls. Updated in place.
    block, distances
        Buffers of shapes (feature_count, BLOCK_SIZE) and (2, BLOCK_SIZE). `block` is zero on entry and exit.
    ranks
        `tuple(range(m))`, for 2m - 1 neighbors.
    """
    fold_count, error_count = len(query_offsets) - 1, 0.0
    sparse_rows = (values, block_offsets, row_offsets, squared_norms)
    for start in range(0, len(labels), BLOCK_SIZE):
        for fold in range(fold_count):
            rows = query_order[query_offsets[fold] : query_offsets[fold + 1]][start : start + BLOCK_SIZE]
            for query, row in enumerate(rows):
                for index in range(row_offsets[row], row_offsets[row + 1]):
                    block[block_offsets[index] // BLOCK_SIZE, query] = -2 * values[index]
            for label in range(2 if len(rows) else 0):
                offsets = class_fold_offsets[label * fold_count :]
                train_ranges = ((offsets[0], offsets[fold]), (offsets[fold + 1], offsets[fold_count]))
                store_vector(
                    distances, label * BLOCK_SIZE, _find_mth_distance(sparse_rows, train_ranges, block, ranks)
                )
            for query, row in enumerate(rows):
                for index in range(row_offsets[row], row_offsets[row + 1]):
                    block[block_offsets[index] // BLOCK_SIZE, query] = 0
                margin = distances[1 - labels[row], query] - distances[labels[row], query]
                error = 0.5 if abs(margin) <= TIE_TOLERANCE * (1 + squared_norms[row]) else 1.0 * (margin < 0)
                row_error_counts[row] += error
                error_count += error
            if error_count / len(labels) > limit:
                return error_count / len(labels)
    return error_count / len(labels)
