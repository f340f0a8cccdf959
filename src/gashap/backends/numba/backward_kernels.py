"""The backward passes of a block. Max pooling selects one position in eight, and only those are visited.

`filter_rows` holds the filters as (channel, x, y, z and input channel), with the last axis zero-padded to
whole vectors. Each pass processes one channel of one plane of cells at a time. It lists the selected
positions in two scratch buffers, as flat indices into the source (`origins`) and scale `factors`, and then
iterates over the list with that channel's filter in registers. See forward_kernels.py for the other terms.
"""

from typing import Any

import numpy as np

from gashap.backends.numba.forward_kernels import (
    CHANNEL_COUNT_1,
    CHANNEL_COUNT_2,
    FILTER_SIZE_1,
    FILTER_SIZE_2,
    FILTER_SIZE_3,
    POOL_SIZE,
    ZERO_INPUT,
)
from gashap.jit.runtime import compile_inlined, compile_kernel
from gashap.jit.simd import (
    MIN_VECTOR_WIDTH,
    allocate_registers,
    get_width,
    load_element,
    load_vector,
    make_zero_vector,
    multiply_add,
    store_vector,
)

MAX_VECTORS_PER_FILTER = max(FILTER_SIZE_1**2, FILTER_SIZE_2**3, FILTER_SIZE_3**3)


@compile_inlined
def _accumulate_products_specialized(
    volume: np.ndarray,
    filter_: np.ndarray,
    entries: Any,
    is_scatter: bool,
    size: int,
    vectors_per_row: int,
    zero: Any,
) -> None:
    """`_accumulate_products` for a constant filter `size` and `vectors_per_row`."""
    origins, factors, entry_count = entries
    y_stride, width = volume.shape[2] * volume.shape[3], get_width(zero)
    x_stride = volume.shape[1] * y_stride
    registers = allocate_registers(MAX_VECTORS_PER_FILTER, zero)
    for index in range(size * size * vectors_per_row):
        registers[index] = load_vector(filter_, index * width, zero)
    for entry in range(entry_count):
        origin, factor = load_element(origins, entry), load_element(factors, entry)
        for x in range(size):
            for y in range(size):
                for column in range(vectors_per_row):
                    offset, index = (
                        origin + x * x_stride + y * y_stride + column * width,
                        (x * size + y) * vectors_per_row + column,
                    )
                    if is_scatter:
                        store_vector(
                            volume,
                            offset,
                            multiply_add(factor, registers[index], load_vector(volume, offset, zero)),
                        )
                    else:
                        registers[index] = multiply_add(
                            factor, load_vector(volume, offset, zero), registers[index]
                        )
    if not is_scatter:
        for index in range(size * size * vectors_per_row):
            store_vector(filter_, index * width, registers[index])


@compile_inlined
def _accumulate_products(volume: np.ndarray, filter_: np.ndarray, entries: Any, is_scatter: bool) -> None:
    """For each entry, add its factor times the patch of `volume` at its origin to `filter_`.

    With `is_scatter`, add the factor times `filter_` to that patch. `entries` is (origins, factors, count).
    """
    if volume.shape[3] == 1:
        _accumulate_products_specialized(
            volume, filter_, entries, is_scatter, FILTER_SIZE_1, 1, make_zero_vector(MIN_VECTOR_WIDTH)
        )
    elif volume.shape[3] == CHANNEL_COUNT_1:
        _accumulate_products_specialized(
            volume,
            filter_,
            entries,
            is_scatter,
            FILTER_SIZE_2,
            FILTER_SIZE_2,
            make_zero_vector(CHANNEL_COUNT_1),
        )
    else:
        _accumulate_products_specialized(
            volume,
            filter_,
            entries,
            is_scatter,
            FILTER_SIZE_3,
            FILTER_SIZE_3,
            make_zero_vector(CHANNEL_COUNT_2),
        )


@compile_inlined
def _compute_origin(source: np.ndarray, x: int, y: int, z: int, pool_index: int) -> int:
    """The flat index in `source` of the convolution patch at `pool_index` of the cell (x, y, z)."""
    _, y_size, z_size, input_count = source.shape
    return (
        ((2 * x + (pool_index >> 2)) * y_size + 2 * y + (pool_index >> 1 & 1)) * z_size
        + 2 * z
        + (pool_index & 1)
    ) * input_count


