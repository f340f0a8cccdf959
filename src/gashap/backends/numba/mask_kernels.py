"""Kernels of the mask scorer: hashing receptive fields, looking up cells, and computing cache misses.

Cached values have shape (scan, slot, channel). Key 0 is the zero padding of a volume, and has slot 0.
`origins` are the flat indices of the first elements of receptive fields, and `offsets` are those of a
field's elements relative to its origin. See forward_kernels.py for the other terms.
"""

import numpy as np

from gashap.backends.numba.forward_kernels import compute_cell
from gashap.jit.runtime import compile_kernel
from gashap.jit.simd import (
    HAS_AVX512,
    MIN_VECTOR_WIDTH,
    allocate_registers,
    load_element,
    load_vector,
    make_zero_vector,
    multiply_add,
    prefetch_line,
    store_vector,
)
from gashap.models.architecture import BLOCKS

# The inlined compute_cell depends on all of BLOCKS. Importing it here puts it in this module's cache digest.
FILTER_SIZE_1, CHANNEL_COUNT_3 = BLOCKS[0][0], BLOCKS[2][1]
SCAN_TILE_SIZE = 6
UNIT_TILE_SIZE = 32 if HAS_AVX512 else MIN_VECTOR_WIDTH
FLOATS_PER_CACHE_LINE = 16
PREFETCH_DISTANCE = 2048  # in floats
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@compile_kernel
def propagate_key_deltas(
    input_indices: np.ndarray,
    input_deltas: np.ndarray,
    coefficients: np.ndarray,
    input_shape: tuple[int, ...],
    cell_deltas: np.ndarray,
) -> None:
    """Add each of `input_deltas` to `cell_deltas` at every cell whose receptive field contains that input.

    Parameters
    ----------
    input_indices
        The flat index of each delta in a volume of `input_shape`.
    coefficients
        Shape (3, receptive field size), uint64: the hash's factor for each position along each axis.
    """
    field_size = coefficients.shape[1]
    for entry, input_index in enumerate(input_indices):
        row, z = divmod(input_index, input_shape[2])
        x, y = divmod(row, input_shape[1])
        for cell_x in range(max((x - field_size) // 2 + 1, 0), min(x // 2 + 1, cell_deltas.shape[0])):
            for cell_y in range(max((y - field_size) // 2 + 1, 0), min(y // 2 + 1, cell_deltas.shape[1])):
                delta = (
                    input_deltas[entry] * coefficients[0, x - 2 * cell_x] * coefficients[1, y - 2 * cell_y]
                )
                for cell_z in range(max((z - field_size) // 2 + 1, 0), min(z // 2 + 1, cell_deltas.shape[2])):
                    cell_deltas[cell_x, cell_y, cell_z] += delta * coefficients[2, z - 2 * cell_z]


@compile_kernel
def find_slots(
    keys: np.ndarray,
    cells: np.ndarray,
    table_keys: np.ndarray,
    table_slots: np.ndarray,
    used_slot_count: int,
    capacity: int,
    slots: np.ndarray,
    missing_cells: np.ndarray,
) -> int:
    """Set `slots[cells]` from a hash table with linear probing, whose length is a power of two.

    An absent key is inserted with the next free slot, and its cell is appended to `missing_cells`.

    Returns
    -------
    The number of cache misses, or -1 if they need more than `capacity` slots in total.
    """
    miss_count, bucket_mask = 0, len(table_keys) - 1
    for cell in cells:
        key = keys[cell]
        bucket = np.int64((key * HASH_MULTIPLIER) >> np.uint64(32)) & bucket_mask
        while table_keys[bucket] != key and table_keys[bucket] != 0:
            bucket = (bucket + 1) & bucket_mask
        if table_keys[bucket] != key:
            if used_slot_count + miss_count == capacity:
                return -1
            table_keys[bucket], table_slots[bucket] = key, used_slot_count + miss_count
            missing_cells[miss_count] = cell
            miss_count += 1
        slots[cell] = table_slots[bucket]
    return miss_count


@compile_kernel
def mark_input_cells(origins: np.ndarray, offsets: np.ndarray, is_input: np.ndarray) -> None:
    """Set the flat array `is_input` to True in the receptive fields at `origins`."""
    for origin in origins:
        for offset in offsets:
            is_input[origin + offset] = True


@compile_kernel
def compute_cells_from_voxels(
    images: np.ndarray,
    mask: np.ndarray,
    origins: np.ndarray,
    filters: np.ndarray,
    biases: np.ndarray,
    target: np.ndarray,
    first_slot: int,
    patch: np.ndarray,
) -> None:
    """Compute cells of the first block from `images` times `mask`, which are both padded and float32.

    The cell of `origins[i]` is written to `target[:, first_slot + i]`. `patch` is a scratch buffer.
    """
    field_size, zero = FILTER_SIZE_1 + 1, make_zero_vector(MIN_VECTOR_WIDTH)
    for scan in range(len(images)):
        for index, origin in enumerate(origins):
            for x in range(field_size):
                for y in range(field_size):
                    address = origin + (x * mask.shape[1] + y) * mask.shape[2]
                    voxels = load_vector(images, scan * mask.size + address, zero)
                    store_vector(
                        patch,
                        (x * field_size + y) * MIN_VECTOR_WIDTH,
                        multiply_add(voxels, load_vector(mask, address, zero), zero),
                    )
                    prefetch_line(images, (scan + 1) * mask.size + address)
            address = (scan * target.shape[1] + first_slot + index) * len(biases)
            compute_cell(patch, (filters, biases), target, address, None)


@compile_kernel
def compute_cells_from_cache(
    input_values: np.ndarray,
    input_slots: np.ndarray,
    origins: np.ndarray,
    offsets: np.ndarray,
    filters: np.ndarray,
    biases: np.ndarray,
    target: np.ndarray,
    first_slot: int,
    patch: np.ndarray,
) -> None:
    """Compute cells of a later block from the previous block's cached `input_values` and `input_slots`.

    The cell of `origins[i]` is written to `target[:, first_slot + i]`. `patch` is a scratch buffer.
    """
    _, slot_count, input_count = input_values.shape
    zero = make_zero_vector(MIN_VECTOR_WIDTH)
    for scan in range(len(input_values)):
        for index, origin in enumerate(origins):
            for tap, offset in enumerate(offsets):
                address = (scan * slot_count + load_element(input_slots, origin + offset)) * input_count
                for channel in range(0, input_count, MIN_VECTOR_WIDTH):
                    store_vector(
                        patch, tap * input_count + channel, load_vector(input_values, address + channel, zero)
                    )
                prefetch_line(input_values, address + slot_count * input_count)
            address = (scan * target.shape[1] + first_slot + index) * len(biases)
            compute_cell(patch, (filters, biases), target, address, None)


@compile_kernel
def update_hidden_sums(
    features: np.ndarray,
    cells: np.ndarray,
    old_slots: np.ndarray,
    new_slots: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    deltas: np.ndarray,
) -> None:
    """Update the hidden layer's `sums` for the `cells` that changed from `old_slots` to `new_slots`.

    Parameters
    ----------
    features
        The last block's cached values.
    weights
        Shape (cell, unit tile, channel, unit).
    sums
        Shape (unit tile, scan, unit), float64, with the scans padded to a multiple of `SCAN_TILE_SIZE`.
    deltas
        Scratch buffer of shape (scan, channel), float64, zero-padded like `sums`.
    """
    tile_count, scan_count, _ = sums.shape
    zero = make_zero_vector(UNIT_TILE_SIZE)
    registers = allocate_registers(SCAN_TILE_SIZE, load_vector(sums, 0, zero))
    for cell in cells:
        for scan in range(len(features)):
            for channel in range(CHANNEL_COUNT_3):
                new, old = features[scan, new_slots[cell], channel], features[scan, old_slots[cell], channel]
                deltas[scan, channel] = np.float64(new) - np.float64(old)
        for tile in range(tile_count):
            for first_scan in range(0, scan_count, SCAN_TILE_SIZE):
                for scan in range(SCAN_TILE_SIZE):
                    registers[scan] = load_vector(
                        sums, (tile * scan_count + first_scan + scan) * UNIT_TILE_SIZE, zero
                    )
                for channel in range(CHANNEL_COUNT_3):
                    address = ((cell * tile_count + tile) * CHANNEL_COUNT_3 + channel) * UNIT_TILE_SIZE
                    weight = load_vector(weights, address, zero)
                    for line_offset in range(0, UNIT_TILE_SIZE, FLOATS_PER_CACHE_LINE):
                        prefetch_line(weights, address + line_offset + PREFETCH_DISTANCE)
                    for scan in range(SCAN_TILE_SIZE):
                        delta = load_element(deltas, (first_scan + scan) * CHANNEL_COUNT_3 + channel)
                        registers[scan] = multiply_add(delta, weight, registers[scan])
                for scan in range(SCAN_TILE_SIZE):
                    store_vector(
                        sums, (tile * scan_count + first_scan + scan) * UNIT_TILE_SIZE, registers[scan]
                    )
