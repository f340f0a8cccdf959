"""The forward pass of a block: convolution, ReLU and 2 x 2 x 2 max pooling.

A *cell* is one output position of a block, with all its channels. `pool_index` is 4x + 2y + z within the
cell's pooling window. A `source` or `target` volume is (x, y, z, channel) and includes its zero padding.
`filters` is (x, y, z, input channel, channel), as in Keras.
"""

from typing import Any

import numpy as np

from gashap.jit.runtime import compile_inlined, compile_kernel
from gashap.jit.simd import (
    HAS_AVX512,
    MIN_VECTOR_WIDTH,
    allocate_registers,
    get_width,
    has_nonzero,
    load_element,
    load_vector,
    make_zero_vector,
    multiply_add,
    select_if_greater,
    store_vector,
)
from gashap.models.architecture import BLOCKS

# As compile-time constants, the filter sizes and channel counts let LLVM unroll loops.
(FILTER_SIZE_1, CHANNEL_COUNT_1), (FILTER_SIZE_2, CHANNEL_COUNT_2), (FILTER_SIZE_3, CHANNEL_COUNT_3) = BLOCKS
VECTOR_WIDTH_2, VECTOR_WIDTH_3 = (
    (CHANNEL_COUNT_2, CHANNEL_COUNT_3) if HAS_AVX512 else (MIN_VECTOR_WIDTH, MIN_VECTOR_WIDTH)
)

PATCH_SIZE = (FILTER_SIZE_3 + 1) ** 3 * CHANNEL_COUNT_2
POOL_SIZE = 8  # positions in a pooling window
ZERO_INPUT = -1  # the argmax of a cell whose receptive field is all zeros


@compile_inlined
def _compute_cell_specialized(
    patch: np.ndarray,
    weights: Any,
    target: np.ndarray,
    offset: int,
    backward_state: Any,
    dimensions: Any,
    zero: Any,
) -> None:
    """`compute_cell` for constant `dimensions`: the filter size, input channel count and channel count."""
    (filters, biases), (size, input_count, channel_count) = weights, dimensions
    row_length = max((size + 1) * input_count, MIN_VECTOR_WIDTH)
    sums = allocate_registers(POOL_SIZE, zero)
    for channel in range(0, channel_count, get_width(zero)):
        for pool_index in range(POOL_SIZE):
            sums[pool_index] = load_vector(biases, channel, zero)
        for x in range(size if patch.size else 0):
            for y in range(size):
                for input_index in range(input_count):
                    for z in range(size):
                        weight = load_vector(
                            filters,
                            (((x * size + y) * size + z) * input_count + input_index) * channel_count
                            + channel,
                            zero,
                        )
                        for pool_index in range(POOL_SIZE):
                            row = (x + (pool_index >> 2)) * (size + 1) + y + (pool_index >> 1 & 1)
                            value = load_element(
                                patch, row * row_length + (z + (pool_index & 1)) * input_count + input_index
                            )
                            sums[pool_index] = multiply_add(value, weight, sums[pool_index])
        maximum = argmax = zero
        for pool_index in range(POOL_SIZE):
            argmax = select_if_greater(sums[pool_index], maximum, pool_index, argmax)
            maximum = select_if_greater(sums[pool_index], maximum, sums[pool_index], maximum)
        store_vector(target, offset + channel, maximum)
        if backward_state is not None:
            argmax_indices, preactivations, cell = backward_state
            store_vector(
                argmax_indices,
                cell * channel_count + channel,
                select_if_greater(zero, -patch.size, argmax, ZERO_INPUT),
            )
            if preactivations.size:
                for pool_index in range(POOL_SIZE):
                    store_vector(
                        preactivations,
                        (cell * POOL_SIZE + pool_index) * channel_count + channel,
                        sums[pool_index],
                    )