@compile_kernel
def accumulate_block_gradients(
    source: np.ndarray,
    filter_rows: np.ndarray,
    target: np.ndarray,
    argmax_indices: np.ndarray,
    target_gradients: np.ndarray,
    row_gradients: np.ndarray,
    bias_gradients: np.ndarray,
    source_gradients: np.ndarray,
    origins: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Backpropagate one scan's `target_gradients`, which have the shape of `target`.

    Parameters
    ----------
    source, target, argmax_indices
        As `compute_block_output` left them.
    row_gradients, bias_gradients, source_gradients
        Accumulators with the shapes of `filter_rows`, the biases and `source`. The last is skipped if empty.
    """
    x_count, y_count, z_count, channel_count = argmax_indices.shape
    padding = (target.shape[0] - x_count) // 2
    z_stride, pool_offsets = _compute_origin(source, 0, 0, 1, 0), allocate_registers(POOL_SIZE, 0)
    for pool_index in range(POOL_SIZE):
        pool_offsets[pool_index] = _compute_origin(source, 0, 0, 0, pool_index)
    for x in range(x_count):
        for channel in range(channel_count):
            entry_count, gradient_sum = np.uint64(0), np.float32(0)
            for y in range(y_count):
                row_offset = (
                    ((x + padding) * target.shape[1] + y + padding) * target.shape[2] + padding
                ) * channel_count
                argmax_offset, origin = (
                    (x * y_count + y) * z_count * channel_count,
                    _compute_origin(source, x, y, 0, 0),
                )
                for z in range(z_count):
                    offset = row_offset + z * channel_count + channel
                    gradient = load_element(target_gradients, offset) * np.float32(
                        load_element(target, offset) > 0
                    )
                    pool_index = int(
                        load_element(argmax_indices, argmax_offset + z * channel_count + channel)
                    )
                    gradient_sum += gradient
                    # Branchless append, because the CPU could not predict a branch here.
                    origins[entry_count], factors[entry_count] = (
                        origin + z * z_stride + pool_offsets[pool_index & 7],
                        gradient,
                    )
                    entry_count += np.uint64((gradient != 0) & (pool_index != ZERO_INPUT))
            bias_gradients[channel] += gradient_sum
            entries = (origins, factors, np.int64(entry_count))
            _accumulate_products(source, row_gradients[channel], entries, False)
            if source_gradients.size:
                _accumulate_products(source_gradients, filter_rows[channel], entries, True)


@compile_kernel
def accumulate_block_multipliers(
    scan_sums: np.ndarray,
    reference_sums: np.ndarray,
    filter_rows: np.ndarray,
    target_multipliers: np.ndarray,
    source_multipliers: np.ndarray,
    origins: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Backpropagate Deep SHAP's `target_multipliers`, and add the result to `source_multipliers`.

    A cell's difference is assigned to the argmax of the image with the larger maximum. Ties get equal parts.

    Parameters
    ----------
    scan_sums, reference_sums
        The `preactivations` of the two images, of shape (x, y, z, pool index, channel).
    target_multipliers, source_multipliers
        With the shapes of the block's padded output and padded input.
    """
    x_count, y_count, z_count, _, channel_count = scan_sums.shape
    padding = (target_multipliers.shape[0] - x_count) // 2
    for x in range(x_count):
        for channel in range(channel_count):
            entry_count = np.uint64(0)
            for y in range(y_count):
                for z in range(z_count):
                    base = ((x * y_count + y) * z_count + z) * POOL_SIZE * channel_count + channel
                    scan_max = reference_max = np.float32(0)
                    for pool_index in range(POOL_SIZE):
                        scan_max = max(scan_max, load_element(scan_sums, base + pool_index * channel_count))
                        reference_max = max(
                            reference_max, load_element(reference_sums, base + pool_index * channel_count)
                        )
                    contribution = target_multipliers[x + padding, y + padding, z + padding, channel] * (
                        scan_max - reference_max
                    )
                    if contribution == 0:
                        continue
                    larger_sums = scan_sums if scan_max > reference_max else reference_sums
                    maximum, first_entry = max(scan_max, reference_max), entry_count
                    for pool_index in range(POOL_SIZE):
                        origins[entry_count] = pool_index
                        entry_count += np.uint64(
                            load_element(larger_sums, base + pool_index * channel_count) == maximum
                        )
                    for entry in range(first_entry, entry_count):
                        offset = base + origins[entry] * channel_count
                        delta = load_element(scan_sums, offset) - load_element(reference_sums, offset)
                        factors[entry] = contribution / (np.float32(entry_count - first_entry) * delta)
                        origins[entry] = _compute_origin(source_multipliers, x, y, z, origins[entry])
            _accumulate_products(
                source_multipliers, filter_rows[channel], (origins, factors, np.int64(entry_count)), True
            )