@compile_inlined
def compute_cell(
    patch: np.ndarray, weights: Any, target: np.ndarray, offset: int, backward_state: Any
) -> None:
    """Store the channels of one cell, after ReLU and pooling, at the flat `offset` of `target`.

    Parameters
    ----------
    patch
        A copy of the cell's receptive field, with rows of at least one vector. Empty for a field of zeros.
    weights
        The filters and the biases.
    backward_state
        None, or `argmax_indices` and `preactivations` of `compute_block_output`, and the cell's flat index.
    """
    channel_count = len(weights[1])
    if channel_count == CHANNEL_COUNT_1:
        _compute_cell_specialized(
            patch,
            weights,
            target,
            offset,
            backward_state,
            (FILTER_SIZE_1, 1, CHANNEL_COUNT_1),
            make_zero_vector(MIN_VECTOR_WIDTH),
        )
    elif channel_count == CHANNEL_COUNT_2:
        _compute_cell_specialized(
            patch,
            weights,
            target,
            offset,
            backward_state,
            (FILTER_SIZE_2, CHANNEL_COUNT_1, CHANNEL_COUNT_2),
            make_zero_vector(VECTOR_WIDTH_2),
        )
    else:
        _compute_cell_specialized(
            patch,
            weights,
            target,
            offset,
            backward_state,
            (FILTER_SIZE_3, CHANNEL_COUNT_2, CHANNEL_COUNT_3),
            make_zero_vector(VECTOR_WIDTH_3),
        )


@compile_inlined
def _copy_receptive_field(
    source: np.ndarray, origin: int, field_size: int, row_length: int, patch: np.ndarray
) -> bool:
    """Copy the field at the flat index `origin` to `patch`, and return whether any value is nonzero."""
    _, y_size, z_size, input_count = source.shape
    zero, is_nonzero = make_zero_vector(MIN_VECTOR_WIDTH), False
    for x in range(field_size):
        for y in range(field_size):
            for column in range(0, row_length, MIN_VECTOR_WIDTH):
                values = load_vector(source, origin + (x * y_size + y) * z_size * input_count + column, zero)
                store_vector(patch, (x * field_size + y) * row_length + column, values)
                is_nonzero |= has_nonzero(values)
    return is_nonzero


@compile_kernel
def compute_block_output(
    source: np.ndarray,
    filters: np.ndarray,
    biases: np.ndarray,
    target: np.ndarray,
    argmax_indices: np.ndarray,
    preactivations: np.ndarray,
    patch: np.ndarray,
) -> None:
    """Write the block's output for `source` to the unpadded part of `target`.

    Parameters
    ----------
    argmax_indices
        Output of shape (x, y, z, channel), float32: the pool index of each maximum, or `ZERO_INPUT`.
    preactivations
        Output of shape (x, y, z, pool index, channel): the convolution before ReLU. Skipped if empty.
    patch
        Scratch buffer of `PATCH_SIZE` elements.
    """
    x_count, y_count, z_count, channel_count = argmax_indices.shape
    padding = (target.shape[0] - x_count) // 2
    _, y_size, z_size, input_count = source.shape
    for x in range(x_count):
        for y in range(y_count):
            for z in range(z_count):
                origin, is_nonzero = 2 * ((x * y_size + y) * z_size + z) * input_count, True
                if input_count == 1:
                    is_nonzero = _copy_receptive_field(
                        source, origin, FILTER_SIZE_1 + 1, MIN_VECTOR_WIDTH, patch
                    )
                elif input_count == CHANNEL_COUNT_1:
                    _copy_receptive_field(
                        source, origin, FILTER_SIZE_2 + 1, (FILTER_SIZE_2 + 1) * CHANNEL_COUNT_1, patch
                    )
                else:
                    _copy_receptive_field(
                        source, origin, FILTER_SIZE_3 + 1, (FILTER_SIZE_3 + 1) * CHANNEL_COUNT_2, patch
                    )
                target_cell = ((x + padding) * target.shape[1] + y + padding) * target.shape[2] + z + padding
                backward_state = (argmax_indices, preactivations, (x * y_count + y) * z_count + z)
                compute_cell(
                    patch if is_nonzero else patch[:0],
                    (filters, biases),
                    target,
                    target_cell * channel_count,
                    backward_state,
                )
